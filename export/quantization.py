"""Static INT8 quantisation, in the form that ONNX Runtime's CPU kernels run fastest."""

import logging
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path

import onnx
from onnxruntime.quantization import CalibrationDataReader, QuantFormat, QuantType, quantize_static

from heatcount.images import Image
from heatcount.pairs import Pair

# Everything between the convolutions too: each return to floats costs more than the operator itself.
_QUANTIZED_OPERATORS = ["Conv", "Relu", "MaxPool", "Add", "Mul", "Sigmoid", "Resize", "Concat"]


class _Feed(CalibrationDataReader):
    def __init__(self, pairs: Iterable[Pair]) -> None:
        self._inputs = _inputs(pairs)

    def get_next(self) -> dict[str, Image] | None:
        return next(self._inputs, None)


def quantize(graph: onnx.ModelProto, pairs: Iterable[Pair]) -> onnx.ModelProto:
    # The quantiser logs advice to the root logger about preprocessing that the exporter has done already.
    logging.disable(logging.WARNING)
    try:
        with tempfile.TemporaryDirectory() as folder:
            source, target = Path(folder, "fp32.onnx"), Path(folder, "int8.onnx")
            onnx.save(graph, source)
            quantize_static(
                source,
                target,
                _Feed(pairs),
                quant_format=QuantFormat.QDQ,
                op_types_to_quantize=_QUANTIZED_OPERATORS,
                nodes_to_exclude=_output_layers(graph),
                per_channel=True,
                activation_type=QuantType.QUInt8,
                weight_type=QuantType.QInt8,
                # With 8-bit weights, x86 CPUs without VNNI saturate a 16-bit sum and would count differently.
                reduce_range=True,
            )
            return onnx.load(target)
    finally:
        logging.disable(logging.NOTSET)


def _inputs(pairs: Iterable[Pair]) -> Iterator[dict[str, Image]]:
    """Each pair, and each of its images alone: the ranges must hold when a camera is absent."""
    for pair in pairs:
        complete = pair.rgb is not None and pair.thermal is not None
        for variant in (pair, Pair(pair.rgb, None), Pair(None, pair.thermal)) if complete else (pair,):
            rgb, thermal = variant.filled()
            yield {"rgb": rgb[None], "thermal": thermal[None]}


def _output_layers(graph: onnx.ModelProto) -> list[str]:
    """The last convolution and what follows it. Rounded to 8 bits, thousands of near-empty cells would bias the sum."""
    producers = {output: node for node in graph.graph.node for output in node.output}
    found, pending = set(), ["density"]
    while pending:
        node = producers.get(pending.pop())
        if node is not None and node.name not in found and node.op_type != "Shape":
            found.add(node.name)
            pending.extend(() if node.op_type == "Conv" else node.input)
    return sorted(found)
