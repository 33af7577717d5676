"""The job that runs `heatcount adapt` in a child process, and adds its model to the registry."""

from importlib.util import find_spec
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from heatcount.data.source import DataSource
from heatcount.imaging.camera_settings import CameraSettings
from heatcount.inference.hardware import permitted_cores
from heatcount.serve.jobs.child import run_in_child
from heatcount.serve.jobs.database import StoredJob
from heatcount.serve.jobs.kind import JobKind, RunningJob
from heatcount.serve.jobs.records import JobRequest
from heatcount.serve.jobs.sources import in_users_terms, upload_source
from heatcount.serve.models.store import StoredModels
from heatcount.serve.problems import RefusedError
from heatcount.serve.schemas import Origin
from heatcount.serve.sets.set_files import set_files, write_folder

ADAPTATION = "adaptation"
INSTALL_COMMAND = "pip install 'heatcount[train]'"

_SCORES = ("before", "after", "verdict", "judged", "message", "short_of_time", "start_saw")
_TRAINING_LIBRARIES = ("torch", "timm", "safetensors", "lightning_fabric", "tensorboard", "onnx", "onnxscript")


class AdaptationRequest(BaseModel):
    """On an upload, or else on a stored `set`."""

    model: str
    """The name of the model to start from."""
    name: str
    """The upload's or the set's."""
    minutes: float
    set: str | None = None
    options: str = ""
    new_name: str | None = None


def can_adapt() -> bool:
    """Whether the training extra is installed. None of it is loaded to find out."""
    return all(find_spec(library) for library in _TRAINING_LIBRARIES)


class AdaptationKind(JobKind):
    """Its result is `adapt`'s JSON, whose `model` is a name in the registry. `adapt` resumes by itself."""

    name = ADAPTATION
    changes_models = True

    def run(self, running: RunningJob) -> dict[str, Any]:
        request = AdaptationRequest.model_validate(running.job.request)
        models = self.resources.stored_models
        start = self.counter(running.job)
        out = running.folder / "adapted"
        frames = self._frames(running, request)
        source = upload_source(request.options, frames)
        if running.job.upload:
            source = _with_settings(source, start.camera_settings, running.folder)
        arguments = {
            "data": source.model_dump(mode="json"),
            "out": str(out),
            "model": models.checkpoint(start.name),
            "minutes": request.minutes,
            "model_name": start.name,
        }
        # One core is left for counting.
        threads = {"OMP_NUM_THREADS": str(max(1, permitted_cores() - 1))}
        with in_users_terms(JobRequest(model=request.model, name=request.name), frames, "dataset"):
            result = run_in_child(running, "heatcount.adaptation.job:adapt_for_server", arguments, threads)
        result |= {"model": start.name, "start": start.name}
        if result["adapted"]:
            result["model"] = models.made_by(running.job.id) or _register(models, running.job, request, result, out)
        return result

    def _frames(self, running: RunningJob, request: AdaptationRequest) -> Path:
        """A set is copied, so that labelling can go on without disturbing the job."""
        if request.set is None:
            return self.unpacked_upload(running)
        copy = running.folder / "site"
        if not copy.exists():
            write_folder(set_files(self.resources.sets, request.set, "heatcount"), copy)
        return copy


def _with_settings(source: DataSource, settings: CameraSettings, folder: Path) -> DataSource:
    """The server's alignment and range, as it will count with them. A stored set's frames have had them already."""
    if settings.alignment:
        settings.alignment.save(folder / "alignment.json")
        source = source.model_copy(update={"alignment": folder / "alignment.json"})
    return source.model_copy(update={"thermal_range": source.thermal_range or settings.thermal_range})


def _register(
    models: StoredModels, job: StoredJob, request: AdaptationRequest, result: dict[str, Any], out: Path
) -> str:
    origin = Origin(
        source="adaptation",
        description=f"Adapted from {result.get('starting_model', request.model)} on {request.name}",
        job=job.id,
        scores={key: result[key] for key in _SCORES if key in result},
    )
    name = request.new_name or ""
    try:
        models.check_name(name)
    except RefusedError:
        # It may have been taken while the job ran.
        name = models.free_name(name or request.name.removesuffix(".zip"))
    with (out / "model.onnx").open("rb") as model:
        models.add(name, model, origin, out / "model.safetensors")
    return name
