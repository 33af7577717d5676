"""Layers that several networks have in common. Every convolution here keeps the size, unless it has a stride."""

from torch import Tensor, nn

_BIAS_BEFORE_NORM = 0.25


def conv(inputs: int, outputs: int, kernel: int, *, dilation: int = 1, stride: int = 1, bias: bool = True) -> nn.Conv2d:
    """A square convolution from `inputs` to `outputs` channels, padded to keep the size when `kernel` is odd."""
    return nn.Conv2d(inputs, outputs, kernel, stride, dilation * (kernel // 2), dilation, bias=bias)


def conv_relu(inputs: int, outputs: int, kernel: int, *, dilation: int = 1, bias: bool = True) -> nn.Sequential:
    """`conv`, then a ReLU."""
    return nn.Sequential(conv(inputs, outputs, kernel, dilation=dilation, bias=bias), nn.ReLU(inplace=True))


def conv_norm_relu(
    inputs: int, outputs: int, kernel: int, *, dilation: int = 1, stride: int = 1, bias: bool = False
) -> nn.Sequential:
    """`conv`, batch norm and ReLU. There is no bias by default, because the norm cancels it."""
    layer = conv(inputs, outputs, kernel, dilation=dilation, stride=stride, bias=bias)
    return nn.Sequential(layer, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))


def one_channel_norm_relu(inputs: int, kernel: int, *, stride: int = 1) -> nn.Sequential:
    """Training cancels its bias. Until the running statistics do too, a negative one would blank the whole density."""
    layers = conv_norm_relu(inputs, 1, kernel, stride=stride, bias=True)
    nn.init.constant_(layers.get_parameter("0.bias"), _BIAS_BEFORE_NORM)
    return layers


def softplus_output(inputs: int, initial_logit: float) -> nn.Sequential:
    """A 1×1 convolution to a positive density, which starts near softplus(`initial_logit`) people per cell."""
    layers = nn.Sequential(conv(inputs, 1, 1), nn.Softplus())
    nn.init.constant_(layers.get_parameter("0.bias"), initial_logit)
    return layers


def regression_head(inputs: int, hidden: int = 256) -> nn.Sequential:
    """The head of Ma et al.'s BL, up to its absolute value."""
    return nn.Sequential(conv_relu(inputs, hidden, 3), conv_relu(hidden, 128, 3), conv(128, 1, 1))


def enlarge_aligned(features: Tensor, factor: int) -> Tensor:
    """Bilinear with aligned corners, which gives other numbers than PyTorch's default."""
    return nn.functional.interpolate(features, scale_factor=factor, mode="bilinear", align_corners=True)


def resize_aligned(features: Tensor, like: Tensor) -> Tensor:
    """Resize to the rows and columns of `like`, bilinearly with aligned corners."""
    return nn.functional.interpolate(features, like.shape[2:], mode="bilinear", align_corners=True)


def ceil_div(length: int, divisor: int) -> int:
    """⌈length / divisor⌉, also for the symbolic sizes of an export."""
    # No negative numbers: ONNX's integer division rounds towards zero.
    return (length + divisor - 1) // divisor
