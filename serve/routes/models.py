"""/v1/models and promotion: which models serve, and changing that without a restart."""

from typing import Annotated

from anyio import CapacityLimiter, to_thread
from fastapi import APIRouter, Depends, File, UploadFile
from fastapi import Path as InPath
from pydantic import BaseModel, Field

from heatcount.inference.counter import Counter
from heatcount.serve.guards import require_owner
from heatcount.serve.problems import documented
from heatcount.serve.routes.forms import StrictForm
from heatcount.serve.schemas import CameraModel, ModelDescription, ModelList, Origin
from heatcount.serve.service import Service
from heatcount.serve.teaching.stored_models import StoredModels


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

    if service.stored_models:
        router.include_router(_changing_routes(service, service.stored_models))
    return router


def _changing_routes(service: Service, stored: StoredModels) -> APIRouter:
    router = APIRouter(dependencies=[Depends(require_owner)], responses=documented(400, 403, 404, 409, 422, 507))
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
        stored.delete(name)

    @router.put("/default-model")
    def set_default_model(model: ModelName) -> ModelList:
        """Requests that name no model use it from now on. Those that have begun keep theirs."""
        stored.promote(model.name)
        return _listing(service)

    @router.post("/rollback")
    def roll_back(rollback: Rollback | None = None) -> ModelList:
        """Undo the last promotion of the default model, or of one camera's."""
        camera = rollback.camera if rollback else None
        stored.roll_back(camera)
        return _listing(service)

    return router


def _listing(service: Service) -> ModelList:
    stored = service.stored_models
    described = [_describe(service, counter) for counter in service.counters.snapshot().values()]
    listing = ModelList(models=described, default=service.default)
    if stored:
        promotion = stored.rollback_target()
        listing.previous = promotion["previous"] if promotion else None
        cameras = service.live.cameras if service.live else {}
        for name, camera in cameras.items():
            can_roll_back = bool(stored.rollback_target(name))
            listing.cameras[name] = CameraModel(model=camera.choices.model, can_roll_back=can_roll_back)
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
        origin=origin,
    )
