"""The ResNet-50 inside DETR, which learnt from all of COCO's people, with its norms folded into the convolutions."""

from pathlib import Path

import torch
from huggingface_hub import hf_hub_download
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn.utils.fusion import fuse_conv_bn_weights
from torchvision.models.resnet import Bottleneck, ResNet

from heatcount.errors import HeatcountError
from heatcount.training.models.backbones import BackboneWeights

DETR = "facebook/detr-resnet-50"
MEAN = 114 / 255
DEVIATION = 0.226
"""One whole grey level and one deviation for every channel: an INT8 graph then holds its input without rounding."""

_HUB_FILE = "model.safetensors"
_PREFIX = "model.backbone.conv_encoder.model."
_IMAGENET_MEAN = (0.485, 0.456, 0.406)
_IMAGENET_DEVIATION = (0.229, 0.224, 0.225)
_NORM_EPSILON = 1e-5


def create_trunk(name: str, weights: BackboneWeights) -> ResNet:
    """torchvision's ResNet-50 without norms or a classifier. It takes images normalised by `MEAN` and `DEVIATION`."""
    trunk = ResNet(Bottleneck, [3, 4, 6, 3], norm_layer=nn.Identity)
    del trunk.fc
    convolutions = {path: layer for path, layer in trunk.named_modules() if isinstance(layer, nn.Conv2d)}
    for layer in convolutions.values():
        layer.bias = nn.Parameter(torch.zeros(layer.out_channels))
    if weights is False:
        _keep_random_sums_small(trunk)
        return trunk
    file = weights if isinstance(weights, Path) else _downloaded(name)
    try:
        stored = {key.removeprefix(_PREFIX): value for key, value in load_file(file).items()}
        for path, layer in convolutions.items():
            layer.weight, layer.bias = _folded(stored, path)
    except (OSError, SafetensorError, KeyError) as error:
        raise HeatcountError(f"{file} does not hold the weights of {name}. Give its {_HUB_FILE}.") from error
    _fold_normalization(trunk.conv1)
    return trunk


def _downloaded(name: str) -> Path:
    try:
        return Path(hf_hub_download(name, _HUB_FILE))
    except Exception as error:  # The hub's client and its HTTP library each fail in their own way.
        raise HeatcountError(
            f"The weights of {name} could not be downloaded. Give its {_HUB_FILE} with --backbone-weights FILE, "
            "or start from the shipped model with --init bundled."
        ) from error


def _folded(stored: dict[str, Tensor], path: str) -> tuple[nn.Parameter, nn.Parameter]:
    """The weight and bias of the convolution at `path` together with the norm after it."""
    norm = path.replace("conv", "bn").replace("downsample.0", "downsample.1")
    mean, variance, gain, offset = (
        stored[f"{norm}.{each}"] for each in ("running_mean", "running_var", "weight", "bias")
    )
    weight, bias = fuse_conv_bn_weights(stored[f"{path}.weight"], None, mean, variance, _NORM_EPSILON, gain, offset)
    return nn.Parameter(weight.detach()), nn.Parameter(bias.detach())


@torch.no_grad()
def _fold_normalization(first: nn.Conv2d) -> None:
    """DETR's own inputs have ImageNet's mean and deviation for each channel."""
    assert first.bias is not None
    mean = torch.tensor(_IMAGENET_MEAN).view(1, 3, 1, 1)
    deviation = torch.tensor(_IMAGENET_DEVIATION).view(1, 3, 1, 1)
    first.bias += (first.weight * (MEAN - mean) / deviation).sum((1, 2, 3))
    first.weight *= DEVIATION / deviation


@torch.no_grad()
def _keep_random_sums_small(trunk: ResNet) -> None:
    """Without norms, each of sixteen random branches would multiply the features' size."""
    for block in trunk.modules():
        if isinstance(block, Bottleneck):
            block.conv3.weight *= 0.2
