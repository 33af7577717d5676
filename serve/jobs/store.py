"""The evaluations in the job database, as the records that the routes give."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

from heatcount.scoring.metrics import ImageScore
from heatcount.serve.jobs.database import FORMAT_VERSION as FORMAT_VERSION
from heatcount.serve.jobs.database import JobDatabase, JobStatus, StoredJob
from heatcount.serve.jobs.records import ImageRow, Job, JobRequest, Progress, Scores

EVALUATION = "evaluation"

_WORST = 10
_BY_ERROR = "abs(json_extract(data, '$.predicted') - json_extract(data, '$.actual')) DESC"


class JobStore:
    """Its undocumented methods are the `JobDatabase`'s of the same name, for evaluations alone."""

    def __init__(self, path: Path | JobDatabase, owner: str = "") -> None:
        self._database = path if isinstance(path, JobDatabase) else JobDatabase(path, owner)

    def __getattr__(self, name: str) -> Any:
        """What is the same for every kind of job."""
        return getattr(self._database, name)

    def add(self, request: JobRequest, total: int) -> str:
        return self._database.add(EVALUATION, request.model_dump(), total, request.upload)

    def get(self, job_id: str) -> Job | None:
        job = self._database.get(job_id)
        return self.describe(job) if job and job.kind == EVALUATION else None

    def newest(self, limit: int, offset: int = 0, upload: str | None = None) -> list[Job]:
        return [self.describe(job) for job in self._database.newest(limit, offset, EVALUATION, upload)]

    def totals(self) -> dict[str, int]:
        return self._database.totals(EVALUATION)

    def start_next(self) -> Job | None:
        job = self._database.start_next(EVALUATION)
        return self.describe(job) if job else None

    def finish(self, job_id: str, status: JobStatus, result: Scores | None = None, error: str | None = None) -> None:
        self._database.finish(job_id, status, result.model_dump() if result else None, error)

    def record(self, job_id: str, sample_id: str, score: ImageScore) -> bool:
        """Store one image's score. False if the job has been cancelled or deleted."""
        return self._database.add_item(job_id, sample_id, asdict(score))

    def rows(self, job_id: str) -> list[ImageRow]:
        """The images that are scored so far."""
        return _rows(self._database.items(job_id))

    def describe(self, job: StoredJob) -> Job:
        """The evaluation that a stored job is."""
        worst = self._database.items(job.id, _BY_ERROR, _WORST) if job.status == "done" else {}
        progress = Progress(done=job.done, total=job.total)
        return Job.model_validate(job.request | vars(job) | {"progress": progress, "worst": _rows(worst)})


def _rows(items: dict[str, dict[str, Any]]) -> list[ImageRow]:
    return [ImageRow(id=sample_id, **score) for sample_id, score in items.items()]
