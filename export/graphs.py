"""Which parts of an ONNX graph may lose precision, and how large their values get."""

import logging
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import onnx
from onnxruntime.quantization import CalibrationDataReader, create_calibrator

from heatcount.imaging.pixels import Image

Batch = tuple[Image, Image]


class Feed(CalibrationDataReader):
    """Gives ONNX Runtime's calibrators (rgb, thermal) batches, each `[batch, height, width, 3]` uint8."""

    def __init__(self, batches: Iterable[Batch]) -> None:
        self._inputs = ({"rgb": rgb, "thermal": thermal} for rgb, thermal in batches)

    def get_next(self) -> dict[str, Image] | None:
        return next(self._inputs, None)


@contextmanager
def saved_temporarily(graph: onnx.ModelProto) -> Iterator[Path]:
    """ONNX Runtime's tools work on files, and log advice about preprocessing that the exporter has done already."""
    logging.disable(logging.WARNING)
    try:
        with tempfile.TemporaryDirectory() as folder:
            onnx.save(graph, Path(folder, "graph.onnx"))
            yield Path(folder, "graph.onnx")
    finally:
        logging.disable(logging.NOTSET)


def largest_values(graph: onnx.ModelProto, batches: Iterable[Batch]) -> dict[str, float]:
    """The greatest magnitude that each float tensor reaches."""
    with saved_temporarily(graph) as path:
        calibrator = create_calibrator(path, augmented_model_path=path.with_name("ranges.onnx"))
        calibrator.collect_data(Feed(batches))
        ranges = calibrator.compute_data()
    return {name: max(abs(end).max().item() for end in each.range_value) for name, each in ranges.items()}


def exact_nodes(graph: onnx.ModelProto) -> set[str]:
    """The nodes that stay in FP32 in every precision."""
    return _size_arithmetic(graph) | _output_layers(graph)


def _size_arithmetic(graph: onnx.ModelProto) -> set[str]:
    """What no pixel's value reaches. A rounded size would give another shape."""
    from_pixels = {each.name for each in graph.graph.input}
    found = set()
    for node in graph.graph.node:
        if node.op_type in ("Shape", "Size") or from_pixels.isdisjoint(node.input):
            found.add(node.name)
        else:
            from_pixels.update(node.output)
    return found


def _output_layers(graph: onnx.ModelProto) -> set[str]:
    """The last convolution and what follows it. Rounded, thousands of near-empty cells would bias the sum."""
    producers = {output: node for node in graph.graph.node for output in node.output}
    found = set()
    pending = [output.name for output in graph.graph.output]
    while pending:
        node = producers.get(pending.pop())
        if node is not None and node.name not in found and node.op_type != "Shape":
            found.add(node.name)
            if node.op_type not in ("Conv", "MatMul", "Gemm"):
                pending.extend(node.input)
    return found
