"""Liveness, readiness and metrics."""

from fastapi import APIRouter, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest

from heatcount.serve.jobs.evaluation_kind import EVALUATION
from heatcount.serve.problems import RefusedError, documented
from heatcount.serve.schemas import Status
from heatcount.serve.service import Service


def require_ready(service: Service) -> None:
    """Refuse with 503 until every model has warmed up."""
    if service.not_ready:
        raise RefusedError(503, service.not_ready, retry_seconds=1)


def health_routes(service: Service) -> APIRouter:
    """/healthz, /readyz and /metrics."""
    router = APIRouter(tags=["Operation"])

    @router.get("/healthz")
    async def healthz() -> Status:
        """The process answers."""
        return Status()

    @router.get("/readyz", responses=documented(503))
    async def readyz() -> Status:
        """Every model has run once."""
        require_ready(service)
        return Status()

    @router.get("/metrics", response_class=PlainTextResponse, responses=documented(401))
    def metrics() -> Response:
        """In Prometheus's text format."""
        if service.jobs:
            for status, jobs in service.jobs.database.totals(EVALUATION).items():
                service.metrics.jobs.labels(status).set(jobs)
        return Response(generate_latest(service.metrics.registry), media_type=CONTENT_TYPE_PLAIN_0_0_4)

    return router
