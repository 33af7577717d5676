"""MC³Net (Zhou et al., IEEE TITS 2023): visible, thermal and joint ConvNeXt streams, fused after every stage."""

import copy
from itertools import pairwise
from typing import Any, Literal

import torch
from timm.layers import LayerNorm2d
from timm.models import is_model_in_modules
from torch import Tensor, nn

from heatcount.errors import HeatcountError
from heatcount.training.models.backbones import BackboneWeights, create_backbone
from heatcount.training.models.blocks import conv_norm_relu, enlarge_aligned, one_channel_norm_relu, softplus_output
from heatcount.training.models.mc3net_fusion import DifferenceGate, ProductFusion, ReverseAttention
from heatcount.training.models.network import Network, NetworkOptions

# About a dozen people in a 640×480 frame.
_INITIAL_LOGIT = -6.0


class Mc3netOptions(NetworkOptions):
    """The defaults follow the released code."""

    backbone: str = "convnext_small.fb_in1k"
    joint_input: Literal["rgb-twice", "rgb-thermal"] = "rgb-twice"
    """The released code fills the joint stream's six channels with the visible image twice."""
    output: Literal["batch-norm", "softplus"] = "batch-norm"
    """The released last batch norm and ReLU start at hundreds of people a crop; our `softplus` starts almost empty."""


class Mc3net(Network):
    """Sums its three streams at stride 32, and upsamples that for a head at stride 8."""

    Options = Mc3netOptions
    size_multiple = 32
    # Batch normalisation cannot train on one position, which is all that a single 32-pixel crop leaves.
    min_side = 64

    def __init__(self, options: Mc3netOptions, weights: BackboneWeights) -> None:
        super().__init__()
        self.joint_input = options.joint_input
        self.visible_stages, widths = _convnext_stages(options.backbone, weights)
        self.thermal_stages = copy.deepcopy(self.visible_stages)
        self.joint_stage = _with_six_channels(self.visible_stages[0])
        self.fusions = nn.ModuleList(ProductFusion(width) for width in widths)
        self.gates = nn.ModuleList(DifferenceGate(width) for width in widths)
        # The released code has one after every stage, but the next stage's layer norm cancels what it adds.
        self.reverse_attention = ReverseAttention(widths[-1])
        self.head = _head(widths[::-1], options.output)

    def forward(self, rgb: Tensor, thermal: Tensor) -> Tensor:
        second_image = rgb if self.joint_input == "rgb-twice" else thermal
        joint = self.joint_stage(torch.cat([rgb, second_image], 1))
        visible = self.visible_stages[0](rgb)
        for stage, (fusion, gate) in enumerate(zip(self.fusions, self.gates, strict=True)):
            if stage > 0:
                # From here on the joint stream runs on the visible stream's weights, so the two make one batch.
                both = self.visible_stages[stage](torch.cat([visible, joint]))
                visible, joint = both.unflatten(0, (2, rgb.shape[0]))
            thermal = self.thermal_stages[stage](thermal)
            joint, guide = gate(joint, fusion(visible, thermal))
        total = self.reverse_attention(visible, guide) + self.reverse_attention(thermal, guide) + joint
        return self.head(enlarge_aligned(total, 4))


def _convnext_stages(name: str, weights: BackboneWeights) -> tuple[nn.ModuleList, list[int]]:
    """The four stages, each with a new layer norm at its end, and their widths."""
    if not is_model_in_modules(name, ["convnext"]):
        raise HeatcountError(f"mc3net needs one of timm's ConvNeXts, such as convnext_tiny, and '{name}' is not one.")
    convnext: Any = create_backbone(name, weights)
    widths = [stage["num_chs"] for stage in convnext.feature_info]
    stages = [nn.Sequential(stage, LayerNorm2d(width)) for stage, width in zip(convnext.stages, widths, strict=True)]
    stages[0].insert(0, convnext.stem)
    return nn.ModuleList(stages), widths


def _with_six_channels(first_stage: nn.Module) -> nn.Module:
    """A copy in which only the first kernel is new."""
    stage = copy.deepcopy(first_stage)
    stem = next(layer for layer in stage.modules() if isinstance(layer, nn.Conv2d))
    stem.in_channels = 6
    kernel = torch.empty(stem.out_channels, 6, *stem.kernel_size)
    stem.weight = nn.Parameter(nn.init.trunc_normal_(kernel, std=0.02))
    return stage


def _head(widths: list[int], output: str) -> nn.Sequential:
    hidden = [conv_norm_relu(inputs, outputs, 1, bias=True) for inputs, outputs in pairwise(widths)]
    if output == "softplus":
        return nn.Sequential(*hidden, *softplus_output(widths[-1], _INITIAL_LOGIT))
    return nn.Sequential(*hidden, *one_channel_norm_relu(widths[-1], 1))
