"""FP16 graphs. What is sensitive, or was seen near the format's limit, stays in FP32.

ONNX Runtime's converter is not used: it passes a value between two spared nodes through FP16, where it overflows.
"""

from collections.abc import Iterable

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from heatcount.export.graphs import Batch, exact_nodes, largest_values

# A quarter of FP16's greatest number: other images will give larger values than those that were seen.
SAFE_MAGNITUDE = float(np.finfo(np.float16).max) / 4
_ARITHMETIC = ("Conv", "ConvTranspose", "MatMul", "Gemm", "Add", "Sub", "Mul")
# Not here: sums over an image, powers, divisions and norms, whose small constants and large totals FP16 loses.
_SAFE_OPERATORS = {
    *_ARITHMETIC,
    *("Neg", "Abs", "Max"),
    *("Relu", "LeakyRelu", "PRelu", "Sigmoid", "Tanh", "MaxPool", "AveragePool", "ReduceMax", "Resize"),
    *("Concat", "Split", "Slice", "Gather", "Transpose", "Reshape", "Squeeze", "Unsqueeze", "Expand"),
}
_FULL = TensorProto.FLOAT
_HALF = TensorProto.FLOAT16


def to_half(graph: onnx.ModelProto, batches: Iterable[Batch]) -> tuple[onnx.ModelProto, list[str]]:
    """Changes `graph`. Also returns the nodes that were spared because they would overflow."""
    largest = largest_values(graph, batches) | {
        tensor.name: float(np.abs(numpy_helper.to_array(tensor)).max(initial=0))
        for tensor in graph.graph.initializer
        if tensor.data_type == _FULL
    }
    exact = exact_nodes(graph)
    wanted = [node for node in graph.graph.node if node.op_type in _SAFE_OPERATORS and node.name not in exact]
    overflowing = [
        node.name
        for node in wanted
        if any(largest.get(name, 0) > SAFE_MAGNITUDE for name in (*node.input, *node.output))
    ]
    _retype(graph.graph, {node.name for node in wanted} - set(overflowing))
    return graph, overflowing


def force_rounding(graph: onnx.ModelProto) -> None:
    """For the check only. On a CPU, ONNX Runtime computes in FP32, and rounds or overflows only a graph's outputs."""
    results = {name for node in graph.graph.node if node.op_type in _ARITHMETIC for name in node.output}
    graph.graph.output.extend(
        value for value in graph.graph.value_info if value.name in results and value.type.tensor_type.elem_type == _HALF
    )


def _retype(graph: onnx.GraphProto, halved: set[str]) -> None:
    """Give each node its float inputs in its own type. Weights are converted, and the rest is cast once."""
    weights = {tensor.name: tensor for tensor in graph.initializer}
    described = {value.name: value.type.tensor_type for value in (*graph.value_info, *graph.output)}
    types = {name: _FULL for name, tensor in weights.items() if tensor.data_type == _FULL}
    types |= {name: _FULL for name, tensor in described.items() if tensor.elem_type == _FULL}
    nodes = []
    converted = set()
    for node in graph.node:
        wanted = _HALF if node.name in halved else _FULL
        for position, name in enumerate(node.input):
            is_scale = node.op_type == "Resize" and position > 0
            if types.get(name, wanted) == wanted or is_scale or node.op_type == "Shape":
                continue
            suffix = "fp16" if wanted == _HALF else "fp32"
            renamed = f"{name}_as_{suffix}"
            node.input[position] = renamed
            if renamed in converted:
                continue
            converted.add(renamed)
            if name in weights:
                values = numpy_helper.to_array(weights[name]).astype(np.float16)
                graph.initializer.append(numpy_helper.from_array(values, renamed))
            else:
                nodes.append(helper.make_node("Cast", [name], [renamed], renamed, to=wanted))
        for name in types.keys() & node.output:
            types[name] = wanted
            described[name].elem_type = wanted
        nodes.append(node)
    used = {name for node in nodes for name in node.input}
    kept = [tensor for tensor in graph.initializer if tensor.name in used]
    for field, content in (("node", nodes), ("initializer", kept)):
        graph.ClearField(field)
        getattr(graph, field).extend(content)
