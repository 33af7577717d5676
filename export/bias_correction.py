"""Taking the mean error that quantising gives each channel out of its bias (Nagel et al., 2019).

Rounding errors do not cancel, because a convolution's inputs are mostly positive. Over many layers they shift every
count the same way, by a few percent.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import onnx
import onnxruntime
from onnx.helper import make_node
from onnx.numpy_helper import from_array, to_array

from heatcount.export.graphs import Batch

# Means need few values: those of this many images, at every so many rows and columns.
_MOST_BATCHES = 12
_SPACING = 5


class _Quantized(NamedTuple):
    """The names that a `DequantizeLinear` reads."""

    levels: str
    scale: str


class _Convolution(NamedTuple):
    """One in the float graph, and its three inputs in the quantized one."""

    original: onnx.NodeProto
    input: _Quantized
    weight: _Quantized
    bias: _Quantized


def correct_biases(original: onnx.ModelProto, quantized: onnx.ModelProto, batches: Sequence[Batch]) -> None:
    """In place, in `quantized`."""
    exact = {tensor.name: tensor for tensor in original.graph.initializer}
    constants = {tensor.name: tensor for tensor in quantized.graph.initializer}
    convolutions = list(_convolutions(original, quantized))
    if not convolutions:
        return
    samples = _sampled_inputs(original, sorted({each.original.input[0] for each in convolutions}), batches)
    for convolution in convolutions:
        values = samples[convolution.original.input[0]]
        step = to_array(constants[convolution.input.scale])
        weight_levels, weight_scales = (to_array(constants[name]) for name in convolution.weight)
        wanted = _mean_output(to_array(exact[convolution.original.input[1]]), values)
        found = weight_scales * _mean_output(weight_levels, np.rint(values / step) * step)
        levels, scales = (to_array(constants[name]) for name in convolution.bias)
        limits = np.iinfo(levels.dtype)
        corrected = (levels + np.rint((wanted - found) / scales)).clip(limits.min, limits.max)
        constants[convolution.bias.levels].CopyFrom(from_array(corrected.astype(levels.dtype), convolution.bias.levels))


def _convolutions(original: onnx.ModelProto, quantized: onnx.ModelProto) -> Iterator[_Convolution]:
    """Those over images that are quantized, and have a bias that no other one uses."""
    originals = {node.name: node for node in original.graph.node}
    weights = {tensor.name for tensor in original.graph.initializer if len(tensor.dims) == 4}
    dequantized = {
        node.output[0]: _Quantized(*node.input[:2])
        for node in quantized.graph.node
        if node.op_type == "DequantizeLinear"
    }
    with_bias = [node for node in quantized.graph.node if node.op_type == "Conv" and len(node.input) == 3]
    biases = [originals[node.name].input[2] for node in with_bias]
    for node, bias in zip(with_bias, biases, strict=True):
        is_quantized = all(name in dequantized for name in node.input)
        if is_quantized and originals[node.name].input[1] in weights and biases.count(bias) == 1:
            yield _Convolution(originals[node.name], *(dequantized[name] for name in node.input))


def _mean_output(weight: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Of each output channel, without its bias and the padding. `values` are `[input channels, samples]`."""
    per_group = weight.shape[1]
    means = values.mean(axis=1, dtype=np.float64).reshape(-1, 1, per_group)
    gains = weight.sum(axis=(2, 3), dtype=np.float64).reshape(len(means), -1, per_group)
    return (gains * means).sum(axis=2).ravel()


def _sampled_inputs(model: onnx.ModelProto, tensors: list[str], batches: Sequence[Batch]) -> dict[str, np.ndarray]:
    """`[channels, samples]` of each tensor."""
    probe = onnx.ModelProto()
    probe.CopyFrom(model)
    outputs = [f"{name}_sampled" for name in tensors]
    for name, output in zip(tensors, outputs, strict=True):
        probe.graph.node.append(make_node("MaxPool", [name], [output], kernel_shape=[1, 1], strides=[_SPACING] * 2))
        probe.graph.output.append(onnx.ValueInfoProto(name=output))
    session = onnxruntime.InferenceSession(probe.SerializeToString(), providers=["CPUExecutionProvider"])
    parts: dict[str, list[np.ndarray]] = {name: [] for name in tensors}
    for number in np.unique(np.linspace(0, len(batches) - 1, _MOST_BATCHES).astype(int)):
        rgb, thermal = batches[number]
        for name, values in zip(tensors, session.run(outputs, {"rgb": rgb, "thermal": thermal}), strict=True):
            parts[name].append(values.swapaxes(0, 1).reshape(values.shape[1], -1))
    return {name: np.hstack(each) for name, each in parts.items()}
