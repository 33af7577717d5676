"""The ASGI application: routes and guards around one `Service`."""

from collections.abc import AsyncIterator, Iterable, Mapping
from contextlib import asynccontextmanager
from importlib.resources import files

from anyio import to_thread
from fastapi import Depends, FastAPI
from fastapi.responses import HTMLResponse
from fastapi.security import HTTPBearer
from fastapi_offline import FastAPIOffline
from starlette.formparsers import MultiPartParser

import heatcount
from heatcount.inference.counter import Counter
from heatcount.serve.guards import LimitBody, RequireApiKey
from heatcount.serve.logs import ObserveRequests
from heatcount.serve.problems import answer_errors_with_problems
from heatcount.serve.routes import evaluations
from heatcount.serve.routes.adaptations import ADAPTATIONS_PATH, adaptation_routes
from heatcount.serve.routes.cameras import camera_routes
from heatcount.serve.routes.counting import counting_routes
from heatcount.serve.routes.health import health_routes
from heatcount.serve.routes.inference import inference_routes
from heatcount.serve.routes.jobs import job_routes
from heatcount.serve.routes.models import model_routes
from heatcount.serve.routes.sets import COLLECTIONS_PATH, collection_routes, set_routes
from heatcount.serve.service import Service
from heatcount.serve.settings import MAX_BODY_MB
from heatcount.serve.teaching.stored_models import MOST_MODEL_MB

__all__ = ["MAX_BODY_MB", "add_plain_form", "build_api", "create_app"]

# Larger files wait on disk. An ordinary image does not, so that counting goes on when the disk is full.
MultiPartParser.spool_max_size = 8 * 2**20


def create_app(counters: Mapping[str, Counter], api_key: str | None = None, max_body_mb: int = MAX_BODY_MB) -> FastAPI:
    """Counting alone, with a plain form at `/`. It stores nothing, and starts only once it is ready."""
    app = build_api(Service(counters), api_key, max_body_mb, start_ready=True)
    add_plain_form(app)
    return app


def add_plain_form(app: FastAPI) -> None:
    """Serve an upload form at `/`, for a server without the demo."""
    page = files(__package__).joinpath("index.html").read_text(encoding="utf-8")
    app.add_api_route("/", lambda: HTMLResponse(page), include_in_schema=False)


def build_api(
    service: Service,
    api_key: str | None = None,
    max_body_mb: int = MAX_BODY_MB,
    upload_paths: Iterable[str] = (),
    start_ready: bool = False,
) -> FastAPI:
    """`upload_paths` are further routes, of something to be mounted, that take bodies as large as a data set."""

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        service.start()
        try:
            if start_ready:
                await to_thread.run_sync(service.wait_until_ready)
            yield
        finally:
            await to_thread.run_sync(service.close)

    # FastAPI's own /docs loads its scripts from another host.
    app = FastAPIOffline(
        title="heatcount",
        summary="Count people in aligned RGB + thermal images.",
        version=heatcount.__version__,
        lifespan=lifespan,
        redoc_url=None,
    )
    answer_errors_with_problems(app)
    # This only describes the key; the middleware checks it.
    described = [Depends(HTTPBearer(auto_error=False))] if api_key else []
    app.include_router(counting_routes(service), dependencies=described)
    app.include_router(model_routes(service), dependencies=described)
    app.include_router(camera_routes(service), dependencies=described)
    larger = {}
    if service.evaluations:
        app.include_router(evaluations.evaluation_routes(service, service.evaluations), dependencies=described)
        app.include_router(job_routes(service.evaluations.queue), dependencies=described)
        uploads = [evaluations.PATH, ADAPTATIONS_PATH, COLLECTIONS_PATH, *upload_paths]
        larger = dict.fromkeys(uploads, service.evaluations.settings.max_upload_mb)
    if service.jobs and service.sets and service.stored_models:
        app.include_router(set_routes(service.sets), dependencies=described)
        app.include_router(collection_routes(service, service.sets, service.jobs), dependencies=described)
        adapting = adaptation_routes(service, service.jobs, service.sets, service.stored_models)
        app.include_router(adapting, dependencies=described)
        larger["/v1/models"] = MOST_MODEL_MB + 1
    app.include_router(inference_routes(service, max_body_mb), dependencies=described)
    app.include_router(health_routes(service))
    app.add_middleware(LimitBody, megabytes=max_body_mb, megabytes_by_path=larger)
    if api_key:
        app.add_middleware(RequireApiKey, key=api_key)
    app.add_middleware(ObserveRequests, metrics=service.metrics)
    return app
