"""/v1/models and promotion: which models serve, and changing that without a restart."""

from pathlib import Path
from typing import Annotated

from anyio import CapacityLimiter, to_thread
from fastapi import APIRouter, Depends, File, Response, UploadFile
from fastapi import Path as InPath
from fastapi.responses import FileResponse
from pydantic import BaseModel, Field

from heatcount.files import file_stamp
from heatcount.inference.counter import Counter
from heatcount.serve.guards import require_owner
from heatcount.serve.models.store import StoredModels
from heatcount.serve.problems import RefusedError, documented
from heatcount.serve.routes.forms import FormRoute, StrictForm
from heatcount.serve.schemas import CameraModel, ModelDescription, ModelList, Origin
from heatcount.serve.service import Service


class ModelForm(StrictForm):
    """A model to add."""

    name: str = Field(description="What requests will call it.", examples=[""])
    model: UploadFile = Field(description="An ONNX file from `heatcount export` or `heatcount adapt`.")


class ModelName(BaseModel):
    """One of /v1/models."""

    name: str = Field(examples=["default"])


class Rollback(BaseModel):
    """What to roll back."""

    camera: str | None = Field(default=None, description="Without one, the default model.", examples=[None])


def model_routes(service: Service) -> APIRouter:
    """Only a server with a state folder can change its models."""
    router = APIRouter(prefix="/v1", tags=["Models"], responses=documented(401))

    @router.get("/models")
    def models() -> ModelList:
        """Every model that a request may name."""
        return _listing(service)

    onnx_file = documented(404, 422)
    onnx_file[200] = {"content": {"application/octet-stream": {}}}

    @router.get("/models/{name}/file", response_class=Response, responses=onnx_file)
    def model_file(name: str) -> Response:
        """Its ONNX file, which `--model` and `POST /v1/models` take."""
        counter = service.counter(name)
        path = _onnx_file(counter)
        if path is None:
            raise RefusedError(404, f"'{name}' is not an ONNX file. Make one with `heatcount export`.", "name")
        if not path.exists() or file_stamp(path) != counter.file_stamp:
            raise RefusedError(404, f"The file of '{name}' has changed or gone since it was loaded.", "name")
        return FileResponse(path, filename=f"{name}.onnx", media_type="application/octet-stream")

    if service.stored_models:
        router.include_router(_changing_routes(service, service.stored_models))
    return router


def _changing_routes(service: Service, stored: StoredModels) -> APIRouter:
    router = APIRouter(
        dependencies=[Depends(require_owner)], route_class=FormRoute, responses=documented(400, 403, 404, 409, 422, 507)
    )
    # Each trial is a process of its own.
    trials = CapacityLimiter(1)

    @router.post(
        "/models", status_code=201, responses=documented(408, 413), dependencies=[Depends(ModelForm.checker())]
    )
    async def add_model(form: Annotated[ModelForm, File()]) -> ModelDescription:
        """Answers once the model has loaded and counted a trial pair. It is kept across restarts."""
        origin = Origin(source="upload", description=f"Uploaded as {(form.model.filename or 'a file')[:200]}")
        await to_thread.run_sync(stored.add, form.name, form.model.file, origin, limiter=trials)
        return _describe(service, service.counter(form.name))

    @router.delete("/models/{name}", status_code=204)
    def delete_model(name: Annotated[str, InPath()]) -> None:
        """Refused while it is the default, a camera's, or an unfinished job's."""
        jobs = service.jobs.database.unfinished() if service.jobs else []
        stored.delete(name, any(job.request.get("model") == name for job in jobs))

    @router.put("/default-model")
    def set_default_model(model: ModelName) -> ModelList:
        """Requests that name no model use it from now on. Those that have begun keep theirs."""
        stored.promotions.promote(model.name)
        return _listing(service)

    @router.post("/rollback")
    def roll_back(rollback: Rollback | None = None) -> ModelList:
        """Undo the last promotion of the default model, or of one camera's."""
        if not (rollback and rollback.camera):
            stored.promotions.roll_back()
        elif service.live:
            service.live.roll_back(rollback.camera)
        else:
            raise RefusedError(404, "This server has no cameras. Start it with --site.", "camera")
        return _listing(service)

    return router


def _listing(service: Service) -> ModelList:
    stored = service.stored_models
    described = [_describe(service, counter) for counter in service.counters.snapshot().values()]
    listing = ModelList(models=described, default=service.default)
    if stored:
        promotion = stored.promotions.rollback_target()
        listing.previous = promotion["previous"] if promotion else None
    if service.live:
        for name, camera in service.live.cameras.items():
            listing.cameras[name] = CameraModel(model=camera.model, can_roll_back=service.live.can_roll_back(name))
    return listing


def _describe(service: Service, counter: Counter) -> ModelDescription:
    stored = service.stored_models
    origin = stored.origin(counter.name) if stored else None
    return ModelDescription(
        name=counter.name,
        architecture=counter.metadata.architecture,
        precision=counter.metadata.precision,
        runtime=counter.runtime.description,
        max_side=counter.max_side,
        sha256=counter.sha256,
        has_file=_onnx_file(counter) is not None,
        origin=origin,
    )


def _onnx_file(counter: Counter) -> Path | None:
    return counter.path if counter.path and counter.path.suffix.lower() == ".onnx" else None
