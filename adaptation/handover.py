"""Turning the adapted student into the files that the user keeps."""

import math
from dataclasses import replace
from pathlib import Path
from typing import Any

from heatcount.adaptation.journal import Journal
from heatcount.console import notify
from heatcount.data import Sample
from heatcount.data.sample import spread
from heatcount.export.images import ExportImages
from heatcount.export.onnx_export import Export, ExportOptions, ParityError
from heatcount.files import atomic_path
from heatcount.inference.intervals import IntervalRule
from heatcount.training.checkpoint import load_checkpoint, save_checkpoint
from heatcount.training.models.model import CountingModel
from heatcount.training.quantized_checkpoint import graph_weights

_CALIBRATION_FRAMES = 8
_CHECKED_FRAMES = 6
# Equalising would move the weights that `as_in_int8` has rounded, and so undo the level that was fitted to them.
_OPTIONS = ExportOptions("int8", equalizes_everywhere=False)


def export_adapted(
    student: Path, interval: IntervalRule | None, labeled: list[Sample], unlabeled: list[Sample], journal: Journal
) -> dict[str, Any]:
    """Write the checkpoint and the ONNX file, both with `interval`."""
    model = load_checkpoint(student)
    save_checkpoint(model, journal.checkpoint, model.metadata.model_copy(update={"interval": interval}))
    calibrating = spread(labeled, _CALIBRATION_FRAMES) + spread(unlabeled, _CALIBRATION_FRAMES)
    images = ExportImages(calibrating, spread(unlabeled + labeled, _CHECKED_FRAMES), scoring=[])
    try:
        precision = _export(journal, "int8", images)
    except ParityError:
        notify("Warning: in INT8 this model counts differently, so it is exported in FP32, which is slower.")
        precision = _export(journal, "fp32", images)
    return {"precision": precision, "interval": interval and interval.model_dump()}


def as_in_int8(checkpoint: Path, frames: list[Sample], graph: Path) -> CountingModel:
    """A `base` with the weights of its INT8 `graph`, which this writes.

    A short run moves the backbone's weights by less than INT8's steps, so rounding them changes the counts. Whatever
    is fitted to the rounded weights stays right in the file that is handed over.
    """
    images = ExportImages(spread(frames, _CALIBRATION_FRAMES), spread(frames, 1), scoring=[])
    export = Export(checkpoint, replace(_OPTIONS, tolerance=math.inf), images)
    export.write_onnx(graph, graph)
    model = load_checkpoint(checkpoint)
    model.network.load_state_dict(graph_weights(graph))
    return model


def _export(journal: Journal, precision: str, images: ExportImages) -> str:
    with atomic_path(journal.model) as candidate:
        export = Export(journal.checkpoint, replace(_OPTIONS, precision=precision), images)
        export.write_onnx(candidate, journal.model)
    return precision
