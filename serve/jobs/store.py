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
    """A `JobDatabase` narrowed to evaluations."""

    def __init__(self, path: Path | JobDatabase, owner: str = "") -> None:
        if isinstance(path, JobDatabase):
            self._database = path
        else:
            self._database = JobDatabase(path, owner)

    def __getattr__(self, name: str) -> Any:
        """What is the same for every kind of job."""
        return getattr(self._database, name)

    def add(self, request: JobRequest, total: int) -> str:
        """Queue an evaluation of `total` images, and return its id."""
        return self._database.add(EVALUATION, request.model_dump(), total, request.upload)

    def get(self, job_id: str) -> Job | None:
        """None for an unknown id, or for a job of another kind."""
        job = self._database.get(job_id)
        if job and job.kind == EVALUATION:
            return self.describe(job)
        return None

    def newest(self, limit: int, offset: int = 0, upload: str | None = None) -> list[Job]:
        """Newest first. With `upload`, only the evaluations of that upload."""
        return [self.describe(job) for job in self._database.newest(limit, offset, EVALUATION, upload)]

    def totals(self) -> dict[str, int]:
        """How many evaluations have each status."""
        return self._database.totals(EVALUATION)

    def start_next(self) -> Job | None:
        """Mark the evaluation whose turn it is as running, and return it. None if there is none to start."""
        job = self._database.start_next(EVALUATION)
        return self.describe(job) if job else None

    def finish(self, job_id: str, status: JobStatus, result: Scores | None = None, error: str | None = None) -> None:
        """Store how the evaluation ended."""
        scores = result.model_dump() if result else None
        self._database.finish(job_id, status, scores, error)

    def record(self, job_id: str, sample_id: str, score: ImageScore) -> bool:
        """Store one image's score. False if the job has been cancelled or deleted."""
        return self._database.add_item(job_id, sample_id, asdict(score))

    def rows(self, job_id: str) -> list[ImageRow]:
        """The images that are scored so far."""
        return _rows(self._database.items(job_id))

    def describe(self, job: StoredJob) -> Job:
        """The evaluation that a stored job is."""
        worst = {}
        if job.status == "done":
            worst = self._database.items(job.id, _BY_ERROR, _WORST)
        progress = Progress(done=job.done, total=job.total)
        return Job.model_validate(job.request | vars(job) | {"progress": progress, "worst": _rows(worst)})


def _rows(items: dict[str, dict[str, Any]]) -> list[ImageRow]:
    return [ImageRow(id=sample_id, **score) for sample_id, score in items.items()]
