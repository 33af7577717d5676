"""/v1/jobs: the jobs of every kind, in one list."""

from datetime import datetime
from typing import Annotated, Any, Self

from anyio import to_thread
from fastapi import APIRouter, Depends, Query, Request
from pydantic import BaseModel, Field

from heatcount.serve.guards import refuse_other_sites, require_owner
from heatcount.serve.jobs.database import JobStatus, StoredJob
from heatcount.serve.jobs.job_queue import JobQueue
from heatcount.serve.jobs.records import Progress
from heatcount.serve.problems import documented
from heatcount.serve.routes.forms import JobId


class JobSummary(BaseModel):
    """What every kind of job has."""

    id: str
    kind: str = Field(examples=["evaluation"])
    name: str = Field(description="Of its upload or folder.")
    model: str | None
    set: str | None = Field(description="The id of the set of frames that it fills or learns from.")
    status: JobStatus
    created: datetime
    finished: datetime | None
    progress: Progress
    activity: str = Field(description="What it is doing, in words.")
    seconds_left: float | None
    result: dict[str, Any] | None
    error: str | None

    @classmethod
    def of(cls, job: StoredJob) -> Self:
        """Of a stored job."""
        described = {
            "name": job.request.get("name", ""),
            "model": job.request.get("model"),
            "set": job.request.get("set"),
        }
        return cls.model_validate(vars(job) | described | {"progress": Progress(done=job.done, total=job.total)})


class JobSummaries(BaseModel):
    """Newest first."""

    jobs: list[JobSummary]


def job_routes(queue: JobQueue) -> APIRouter:
    """Each kind also has routes of its own, or a page, that submit it."""
    router = APIRouter(prefix="/v1/jobs", tags=["Jobs"], responses=documented(401, 403, 404, 422))

    async def may_change(request: Request, job_id: JobId) -> None:
        job = await to_thread.run_sync(queue.get, job_id)
        if queue.kinds[job.kind].changes_models:
            await require_owner(request)

    changes = [Depends(refuse_other_sites), Depends(may_change)]

    @router.get("")
    def list_all_jobs(
        limit: Annotated[int, Query(ge=1, le=1000)] = 100, offset: Annotated[int, Query(ge=0, le=10**9)] = 0
    ) -> JobSummaries:
        """Evaluations, batches, collections and adaptations, newest first."""
        return JobSummaries(jobs=[JobSummary.of(job) for job in queue.database.newest(limit, offset)])

    @router.get("/{id}")
    def read_job(job_id: JobId) -> JobSummary:
        return JobSummary.of(queue.get(job_id))

    @router.post("/{id}/cancel", responses=documented(409), dependencies=changes)
    def cancel_job(job_id: JobId) -> JobSummary:
        """Stop it, and keep what it has done."""
        return JobSummary.of(queue.cancel(job_id))

    @router.delete("/{id}", status_code=204, dependencies=changes)
    def delete_job(job_id: JobId) -> None:
        """Stop and forget it. An upload goes with its last job."""
        queue.delete(job_id)

    return router
