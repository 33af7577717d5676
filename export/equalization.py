"""Evening out channels before quantising (Nagel et al., 2019).

All channels of a tensor share one 8-bit scale, so a narrow channel beside a wide one is left with a few levels. Between
two convolutions, a channel can be scaled up in the first and down in the second without changing the result.
"""

from collections.abc import Iterable

import numpy as np
import onnx
import onnxruntime

from heatcount.export.graph_editing import GraphEditor
from heatcount.export.graphs import Batch

# A channel that calibration hardly saw may be wide on other images.
_MOST_GAIN = 16


def equalize(model: onnx.ModelProto, batches: Iterable[Batch]) -> None:
    """In place. Only around depthwise convolutions, whose channels differ by orders of magnitude."""
    editor = GraphEditor(model)
    links = _links(editor)
    if not links:
        return
    ranges = _channel_ranges(model, [second.input[0] for _, second in links], batches)
    for first, second in links:
        widths = ranges[second.input[0]]
        gains = (widths.max() / widths.clip(1e-9)).clip(1, _MOST_GAIN)
        if _is_depthwise(editor, second):
            # Each of its channels has a scale of its own for the weights, so it loses nothing.
            _scale(editor, second.input[1], 1 / gains, axis=0)
        else:
            # Its weights lose what the channel gains, so the two share the difference.
            gains = np.sqrt(gains)
            _scale(editor, second.input[1], 1 / gains, axis=1)
        for constant in first.input[1:]:
            _scale(editor, constant, gains, axis=0)


def _links(editor: GraphEditor) -> list[tuple[onnx.NodeProto, onnx.NodeProto]]:
    links = []
    for first in (node for node in editor.graph.node if node.op_type == "Conv"):
        chain = editor.chain(first.output[0], "Conv") or editor.chain(first.output[0], "Relu", "Conv")
        if chain is None:
            continue
        second = chain[-1]
        constants = [(first, position) for position in range(1, len(first.input))] + [(second, 1)]
        if not all(editor.owns_constant(*each) for each in constants):
            continue
        if _is_depthwise(editor, second) or (_is_depthwise(editor, first) and _groups(second) == 1):
            links.append((first, second))
    return links


def _groups(convolution: onnx.NodeProto) -> int:
    return next((attribute.i for attribute in convolution.attribute if attribute.name == "group"), 1)


def _is_depthwise(editor: GraphEditor, convolution: onnx.NodeProto) -> bool:
    outputs, inputs_of_each = editor.value(convolution.input[1]).shape[:2]
    return inputs_of_each == 1 and 1 < outputs == _groups(convolution)


def _scale(editor: GraphEditor, name: str, factors: np.ndarray, axis: int) -> None:
    value = editor.value(name)
    shape = [-1 if each == axis else 1 for each in range(value.ndim)]
    editor.set_value(name, (value * factors.reshape(shape)).astype(value.dtype))


def _channel_ranges(model: onnx.ModelProto, tensors: list[str], batches: Iterable[Batch]) -> dict[str, np.ndarray]:
    """The greatest magnitude in each channel of each tensor."""
    probe = onnx.ModelProto()
    probe.CopyFrom(model)
    probe.graph.output.extend(onnx.ValueInfoProto(name=name) for name in tensors)
    session = onnxruntime.InferenceSession(probe.SerializeToString(), providers=["CPUExecutionProvider"])
    ranges: dict[str, np.ndarray] = {}
    for rgb, thermal in batches:
        for name, values in zip(tensors, session.run(tensors, {"rgb": rgb, "thermal": thermal}), strict=True):
            ranges[name] = np.maximum(ranges.get(name, 0), np.abs(values).max((0, 2, 3)))
    return ranges
