"""Static INT8 quantisation, in the form that a CPU runs fastest or the one that TensorRT parses."""

import copy
from collections.abc import Iterable
from typing import Any, Literal

import onnx
from onnxruntime.quantization import QuantFormat, QuantType, quantize_static

from heatcount.export.bias_correction import correct_biases
from heatcount.export.equalization import equalize
from heatcount.export.graphs import Batch, Feed, saved_temporarily
from heatcount.export.pixel_inputs import shorten_inputs
from heatcount.inference.graphs.precision import exact_nodes

Int8Form = Literal["cpu", "tensorrt"]

_FORMS: dict[Int8Form, dict[str, Any]] = {
    "cpu": {
        "activation_type": QuantType.QUInt8,
        # With 8-bit weights, x86 CPUs without VNNI saturate a 16-bit sum and would count differently.
        "reduce_range": True,
    },
    "tensorrt": {
        "activation_type": QuantType.QInt8,
        "extra_options": {
            "ActivationSymmetric": True,
            "QuantizeBias": False,
            # TensorRT fuses a convolution with what follows it, and quantises at the next one's input.
            "OpTypesToExcludeOutputQuantization": ["Conv"],
        },
    },
}
# On a CPU each return to floats costs more than these operators themselves.
_BETWEEN_CONVOLUTIONS = ["Relu", "MaxPool", "Add", "Mul", "Sigmoid", "Resize", "Concat"]
# Around these, sums and products have ranges that 8 bits cannot hold.
_ATTENTION = {"Softmax", "LayerNormalization", "MatMul"}


def quantize(
    graph: onnx.ModelProto,
    batches: Iterable[Batch],
    form: Int8Form = "cpu",
    corrects_biases: bool = False,
    equalizes_everywhere: bool = True,
) -> onnx.ModelProto:
    """A copy of `graph`. Only the form `cpu` can have its biases corrected."""
    throughout = form == "cpu" and not any(node.op_type in _ATTENTION for node in graph.graph.node)
    batches = list(batches)
    graph = copy.deepcopy(graph)
    equalize(graph, batches, equalizes_everywhere)
    with saved_temporarily(graph) as source:
        target = source.with_name("int8.onnx")
        quantize_static(
            source,
            target,
            Feed(batches),
            quant_format=QuantFormat.QDQ,
            op_types_to_quantize=["Conv", *(_BETWEEN_CONVOLUTIONS if throughout else ())],
            nodes_to_exclude=sorted(exact_nodes(graph)),
            per_channel=True,
            weight_type=QuantType.QInt8,
            **_FORMS[form],
        )
        quantized = onnx.load(target)
    if form == "cpu":
        if corrects_biases:
            correct_biases(graph, quantized, batches)
        shorten_inputs(quantized)
    return quantized
