"""The slim and trim forms of `lite`'s encoder, which do less work than the ResNet that they are cut from."""

from timm.models.resnet import BasicBlock
from torch import Tensor, nn

from heatcount.errors import HeatcountError
from heatcount.training.models.blocks import conv_norm_relu
from heatcount.training.models.fusion import SumFusion
from heatcount.training.models.lite_encoders import EarlyFusion

_STEM_WIDTH = 32


def slim_down(encoder: nn.Module) -> None:
    """The new stems start at random, and each block keeps the channels that its second convolution weighs most."""
    blocks = residual_blocks(encoder)
    assert isinstance(encoder, EarlyFusion)
    stem_channels = blocks[0].conv1.in_channels
    encoder.rgb_stem = _light_stem(stem_channels)
    encoder.thermal_stem = _light_stem(stem_channels)
    for block in blocks:
        strengths = block.conv2.weight.square().sum((0, 2, 3))
        keep_channels(block, strongest_half(strengths))


def trim_down(encoder: nn.Module) -> None:
    """Drop the gates, the second block at stride 4 and the padding. In INT8 on a CPU they take a quarter of a pass."""
    first = residual_blocks(encoder)[0]
    assert isinstance(encoder, EarlyFusion)
    encoder.fusion = SumFusion()
    encoder.to_fine = nn.Sequential(first, *encoder.to_fine[2:])
    encoder.size_multiple = 1


def residual_blocks(encoder: nn.Module) -> list[BasicBlock]:
    """The blocks after the fusion, in order. Any encoder but a plain ResNet's is refused."""
    layers: list[nn.Module] = []
    if isinstance(encoder, EarlyFusion):
        layers = [*encoder.to_fine, *encoder.to_coarse]
    blocks = [layer for layer in layers if type(layer) is BasicBlock and type(layer.aa) is nn.Identity]
    if not blocks or blocks != layers:
        raise HeatcountError("Only a plain ResNet of basic blocks has a slim form. Use resnet18 or resnet34.")
    return blocks


def strongest_half(strengths: Tensor) -> Tensor:
    """The indices of the larger half of `[channels]` strengths, in rising order of index."""
    return strengths.topk(len(strengths) // 2).indices.sort().values


def keep_channels(block: BasicBlock, kept: Tensor) -> None:
    """Drop the other channels between the block's two convolutions."""
    norm = nn.BatchNorm2d(len(kept))
    state = block.bn1.state_dict()
    # Everything but the count of batches has a value for each channel.
    per_channel = {name: values[kept] for name, values in state.items() if values.ndim}
    norm.load_state_dict(state | per_channel)
    block.bn1 = norm.train(block.training)
    block.conv1.weight = nn.Parameter(block.conv1.weight.detach()[kept])
    block.conv2.weight = nn.Parameter(block.conv2.weight.detach()[:, kept])
    block.conv1.out_channels = len(kept)
    block.conv2.in_channels = len(kept)


def _light_stem(outputs: int) -> nn.Sequential:
    """In INT8 on a CPU, ResNet's two 7×7 convolutions of three channels take over a quarter of the whole pass."""
    return nn.Sequential(conv_norm_relu(3, _STEM_WIDTH, 3, stride=2), conv_norm_relu(_STEM_WIDTH, outputs, 3, stride=2))
