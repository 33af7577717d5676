"""Exporting a checkpoint to a TensorRT plan, by way of a checked ONNX graph."""

import hashlib
import os
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from heatcount.console import notify
from heatcount.errors import HeatcountError
from heatcount.export.onnx_export import Export, ExportOptions
from heatcount.export.tensorrt_builder import Profile, build_plan
from heatcount.files import atomic_path, write_json
from heatcount.inference.hardware import gpu_name
from heatcount.inference.metadata import Sizes
from heatcount.inference.runtimes import ModelSource, UnavailableError
from heatcount.inference.runtimes.plan import PLAN_SUFFIXES, Library, PlanRecord, import_library, record_path
from heatcount.inference.runtimes.tensorrt import TensorRtRuntime


@dataclass(frozen=True)
class EngineOptions:
    """How an engine is built, and the inputs that it takes. Sizes are (width, height) in pixels."""

    library: Library = "tensorrt"
    min_size: tuple[int, int] = (64, 64)
    max_size: tuple[int, int] = (1280, 1280)
    max_batch: int = 4
    timing_cache: Path | None = None
    """By default, one in the user's cache folder for each version of the library."""


def export_tensorrt(
    checkpoint: ModelSource | None, out: Path, options: ExportOptions, engine: EngineOptions
) -> dict[str, Any]:
    """Write `out` and the record beside it, and return the report."""
    if out.suffix.lower() not in PLAN_SUFFIXES:
        raise HeatcountError(f"{out} does not end in .plan, so heatcount could not open it again. Change --out.")
    trt = import_library(engine.library, "Building an engine")
    if engine.library == "tensorrt" and gpu_name() is None:
        raise HeatcountError(
            "TensorRT builds on the GPU that will run the plan, and there is none here. "
            "Export on that machine, or use --format tensorrt-rtx, which builds without one."
        )
    export = Export(checkpoint, replace(options, int8_form="tensorrt"))
    sizes = export.metadata.sizes or Sizes(smallest=engine.min_size, largest=engine.max_size)
    profile = Profile(sizes, options.size, engine.max_batch)
    cache = engine.timing_cache or _cache_folder() / f"{engine.library}-{trt.__version__}.timing"
    with atomic_path(out) as candidate, tempfile.TemporaryDirectory() as folder:
        graph = Path(folder, "model.onnx")
        report = export.write_onnx(graph, out)
        notify(f"Building with {engine.library} {trt.__version__}…")
        plan, build = build_plan(trt, graph, profile, cache)
        record = PlanRecord(
            metadata=export.metadata.model_copy(update={"sizes": sizes}),
            sha256=hashlib.sha256(plan).hexdigest(),
            library=engine.library,
            library_version=trt.__version__,
            gpu=gpu_name(),
            max_batch=engine.max_batch,
            report={},
        )
        try:
            report |= export.check(TensorRtRuntime(plan, record, out.name), out)
        except UnavailableError as error:
            # The figures that remain are the ONNX graph's, as `checked_with` says.
            report |= {"verified": False, "passed": None, "unverified_because": str(error)}
        build |= {"library_version": record.library_version, "gpu": record.gpu}
        report = {"format": engine.library, "bytes": len(plan)} | report | {"build": build}
        candidate.write_bytes(plan)
        write_json(record_path(out), record.model_dump(mode="json") | {"report": report})
    return {"path": str(out)} | report


def _cache_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "heatcount")
