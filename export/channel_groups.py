"""Finding the tensors whose channels can be scaled together, and the convolutions that would undo it."""

from dataclasses import dataclass, field

import onnx

from heatcount.export.graph_editing import GraphEditor

# A positive factor on a channel of their inputs comes out as the same factor on that channel.
_ONE_INPUT = {"Relu", "MaxPool", "Resize", "Slice"}
_ROWS_AND_COLUMNS = {2, 3}


@dataclass
class ChannelGroup:
    """Tensors that share their channels, such as a sum and its terms."""

    tensors: list[str] = field(default_factory=list)
    writers: list[onnx.NodeProto] = field(default_factory=list)
    """The convolutions that make those channels."""
    readers: list[onnx.NodeProto] = field(default_factory=list)
    """The convolutions that take them."""


def channel_groups(editor: GraphEditor) -> list[ChannelGroup]:
    """Only those that nothing but convolutions write and read, each with weights of its own."""
    producers = {output: node for node in editor.graph.node for output in node.output}
    groups: list[ChannelGroup] = []
    for node in editor.graph.node:
        if node.op_type != "Conv" or any(node.output[0] in group.tensors for group in groups):
            continue
        group = _group_of(node.output[0], editor, producers)
        if group and _can_be_scaled(group, editor):
            groups.append(group)
    return groups


def is_depthwise(editor: GraphEditor, convolution: onnx.NodeProto) -> bool:
    """Whether each of its channels comes from that channel of its input alone."""
    outputs, inputs_of_each = editor.value(convolution.input[1]).shape[:2]
    return inputs_of_each == 1 and 1 < outputs == _groups(convolution)


def _group_of(start: str, editor: GraphEditor, producers: dict[str, onnx.NodeProto]) -> ChannelGroup | None:
    """None if the channels reach anything that a factor would change."""
    outputs = {output.name for output in editor.graph.output}
    group = ChannelGroup()
    pending = [start]
    while pending:
        tensor = pending.pop()
        if tensor in group.tensors:
            continue
        if tensor in outputs or tensor not in producers:
            return None
        group.tensors.append(tensor)
        producer = producers[tensor]
        if producer.op_type == "Conv":
            group.writers.append(producer)
        elif passed := _passed_inputs(producer, editor):
            pending += passed
        else:
            return None
        for reader in editor.readers(tensor):
            if reader.op_type == "Conv" and tensor == reader.input[0]:
                group.readers.append(reader)
            elif tensor in _passed_inputs(reader, editor):
                pending.append(reader.output[0])
            else:
                return None
    return group


def _passed_inputs(node: onnx.NodeProto, editor: GraphEditor) -> list[str]:
    """The inputs whose factor the node passes on, if they all have the same one."""
    if node.op_type == "Add":
        return list(node.input)
    if node.op_type == "Slice" and not _keeps_channels(node, editor):
        return []
    return [node.input[0]] if node.op_type in _ONE_INPUT else []


def _keeps_channels(cut: onnx.NodeProto, editor: GraphEditor) -> bool:
    axes = cut.input[3] if len(cut.input) > 3 else ""
    return editor.is_constant(axes) and set(editor.value(axes).tolist()) <= _ROWS_AND_COLUMNS


def _can_be_scaled(group: ChannelGroup, editor: GraphEditor) -> bool:
    constants = [(writer, position) for writer in group.writers for position in range(1, len(writer.input))]
    constants += [(reader, 1) for reader in group.readers]
    if not group.readers or not all(editor.owns_constant(*each) for each in constants):
        return False
    # A sum may spread one channel over many.
    shapes = [editor.value(writer.input[1]).shape for writer in group.writers]
    are_alike = all(len(shape) == 4 and shape[0] == shapes[0][0] for shape in shapes)
    return are_alike and all(_groups(reader) == 1 or is_depthwise(editor, reader) for reader in group.readers)


def _groups(convolution: onnx.NodeProto) -> int:
    return next((attribute.i for attribute in convolution.attribute if attribute.name == "group"), 1)
