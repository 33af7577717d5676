"""Shortening an INT8 graph's way in. A CPU spends as long on a frame's pixels as on all that follows them."""

import numpy as np
import onnx
from onnx.helper import make_node

from heatcount.export.graph_editing import GraphEditor

_NORMALIZING = ("Cast", "Transpose", "Sub", "Div", "QuantizeLinear", "DequantizeLinear")


def shorten_inputs(model: onnx.ModelProto) -> None:
    """In place, for a graph that normalises its pixels only to quantise them back to the same bytes."""
    editor = GraphEditor(model)
    for image in ("rgb", "thermal"):
        chain = editor.chain(image, *_NORMALIZING)
        if chain and _is_round_trip(editor, chain):
            _keep_bytes(editor, chain)


def _is_round_trip(editor: GraphEditor, chain: list[onnx.NodeProto]) -> bool:
    _, _, subtract, divide, quantize, _ = chain
    mean = editor.value(subtract.input[1])
    deviation = editor.value(divide.input[1])
    scale, zero_point = map(editor.value, quantize.input[1:])
    return bool(np.allclose(mean, zero_point) and np.allclose(scale * deviation, 1, atol=1e-3))


def _keep_bytes(editor: GraphEditor, chain: list[onnx.NodeProto]) -> None:
    cast, transpose, subtract, divide, quantize, dequantize = chain
    parameters = quantize.input[1:]
    pixels = f"{cast.input[0]}_channels_first"
    transpose.input[0] = cast.input[0]
    transpose.output[0] = pixels
    # OpenVINO runs a convolution in INT8 only after a QuantizeLinear, so that stays. ONNX Runtime drops both.
    editor.insert(transpose, make_node("DequantizeLinear", [pixels, *parameters], [quantize.input[0]]))
    editor.remove(cast, subtract, divide)
    # The few pixels that tell whether the image is there are picked before they become floats.
    for node in editor.readers(dequantize.output[0]):
        if node.op_type == "Slice":
            last = (editor.chain(node.output[0], "Slice") or [node])[-1]
            picked = last.output[0]
            node.input[0] = pixels
            last.output[0] = f"{picked}_bytes"
            editor.insert(last, make_node("DequantizeLinear", [last.output[0], *parameters], [picked]))
    # The types that it lists no longer hold, and the runtimes infer them.
    del editor.graph.value_info[:]
