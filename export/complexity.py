"""Parameters, MACs and FLOPs of a network, from fvcore."""

import copy
import warnings
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import torch
from torch import nn
from torch.overrides import TorchFunctionMode

from heatcount.training.models.frozen import FrozenBackbone
from heatcount.training.models.model import CountingModel, build_model

# Loading fvcore scripts a loss, which makes PyTorch warn that TorchScript is deprecated.
with warnings.catch_warnings(action="ignore"):
    from fvcore.nn import FlopCountAnalysis

    from heatcount.export.operator_costs import FORMULAS, MAC_OPERATORS


@dataclass(frozen=True)
class Cost:
    """Of a network or one of its modules, for one pair of images."""

    parameters: int
    macs: int
    """Multiply-accumulates of convolutions, linear layers and matrix products, attention's included."""
    flops: int
    """Two for each MAC, plus normalisation, resizing, pooling and element-wise work."""


@dataclass(frozen=True)
class Complexity:
    """A network's cost, in all and by the names of its modules."""

    total: Cost
    modules: dict[str, Cost]
    uncounted: dict[str, int]
    """Operators without a formula, and how often they ran."""


class _TraceableConvolution(TorchFunctionMode):
    """On the meta device, `conv2d` ends in Python code that the tracer breaks. Call the operator that fvcore counts."""

    def __torch_function__(self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func is not torch.conv2d:
            return func(*args, **(kwargs or {}))
        images, weight, bias, stride, padding, dilation, groups = args
        plain: dict[str, Any] = {"transposed": False, "output_padding": (0, 0), "groups": groups}
        backend: dict[str, Any] = dict.fromkeys(("benchmark", "deterministic", "cudnn_enabled", "allow_tf32"), False)
        return torch._convolution(images, weight, bias, stride, padding, dilation, **plain, **backend)


def measure(model: CountingModel, size: tuple[int, int] = (640, 480), depth: int = 1) -> Complexity:
    """For one pair of `size` (width, height), with a breakdown into modules `depth` levels down."""
    # On the meta device only shapes are computed, so the largest network takes seconds and no memory.
    model = copy.deepcopy(model).eval().to("meta")
    width, height = size
    rgb, thermal = torch.empty(2, 1, height, width, 3, device="meta")
    analysis = FlopCountAnalysis(model.network, model.prepare(rgb, thermal)).set_op_handle(**FORMULAS)
    analysis.unsupported_ops_warnings(False).uncalled_modules_warnings(False).tracer_warnings("none")
    with warnings.catch_warnings(action="ignore"), torch.no_grad(), _TraceableConvolution():
        counts = analysis.by_module_and_operator()
    modules = {}
    for name, module in model.network.named_modules():
        level = name.count(".") + 1
        is_leaf = not list(module.children())
        if name and (level == depth or (level < depth and is_leaf)):
            modules[name] = _cost(module, counts[name])
    shown = {name: cost for name, cost in modules.items() if cost.parameters or cost.macs}
    total = _cost(model.network, counts[""])
    rest = Cost(
        parameters=total.parameters - sum(cost.parameters for cost in shown.values()),
        macs=total.macs - sum(cost.macs for cost in shown.values()),
        flops=total.flops - sum(cost.flops for cost in shown.values()),
    )
    if rest.parameters or rest.macs:
        shown["(between them)"] = rest
    return Complexity(total, shown, dict(analysis.unsupported_ops()))


def _cost(module: nn.Module, counts: Counter[str]) -> Cost:
    macs = int(sum(count for operator, count in counts.items() if operator in MAC_OPERATORS))
    parameters = sum(parameter.numel() for parameter in module.parameters())
    for backbone in module.modules():
        if isinstance(backbone, FrozenBackbone):
            parameters += sum(weight.numel() for weight in backbone.buffers())
    return Cost(parameters, macs, macs + int(sum(counts.values())))


def count_macs(architecture: str, options: Mapping[str, Any]) -> int:
    """For one 640×480 pair. Reports reach it as an entry point."""
    return measure(build_model(architecture, options)).total.macs
