"""The ASGI application: routes and guards around one `Service`."""

from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager
from importlib.resources import files

from anyio import to_thread
from fastapi import Depends, FastAPI
from fastapi.responses import HTMLResponse
from fastapi.security import HTTPBearer
from fastapi_offline import FastAPIOffline

import heatcount
from heatcount.serve.body_limits import LimitBody
from heatcount.serve.guards import RequireApiKey, RequireKnownHost
from heatcount.serve.logins import Logins
from heatcount.serve.logs import ObserveRequests
from heatcount.serve.models.store import MOST_MODEL_MB
from heatcount.serve.problems import answer_errors_with_problems
from heatcount.serve.proxies import BehindPrefix, add_docs_page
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
    host_names: Iterable[str] | None = None,
) -> FastAPI:
    """`upload_paths` are further routes, of something to be mounted, that take bodies as large as a data set.

    With `host_names` and without a key, it answers only to those names, to `localhost` and to addresses.
    """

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
        docs_url=None,
        redoc_url=None,
    )
    add_docs_page(app)
    answer_errors_with_problems(app)
    # This only describes the key; the middleware checks it.
    described = [Depends(HTTPBearer(auto_error=False))] if api_key else []
    app.include_router(counting_routes(service), dependencies=described)
    app.include_router(model_routes(service), dependencies=described)
    app.include_router(camera_routes(service), dependencies=described)
    larger = {}
    if service.jobs and service.evaluations and service.sets and service.stored_models:
        app.include_router(evaluations.evaluation_routes(service, service.evaluations), dependencies=described)
        app.include_router(job_routes(service.jobs), dependencies=described)
        uploads = [evaluations.PATH, ADAPTATIONS_PATH, COLLECTIONS_PATH, *upload_paths]
        larger = dict.fromkeys(uploads, service.jobs.settings.max_upload_mb)
        app.include_router(set_routes(service.sets), dependencies=described)
        app.include_router(collection_routes(service, service.sets, service.jobs), dependencies=described)
        adapting = adaptation_routes(service, service.jobs, service.sets, service.stored_models)
        app.include_router(adapting, dependencies=described)
        larger["/v1/models"] = MOST_MODEL_MB + 1
    app.include_router(inference_routes(service, max_body_mb), dependencies=described)
    app.include_router(health_routes(service))
    app.add_middleware(LimitBody, count_mb=max_body_mb, upload_mb_by_path=larger)
    if api_key:
        logins = Logins(api_key, service.state.path / "logins.json" if service.state else None)
        app.add_middleware(RequireApiKey, key=api_key, logins=logins)
    elif host_names is not None:
        app.add_middleware(RequireKnownHost, names=host_names)
    app.add_middleware(ObserveRequests, metrics=service.metrics)
    app.add_middleware(BehindPrefix)
    return app
