"""Exporting a checkpoint to ONNX. A file that fails the comparison with PyTorch is never left behind."""

import os
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import onnx
from onnxruntime.capi.onnxruntime_pybind11_state import Fail, InvalidArgument, RuntimeException

from heatcount.console import notify, tracked
from heatcount.data import DataSource, Sample, open_dataset
from heatcount.data.sample import spread
from heatcount.errors import HeatcountError, unknown_choice
from heatcount.export.parity import TOLERANCES, compare, parity_batches, synthetic_pairs
from heatcount.export.quantization import quantize
from heatcount.export.tracing import trace, with_metadata
from heatcount.files import atomic_path
from heatcount.runtimes import ModelSource
from heatcount.runtimes.onnx import OnnxRuntime
from heatcount.training.checkpoint import load_checkpoint
from heatcount.training.runtime import TorchRuntime

CALIBRATION_IMAGES = 32
_CHECKED_IMAGES = 8


def export_onnx(
    checkpoint: ModelSource | None,
    out: Path,
    precision: str = "fp32",
    calibration: Sequence[str | os.PathLike[str] | DataSource] = (),
    calibration_images: int = CALIBRATION_IMAGES,
    tolerance: float | None = None,
) -> dict[str, Any]:
    """Write `out` and return the parity report. `calibration_images` is for each data set; `tolerance` is a share."""
    if precision not in TOLERANCES:
        raise unknown_choice("precision", precision, TOLERANCES)
    if out.suffix.lower() != ".onnx":
        raise HeatcountError(f"{out} does not end in .onnx, so heatcount could not open it again. Change --out.")
    if precision == "int8" and not calibration:
        raise HeatcountError(
            "INT8 takes its ranges from images like yours. Add --calibration DATA; it needs no labels."
        )
    calibrating, checking = _choose_images(calibration, calibration_images)
    model = load_checkpoint(checkpoint)
    max_side = model.metadata.preprocessing.max_side
    allowed = TOLERANCES[precision] if tolerance is None else TOLERANCES[precision].scaled_to(tolerance)

    with atomic_path(out) as candidate:
        notify(f"Tracing {model.metadata.architecture}…")
        graph = trace(model)
        if precision == "int8":
            graph = quantize(graph, (sample.read().fitted(max_side) for sample in tracked(calibrating, "Calibrating")))
        onnx.save(with_metadata(graph, model.metadata.model_copy(update={"precision": precision})), candidate)
        pairs = [sample.read().fitted(max_side) for sample in checking] or synthetic_pairs()
        try:
            parity = compare(TorchRuntime(model), OnnxRuntime(candidate), parity_batches(pairs), allowed)
        except (Fail, InvalidArgument, RuntimeException) as error:
            raise HeatcountError(
                f"{out} was not written: the graph of {model.metadata.options} does not run at other sizes than the "
                f"traced one. Count with its checkpoint, or train another network. ({error})"
            ) from error
        if not parity.passed:
            fix = "Calibrate on more or other images, export in fp32," if precision == "int8" else "Check the weights,"
            raise HeatcountError(
                f"{out} was not written: it differs from PyTorch by {parity.mean_count_difference:.4g} people an image "
                f"({parity.allowed_count_difference:.4g} allowed), and its map by {parity.mean_misplaced:.4g}. "
                f"{fix} or raise --tolerance."
            )
    if parity.mean_count == 0:
        notify("Warning: the model counts nobody in the checked images, so the check shows little. Add --calibration.")
    return {
        "path": str(out),
        "format": "onnx",
        "precision": precision,
        "bytes": out.stat().st_size,
        "passed": parity.passed,
        "checked_on": "calibration data" if checking else "synthetic images",
        **asdict(parity),
    }


def _choose_images(
    sources: Sequence[str | os.PathLike[str] | DataSource], wanted: int
) -> tuple[list[Sample], list[Sample]]:
    """Training images only. The check gets other images than the calibration where there are enough."""
    calibrating, checking = [], []
    for source in sources:
        samples = open_dataset(source).training()
        chosen = spread(samples, wanted)
        calibrating += chosen
        others = [sample for sample in samples if sample not in chosen]
        checking += spread(others if len(others) >= _CHECKED_IMAGES else samples, _CHECKED_IMAGES)
    return calibrating, checking
