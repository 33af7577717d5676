"""Turning any timm backbone into an encoder of two images, with features at strides 8 and 16."""

import copy
from collections.abc import Iterator
from typing import Any

import timm
import torch
from torch import Tensor, nn

from heatcount.errors import HeatcountError
from heatcount.training.models.backbones import BackboneWeights, create_backbone
from heatcount.training.models.fusion import GatedFusion, encode_batch

_PROBE_SIDE = 64


class EarlyFusion(nn.Module):
    """A stem for each modality, fused at stride 4, then one shared trunk: little more than the cost of one image."""

    size_multiple = 16

    def __init__(self, layers: list[nn.Module], ends: dict[int, int], channels: dict[int, int]) -> None:
        super().__init__()
        self.rgb_stem = nn.Sequential(*layers[: ends[4]])
        self.thermal_stem = copy.deepcopy(self.rgb_stem)
        self.fusion: nn.Module = GatedFusion(channels[4])
        self.to_fine = nn.Sequential(*layers[ends[4] : ends[8]])
        self.to_coarse = nn.Sequential(*layers[ends[8] : ends[16]])
        self.channels = channels[8], channels[16]

    def forward(self, rgb: Tensor, thermal: Tensor) -> tuple[Tensor, Tensor]:
        rgb_features = encode_batch(self.rgb_stem, rgb)
        thermal_features = encode_batch(self.thermal_stem, thermal)
        fine = self.to_fine(self.fusion(rgb_features, thermal_features))
        return fine, self.to_coarse(fine)


class LateFusion(nn.Module):
    """For backbones that are no plain chain of layers, such as transformers: one shared pass over each image."""

    size_multiple = 32

    def __init__(self, backbone: Any) -> None:
        super().__init__()
        self.backbone = backbone
        strides = backbone.feature_info.reduction()
        self.levels = [_nearest_level(strides, wanted) for wanted in (8, 16)]
        self.channels = tuple(backbone.feature_info.channels()[level] for level in self.levels)
        self.channels_last = getattr(backbone, "output_fmt", None) == "NHWC"
        self.fusions = nn.ModuleList(GatedFusion(channels) for channels in self.channels)

    def forward(self, rgb: Tensor, thermal: Tensor) -> tuple[Tensor, Tensor]:
        features = self.backbone(torch.cat([rgb, thermal]))
        fused = []
        for level, fusion, stride in zip(self.levels, self.fusions, (8, 16), strict=True):
            both = features[level]
            if self.channels_last:
                both = both.permute(0, 3, 1, 2)
            both = nn.functional.interpolate(both, (rgb.shape[2] // stride, rgb.shape[3] // stride), mode="bilinear")
            fused.append(fusion(both[: rgb.shape[0]], both[rgb.shape[0] :]))
        return fused[0], fused[1]


def _nearest_level(strides: list[int], wanted: int) -> int:
    """The index of the stride nearest to `wanted`. The deepest level wins a tie."""
    deepest_first = reversed(range(len(strides)))
    return min(deepest_first, key=lambda level: abs(strides[level] - wanted))


def create_encoder(name: str, weights: BackboneWeights) -> EarlyFusion | LateFusion:
    """Early fusion if timm's backbone `name` is a plain chain of layers, and late fusion otherwise."""
    try:
        backbone = create_backbone(name, weights, features_only=True, **_any_size_options(name))
        encoder = _cut_chain(backbone) or LateFusion(backbone)
        with torch.no_grad():
            encoder.eval()(*torch.zeros(2, 1, 3, _PROBE_SIDE, 2 * _PROBE_SIDE))
    except (RuntimeError, AssertionError, TypeError, ValueError) as error:
        raise HeatcountError(
            f"The backbone {name} gives no feature maps for images of any size ({error}). Choose another."
        ) from error
    return encoder.train()


def _any_size_options(name: str) -> dict[str, bool]:
    """timm's transformers are tied to one image size unless told otherwise."""
    family = name.partition(".")[0]
    if timm.models.is_model_in_modules(family, ["vision_transformer", "deit", "eva"]):
        return {"dynamic_img_size": True, "dynamic_img_pad": True}
    if timm.models.is_model_in_modules(family, ["swin_transformer", "swin_transformer_v2"]):
        return {"strict_img_size": False}
    return {}


def _chain_layers(module: nn.Module) -> Iterator[nn.Module]:
    """Its children in order, with plain sequences unpacked."""
    for child in module.children():
        if type(child) is nn.Sequential:
            yield from _chain_layers(child)
        else:
            yield child


@torch.no_grad()
def _cut_chain(backbone: Any) -> EarlyFusion | None:
    """Run the layers one after another; if that gives the backbone's own features, it can be cut between them."""
    probe = torch.linspace(-2, 2, 3 * _PROBE_SIDE**2).reshape(1, 3, _PROBE_SIDE, _PROBE_SIDE).sin()
    expected = dict(zip(backbone.feature_info.reduction(), backbone.eval()(probe), strict=True))
    layers = list(_chain_layers(backbone))
    # By stride: how many layers come before its cut, and what they give.
    ends: dict[int, int] = {}
    outputs: dict[int, Tensor] = {}
    features = probe
    for end, layer in enumerate(layers, 1):
        try:
            features = layer(features)
            stride = _PROBE_SIDE // features.shape[2]
        except (RuntimeError, TypeError, AttributeError, IndexError, AssertionError, NotImplementedError):
            break
        # Cut by shape, never by value, so that any weights give the same cuts: first at stride 4, last at the others.
        if stride != 4 or stride not in ends:
            ends[stride] = end
            outputs[stride] = features
    is_chain = {4, 8, 16} <= ends.keys() and 16 in expected and torch.equal(outputs[16], expected[16])
    if not is_chain or getattr(backbone, "output_fmt", "NCHW") != "NCHW":
        return None
    return EarlyFusion(layers, ends, {stride: output.shape[1] for stride, output in outputs.items()})
