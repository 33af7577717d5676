"""Evening out channels before quantising (Nagel et al., 2019).

All channels of a tensor share one 8-bit scale, so a narrow channel beside a wide one is left with a few levels. Between
two convolutions, a channel can be scaled up in the first and down in the second without changing the result.
"""

from collections.abc import Iterable

import numpy as np
import onnx
import onnxruntime
from onnx.helper import make_node
from onnx.numpy_helper import from_array

from heatcount.export.channel_groups import ChannelGroup, channel_groups, is_depthwise
from heatcount.export.graph_editing import GraphEditor
from heatcount.export.graphs import Batch
from heatcount.inference.graphs.precision import exact_nodes

# A channel that calibration hardly saw may be wide on other images.
_MOST_GAIN = 16


def equalize(model: onnx.ModelProto, batches: Iterable[Batch], everywhere: bool = True) -> None:
    """In place. If not `everywhere`, only around depthwise convolutions, whose channels differ most by far."""
    editor = GraphEditor(model)
    groups = [group for group in channel_groups(editor) if everywhere or _has_depthwise(editor, group)]
    if not groups:
        return
    exact = exact_nodes(model)
    ranges = _channel_ranges(model, [reader.input[0] for group in groups for reader in group.readers], batches)
    for group in groups:
        widths = np.max([ranges[reader.input[0]] for reader in group.readers], axis=0)
        gains = (widths.max() / widths.clip(1e-9)).clip(1, _MOST_GAIN)
        # A reader's weights lose what a channel gains, unless they are not rounded or have a scale for each channel.
        if not all(reader.name in exact or is_depthwise(editor, reader) for reader in group.readers):
            gains = np.sqrt(gains)
        _scale_group(editor, group, gains)


def _has_depthwise(editor: GraphEditor, group: ChannelGroup) -> bool:
    return any(is_depthwise(editor, each) for each in (*group.writers, *group.readers))


def _scale_group(editor: GraphEditor, group: ChannelGroup, gains: np.ndarray) -> None:
    for writer in group.writers:
        for constant in writer.input[1:]:
            _scale(editor, constant, gains, axis=0)
    for reader in group.readers:
        _scale(editor, reader.input[1], 1 / gains, axis=0 if is_depthwise(editor, reader) else 1)


def _scale(editor: GraphEditor, name: str, factors: np.ndarray, axis: int) -> None:
    value = editor.value(name)
    shape = [-1 if each == axis else 1 for each in range(value.ndim)]
    editor.set_value(name, (value * factors.reshape(shape)).astype(value.dtype))


def _channel_ranges(model: onnx.ModelProto, tensors: list[str], batches: Iterable[Batch]) -> dict[str, np.ndarray]:
    """The greatest magnitude in each channel of each tensor."""
    tensors = sorted(set(tensors))
    probe = onnx.ModelProto()
    probe.CopyFrom(model)
    # Reduced in the graph, for all of a large frame's tensors together would take gigabytes.
    probe.graph.initializer.append(from_array(np.array([0, 2, 3], np.int64), "all_but_channels"))
    outputs = [f"{name}_range" for name in tensors]
    for name, output in zip(tensors, outputs, strict=True):
        probe.graph.node.append(make_node("Abs", [name], [f"{name}_magnitude"]))
        probe.graph.node.append(make_node("ReduceMax", [f"{name}_magnitude", "all_but_channels"], [output], keepdims=0))
        probe.graph.output.append(onnx.ValueInfoProto(name=output))
    session = onnxruntime.InferenceSession(probe.SerializeToString(), providers=["CPUExecutionProvider"])
    ranges: dict[str, np.ndarray] = {}
    for rgb, thermal in batches:
        for name, widths in zip(tensors, session.run(outputs, {"rgb": rgb, "thermal": thermal}), strict=True):
            ranges[name] = np.maximum(ranges.get(name, 0), widths)
    return ranges
