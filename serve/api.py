"""The HTTP routes, around one `Counter` for each model."""

from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from importlib.resources import files
from typing import Annotated, Any

import numpy as np
from anyio import CapacityLimiter, to_thread
from fastapi import FastAPI, File, Query, Request, UploadFile
from fastapi.responses import HTMLResponse

import heatcount
from heatcount.counter import Counter
from heatcount.serve.guards import LimitBody, RequireApiKey
from heatcount.serve.problems import answer_errors_with_problems, documented, problem
from heatcount.serve.schemas import CountResponse, ModelDescription, ModelList, Status

MAX_BODY_MB = 200
# One request decodes while another is in the network, which uses every core; more would only add memory.
_CONCURRENT_COUNTS = 2


def create_app(counters: Mapping[str, Counter], api_key: str | None = None, max_body_mb: int = MAX_BODY_MB) -> FastAPI:
    """The first of `counters` answers requests that name no model."""
    default, slots = next(iter(counters)), CapacityLimiter(_CONCURRENT_COUNTS)

    @asynccontextmanager
    async def warm_up(_: FastAPI) -> AsyncIterator[None]:
        for counter in counters.values():
            counter.count(thermal=np.zeros((64, 64), np.uint8))
        yield

    # FastAPI's own pages load their scripts from another host.
    app = FastAPI(title="heatcount", version=heatcount.__version__, lifespan=warm_up, docs_url=None, redoc_url=None)
    answer_errors_with_problems(app)
    app.add_middleware(LimitBody, megabytes=max_body_mb)
    if api_key:
        app.add_middleware(RequireApiKey, key=api_key)

    @app.post("/v1/count", response_model=CountResponse, responses=documented(400, 401, 404, 413, 422))
    async def count(
        request: Request,
        rgb: Annotated[UploadFile | None, File(description="The visible image.")] = None,
        thermal: Annotated[UploadFile | None, File(description="The thermal image of the same view.")] = None,
        model: Annotated[str, Query(description="A name from /v1/models.")] = default,
    ) -> Any:
        """Count the people in a pair, or in either image alone."""
        fields = [name for name, _ in (await request.form()).multi_items()]
        for name in fields:
            # A misspelt `thermal` would otherwise be counted from one image without a word.
            if name not in ("rgb", "thermal") or fields.count(name) > 1:
                return problem(422, f"Unexpected part '{name}'. Send one file as rgb, one as thermal, or both.", name)
        if model not in counters:
            return problem(404, f"There is no model '{model}'. Choose from: {', '.join(counters)}.", "model")

        def run() -> dict[str, Any]:
            return counters[model].count(_content(rgb), _content(thermal)).as_json() | {"model": model}

        return await to_thread.run_sync(run, limiter=slots)

    @app.get("/v1/models", responses=documented(401))
    async def models() -> ModelList:
        return ModelList(models=[_describe(name, counter) for name, counter in counters.items()], default=default)

    @app.get("/healthz")
    async def healthz() -> Status:
        return Status()

    @app.get("/readyz")
    async def readyz() -> Status:
        """Requests are taken only once every model has run, so any answer means ready."""
        return Status()

    page = files(__package__).joinpath("index.html").read_text(encoding="utf-8")
    app.add_api_route("/", lambda: HTMLResponse(page), include_in_schema=False)
    return app


def _content(upload: UploadFile | None) -> bytes | None:
    # A browser sends a nameless, empty part for a file input that was left alone.
    return upload.file.read() if upload and (upload.filename or upload.size) else None


def _describe(name: str, counter: Counter) -> ModelDescription:
    return ModelDescription(
        name=name,
        architecture=counter.metadata.architecture,
        precision=counter.metadata.precision,
        runtime=counter.runtime.description,
        max_side=counter.metadata.preprocessing.max_side,
    )
