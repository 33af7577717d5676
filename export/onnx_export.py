"""Exporting a checkpoint to ONNX. A file that fails the comparison with PyTorch is never left behind."""

from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import onnx
from onnxruntime.capi.onnxruntime_pybind11_state import Fail, InvalidArgument, RuntimeException

from heatcount.console import notify, tracked
from heatcount.errors import HeatcountError, unknown_choice
from heatcount.export.graphs import Batch, saved_temporarily
from heatcount.export.half import force_rounding, to_half
from heatcount.export.images import ExportImages, Sources, calibration_batches
from heatcount.export.parity import TOLERANCES, Parity, compare, game_change, parity_batches, synthetic_pairs
from heatcount.export.quantization import Int8Form, quantize
from heatcount.export.raw_thermal import ScaledByGraph, ScaledByHeatcount, raw_batches, trace_scaling
from heatcount.export.tracing import cast_pixels_first, trace, with_metadata
from heatcount.files import atomic_path
from heatcount.imaging.thermal_scaling import ValueRange
from heatcount.inference.graphs.raw_input import add_raw_scaling
from heatcount.inference.metadata import ModelMetadata, Sizes
from heatcount.inference.runtimes import ModelSource, Runtime
from heatcount.inference.runtimes.onnx import OnnxRuntime
from heatcount.training.checkpoint import load_checkpoint
from heatcount.training.runtimes.pytorch import TorchRuntime

CALIBRATION_IMAGES = 32
USUAL_SIZE = (640, 480)

_FIXES = {
    "fp32": "Check the weights,",
    "fp16": "Give --calibration images like yours, so that layers that overflow are found; export in fp32;",
    "int8": "Calibrate on more or other images, export in fp16 or fp32,",
}


class ParityError(HeatcountError):
    """The exported model does not count as the checkpoint does."""


@dataclass(frozen=True)
class ExportOptions:
    """What every format shares. `calibration` lists data sets, which need no labels."""

    precision: str = "fp32"
    calibration: Sources = ()
    calibration_images: int = CALIBRATION_IMAGES
    """For each data set."""
    tolerance: float | None = None
    """A share of the mean count."""
    int8_form: Int8Form = "cpu"
    size: tuple[int, int] = USUAL_SIZE
    """The usual frame's width and height."""
    fixed_size: bool = False
    """Take only `size`, as a network that unrolls always does."""
    raw_thermal: bool = False
    """Take a sensor's own values as `thermal`, and scale them in the graph."""
    thermal_range: ValueRange | None = None
    """In place of the one that the model was trained with, or of each scene's."""
    equalizes_everywhere: bool = True
    """For INT8. Otherwise only around depthwise convolutions, so that `base` keeps the scale of its weights."""


class Export:
    """One checkpoint on its way to any format."""

    def __init__(
        self, checkpoint: ModelSource | None, options: ExportOptions, images: ExportImages | None = None
    ) -> None:
        """`images` takes the place of `options.calibration`."""
        if options.precision not in TOLERANCES:
            raise unknown_choice("precision", options.precision, TOLERANCES)
        if options.precision == "int8" and not options.calibration and not images:
            raise HeatcountError(
                "INT8 takes its ranges from images like yours. Add --calibration DATA; it needs no labels."
            )
        self.options = options
        self.images = images or ExportImages.choose(options.calibration, options.calibration_images)
        self.model = load_checkpoint(checkpoint)
        sizes = None
        if options.fixed_size or self.model.network.unrolls:
            sizes = Sizes(smallest=options.size, largest=options.size)
        exported: dict[str, Any] = {
            "precision": options.precision,
            "sizes": sizes,
            "takes_lone_images": self.model.network.takes_lone_images,
        }
        if options.thermal_range:
            ends = {"thermal_range": tuple(options.thermal_range)}
            exported["preprocessing"] = self.model.metadata.preprocessing.model_copy(update=ends)
        self.metadata = self.model.metadata.model_copy(update=exported)

    def write_onnx(self, path: Path, destination: Path) -> dict[str, Any]:
        """Write and check the graph, and return the report. `path` is temporary; messages name `destination`."""
        notify(f"Tracing {self.metadata.architecture}…")
        fixed_size = self.options.size if self.metadata.sizes else None
        graph = trace(self.model, fixed_size)
        try:
            return self._write(graph, path, destination)
        except ParityError:
            if (self.options.precision, self.options.int8_form) != ("int8", "cpu"):
                raise
        # Not from the start, for it can make a graph worse whose rounding errors happen to cancel.
        notify("In INT8 it counts differently. Correcting its biases…")
        return self._write(graph, path, destination, corrects_biases=True)

    def _write(
        self, graph: onnx.ModelProto, path: Path, destination: Path, corrects_biases: bool = False
    ) -> dict[str, Any]:
        precision = self.options.precision
        report: dict[str, Any] = {"precision": precision, "fixed_size": self.metadata.sizes and list(self.options.size)}
        if precision == "int8":
            form = self.options.int8_form
            batches = self._calibration_batches()
            graph = quantize(graph, batches, form, corrects_biases, self.options.equalizes_everywhere)
            report["int8_form"] = form
        elif precision == "fp16":
            graph, report["kept_from_overflow"] = to_half(graph, self._calibration_batches())
        cast_pixels_first(graph)
        onnx.save(with_metadata(graph, self.metadata), path)
        try:
            exported = _as_on_a_gpu(graph) if precision == "fp16" else OnnxRuntime(path)
            report |= self.check(exported, destination)
        except (Fail, InvalidArgument, RuntimeException) as error:
            raise HeatcountError(
                f"{destination} was not written: the graph of {self.metadata.options} does not run at other sizes "
                f"than the traced one. Export it for one size with --fixed-size --size WxH. ({error})"
            ) from error
        report["raw_thermal"] = self._add_raw_scaling(path, destination) if self.options.raw_thermal else None
        return report

    def _add_raw_scaling(self, path: Path, destination: Path) -> dict[str, Any]:
        """Change the file, and compare it on raw frames with heatcount's scaling and PyTorch."""
        notify("Tracing the scaling of raw values…")
        graph = onnx.load(path)
        add_raw_scaling(graph, trace_scaling(self.metadata))
        onnx.save(graph, path)
        reference = ScaledByHeatcount(TorchRuntime(self.model), self.metadata)
        batches = raw_batches(self._parity_batches(self.metadata), self.metadata)
        parity = self._compare(reference, ScaledByGraph(path, self.metadata), batches, destination)
        ends = self.metadata.preprocessing.thermal_range
        return {"range": ends and list(ends), **asdict(parity)}

    def check(self, exported: Runtime, destination: Path) -> dict[str, Any]:
        """Compare with PyTorch in FP32 on the CPU, and raise past the tolerance."""
        reference = TorchRuntime(self.model)
        parity = self._compare(reference, exported, self._parity_batches(exported.metadata), destination)
        if parity.mean_count == 0:
            notify("Warning: the model counts nobody in the checked images, so the check shows little.")
        checked_on = "calibration data" if self.images.checking else "synthetic images"
        game = None
        if self.images.scoring:
            game = game_change(reference, exported, self.images.scoring)
        return {
            "verified": True,
            "passed": True,
            "checked_with": exported.description,
            "checked_on": checked_on,
            **asdict(parity),
            "game": game,
        }

    def _compare(self, reference: Runtime, exported: Runtime, batches: Iterable[Batch], destination: Path) -> Parity:
        precision = self.options.precision
        allowed = TOLERANCES[precision]
        if self.options.tolerance is not None:
            allowed = allowed.scaled_to(self.options.tolerance)
        parity = compare(reference, exported, batches, allowed)
        if not parity.passed:
            raise ParityError(
                f"{destination} was not written: {parity.fault} {_FIXES[precision]} or raise --tolerance."
            )
        return parity

    def _parity_batches(self, metadata: ModelMetadata) -> Iterator[Batch]:
        pairs = [sample.read() for sample in self.images.checking] or synthetic_pairs()
        return parity_batches(pairs, metadata)

    def _calibration_batches(self) -> Iterator[Batch]:
        samples = self.images.calibrating
        if not samples:
            return calibration_batches(synthetic_pairs(), self.metadata)
        pairs = (sample.read() for sample in tracked(samples, "Calibrating"))
        return calibration_batches(pairs, self.metadata)


def _as_on_a_gpu(half: onnx.ModelProto) -> Runtime:
    force_rounding(half)
    with saved_temporarily(half) as path:
        # ONNX Runtime's layout optimiser can crash on a graph with so many outputs.
        return OnnxRuntime(path, change_layout=False)


def export_onnx(checkpoint: ModelSource | None, out: Path, *options: Any, **named: Any) -> dict[str, Any]:
    """Write `out` and return the parity report. The other arguments are the fields of `ExportOptions`."""
    if out.suffix.lower() != ".onnx":
        raise HeatcountError(f"{out} does not end in .onnx, so heatcount could not open it again. Change --out.")
    export = Export(checkpoint, ExportOptions(*options, **named))
    with atomic_path(out) as candidate:
        report = export.write_onnx(candidate, out)
    return {"path": str(out), "format": "onnx", "bytes": out.stat().st_size} | report
