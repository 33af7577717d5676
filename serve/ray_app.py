"""The counting application as a Ray Serve deployment: `serve run heatcount.serve.ray_app:build replicas=2`."""

import os
from typing import Any

from fastapi import FastAPI
from pydantic import BaseModel, ConfigDict, NonNegativeFloat, PositiveInt, ValidationError, field_validator

from heatcount.errors import invalid_fields, needs_extra
from heatcount.imaging.camera_settings import CameraSettings
from heatcount.serve.api import build_api
from heatcount.serve.models.loading import load_models
from heatcount.serve.service import Service
from heatcount.serve.settings import MAX_BODY_MB, MAX_QUEUE


class Arguments(BaseModel):
    """The `name=value` arguments of `serve run`. `cpus`, `gpus` and `max_queue` are for each replica."""

    model_config = ConfigDict(extra="forbid")

    models: list[str] = []
    """As for `--model`. Every node needs the files at the same paths."""
    replicas: PositiveInt = 2
    cpus: PositiveInt = 1
    gpus: NonNegativeFloat = 0
    runtime: str = "auto"
    alignment: str | None = None
    thermal_range: str | None = None
    max_side: PositiveInt | None = None
    max_queue: PositiveInt = MAX_QUEUE
    max_body_mb: PositiveInt = MAX_BODY_MB

    @field_validator("models", mode="before")
    @classmethod
    def _split(cls, models: Any) -> Any:
        return models.split(",") if isinstance(models, str) else models


def build(arguments: dict[str, Any]) -> Any:
    """Evaluation and the demo are left out: they keep state on one machine."""
    with needs_extra("ray", "Ray Serve"):
        from ray import serve
    try:
        given = Arguments.model_validate(arguments)
    except ValidationError as error:
        raise invalid_fields("heatcount.serve.ray_app:build", error) from error
    # Read here as well, or a key that is set only where the deployment is made would guard nothing.
    api_key = os.environ.get("HEATCOUNT_API_KEY")

    def make_app() -> FastAPI:
        device = "cuda" if given.gpus else "cpu"
        counters = load_models(given.models, device, given.runtime, given.cpus)
        for_every_camera = CameraSettings.read(dict(given))
        counters = {name: counter.with_settings(for_every_camera) for name, counter in counters.items()}
        # Ray's own count of a replica's requests lags a little, so the replica's queue is the longer.
        service = Service(counters, 2 * given.max_queue)
        return build_api(service, api_key or os.environ.get("HEATCOUNT_API_KEY"), given.max_body_mb, start_ready=True)

    deployment = serve.deployment(
        name="heatcount",
        num_replicas=given.replicas,
        max_ongoing_requests=given.max_queue,
        max_queued_requests=given.max_queue,
        ray_actor_options={"num_cpus": given.cpus, "num_gpus": given.gpus},
    )
    return deployment(serve.ingress(make_app)()).bind()
