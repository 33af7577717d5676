"""/v1/adaptations."""

from pathlib import Path
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Depends, File, Response, UploadFile
from fastapi import Path as InPath
from fastapi.responses import FileResponse
from pydantic import BaseModel, Field

from heatcount.errors import HeatcountError
from heatcount.serve.guards import require_owner
from heatcount.serve.jobs.adaptation_kind import ADAPTATION, INSTALL_COMMAND, AdaptationRequest, can_adapt
from heatcount.serve.jobs.archives import unpack
from heatcount.serve.jobs.database import StoredJob
from heatcount.serve.jobs.job_queue import JobQueue
from heatcount.serve.jobs.records import JobRequest
from heatcount.serve.jobs.sources import in_users_terms, open_upload, upload_source
from heatcount.serve.models.store import StoredModels
from heatcount.serve.problems import RefusedError, documented
from heatcount.serve.routes.forms import FormRoute, JobId, StrictForm
from heatcount.serve.routes.jobs import JobSummary
from heatcount.serve.service import Service
from heatcount.serve.sets.frame_sets import FrameSets

ADAPTATIONS_PATH = "/v1/adaptations"

_LISTED = 100
_MOST_MINUTES = 24 * 60


class AdaptationForm(StrictForm):
    """One camera's frames, of which some may have labels."""

    dataset: UploadFile | str | None = Field(None, description="A zip, in any layout that is read.", examples=[""])
    set: str | None = Field(None, description="Instead: a stored set's id.", examples=[""])
    minutes: float = Field(15, gt=0, le=_MOST_MINUTES, description="The most time to take.")
    model: str | None = Field(None, description="The model to start from; by default the default one.", examples=[""])
    name: str | None = Field(
        None, description="For the new model; by default the data's, with a number.", examples=[""]
    )
    options: str = Field("", description="As after `DATA::`, such as `class=pedestrian`.", examples=[""])


class AdaptationList(BaseModel):
    """Newest first."""

    adaptations: list[JobSummary] = Field(description="Each `result` is the JSON of `heatcount adapt`.")
    install: str | None = Field(description="If this server cannot adapt: the command that installs what it lacks.")


def adaptation_routes(service: Service, queue: JobQueue, sets: FrameSets, models: StoredModels) -> APIRouter:
    """Cancelling and deleting are under /v1/jobs too."""
    router = APIRouter(
        prefix=ADAPTATIONS_PATH, route_class=FormRoute, tags=["Adapting"], responses=documented(401, 403, 404, 422)
    )
    changes = [Depends(require_owner)]

    @router.post(
        "",
        status_code=202,
        responses=documented(400, 408, 409, 413, 501, 503, 507),
        dependencies=[*changes, Depends(AdaptationForm.checker())],
    )
    def submit_adaptation(response: Response, form: Annotated[AdaptationForm, File()]) -> JobSummary:
        """Fit a model to the frames, and add it to the models unless labels show it to be no better.

        The job survives a restart.
        """
        request = _request(form, service, models)
        set_id = form.dataset if isinstance(form.dataset, str) else form.set
        if set_id:
            stored = sets.get(set_id)
            if not stored.frames:
                raise RefusedError(422, "The set has no frames. Collect some first.", "set")
            if stored.confirmed == 1:
                raise RefusedError(422, "Only one frame is confirmed. Confirm at least two, and better ten.", "set")
            job = queue.submit(ADAPTATION, request | {"set": stored.id, "name": stored.name}, 0)
        else:
            assert form.dataset is not None and not isinstance(form.dataset, str)
            job = _submit_zip(queue, request, form.dataset)
        response.headers["Location"] = f"{ADAPTATIONS_PATH}/{job.id}"
        return JobSummary.of(job)

    @router.get("")
    def list_adaptations() -> AdaptationList:
        jobs = queue.database.newest(_LISTED, kind=ADAPTATION)
        summaries = [JobSummary.of(job) for job in jobs]
        install = None if can_adapt() else INSTALL_COMMAND
        return AdaptationList(adaptations=summaries, install=install)

    @router.get("/{id}")
    def read_adaptation(job_id: JobId) -> JobSummary:
        return JobSummary.of(queue.get(job_id, ADAPTATION))

    @router.post("/{id}/cancel", responses=documented(409), dependencies=changes)
    def cancel_adaptation(job_id: JobId) -> JobSummary:
        return JobSummary.of(queue.cancel(job_id, ADAPTATION))

    @router.delete("/{id}", status_code=204, dependencies=changes)
    def delete_adaptation(job_id: JobId) -> None:
        """Stop and forget it. Its model stays."""
        queue.delete(job_id, ADAPTATION)

    @router.get(
        "/{id}/frames/{number}/{model}.jpg", response_class=Response, responses={200: {"content": {"image/jpeg": {}}}}
    )
    def held_out_picture(
        job_id: JobId, number: Annotated[int, InPath(ge=0, le=10**6)], model: Literal["before", "after"]
    ) -> Response:
        """One of the result's `frames`, as the starting or the adapted model saw it without having learnt from it."""
        job = queue.get(job_id, ADAPTATION)
        frames = job.result.get("frames", []) if job.result else []
        if number >= len(frames):
            raise RefusedError(404, "The adaptation has no such picture.")
        return FileResponse(queue.work / job.id / "adapted" / frames[number]["pictures"][model])

    return router


def _request(form: AdaptationForm, service: Service, models: StoredModels) -> dict[str, Any]:
    if (form.dataset is None) == (form.set is None):
        raise RefusedError(422, "Send either a zip as dataset, or a stored set's id.", "dataset")
    if not can_adapt():
        raise RefusedError(501, f"Adapting needs the training libraries. On the server, run: {INSTALL_COMMAND}")
    start = service.counter(form.model).name
    if models.checkpoint(start) is None:
        others = ", ".join(name for name in service.counters if models.checkpoint(name)) or "none is served"
        detail = f"'{start}' is only an exported file, which cannot learn. Name another model to start from: {others}."
        raise RefusedError(422, detail, "model")
    if form.name:
        models.check_name(form.name)
    models.check_room(0)
    upload_source(form.options, Path())
    request = AdaptationRequest(model=start, name="", minutes=form.minutes, options=form.options, new_name=form.name)
    return request.model_dump()


def _submit_zip(queue: JobQueue, request: dict[str, Any], archive: UploadFile) -> StoredJob:
    """It is opened now, so that the caller learns of a fault at once."""
    name = (archive.filename or "dataset")[:200]
    with queue.new_upload() as folder:
        with in_users_terms(JobRequest(model=request["model"], name=name), folder, "dataset"):
            unpack(archive.file, folder, queue.settings.max_unpacked_mb)
            dataset = open_upload(request["options"], folder)
            labeled = [sample for sample in dataset.own_frames() if sample.labeled]
            dataset.check_labels(labeled)
            if len(labeled) == 1:
                raise HeatcountError("Only one of its frames has a label. Label at least two, and better ten.")
        return queue.submit(ADAPTATION, request | {"name": name}, 0, folder)
