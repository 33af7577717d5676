"""Shortening an INT8 graph's way in, for a CPU is slow to turn a whole frame's pixels into floats and back."""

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
    cast, transpose, subtract, divide, quantize, _ = chain
    parameters = quantize.input[1:]
    pixels = f"{cast.input[0]}_channels_first"
    transpose.input[0] = cast.input[0]
    transpose.output[0] = pixels
    # OpenVINO runs a convolution in INT8 only after a QuantizeLinear, so that stays. ONNX Runtime drops both.
    editor.insert(transpose, make_node("DequantizeLinear", [pixels, *parameters], [quantize.input[0]]))
    editor.remove(cast, subtract, divide)
    # The types that it lists no longer hold, and the runtimes infer them.
    del editor.graph.value_info[:]
