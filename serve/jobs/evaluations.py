"""Accepting evaluations, and answering for them."""

from pathlib import Path
from typing import Any, BinaryIO

from heatcount.serve.jobs.archives import unpack
from heatcount.serve.jobs.database import StoredJob
from heatcount.serve.jobs.evaluation_kind import EVALUATION
from heatcount.serve.jobs.job_queue import JobQueue
from heatcount.serve.jobs.records import ImageRow, Job, JobRequest, Progress
from heatcount.serve.jobs.sources import allowed_folder, check_samples, in_users_terms
from heatcount.serve.jobs.uploads import data_folder

_WORST = 10
_BY_ERROR = "abs(json_extract(data, '$.predicted') - json_extract(data, '$.actual')) DESC"


class Evaluations:
    """The evaluations in a `queue`, as the records that the routes give."""

    def __init__(self, queue: JobQueue) -> None:
        self.queue = queue

    def submit(self, request: JobRequest, archive: BinaryIO | None = None) -> Job:
        """The data set is `archive`, or else the request's `upload` or `folder`."""
        if archive:
            with self.queue.new_upload() as folder:
                with in_users_terms(request, folder, "dataset"):
                    unpack(archive, folder, self.queue.settings.max_unpacked_mb)
                return self._accept(request.model_copy(update={"upload": folder.name}), folder, "dataset")
        self.queue.refuse_if_full()
        if request.upload:
            folder = self.queue.upload_folder(request.upload)
            name = self.queue.database.newest(1, upload=request.upload)[0].request["name"]
            return self._accept(request.model_copy(update={"name": name}), folder, "upload")
        return self._accept(request.model_copy(update={"name": request.folder}), self.folder_of(request), "folder")

    def get(self, job_id: str) -> Job:
        """Refused with 404 if there is none."""
        return self.describe(self.queue.get(job_id, EVALUATION))

    def newest(self, limit: int, offset: int = 0, upload: str | None = None) -> list[Job]:
        """Newest first. With `upload`, only the evaluations of that upload."""
        return [self.describe(job) for job in self.queue.database.newest(limit, offset, EVALUATION, upload)]

    def rows(self, job_id: str) -> list[ImageRow]:
        """The images that are scored so far."""
        return _rows(self.queue.database.items(job_id))

    def describe(self, job: StoredJob) -> Job:
        """The evaluation that a stored job is."""
        worst = {}
        if job.status == "done":
            worst = self.queue.database.items(job.id, _BY_ERROR, _WORST)
        progress = Progress(done=job.done, total=job.total)
        return Job.model_validate(job.request | vars(job) | {"progress": progress, "worst": _rows(worst)})

    def folder_of(self, request: JobRequest) -> Path:
        """Where its data set is."""
        if request.upload:
            return data_folder(self.queue.uploads / request.upload)
        return allowed_folder(request.folder or "", self.queue.settings.data_roots)

    def _accept(self, request: JobRequest, path: Path, field: str) -> Job:
        roots = [path] if request.upload else self.queue.settings.data_roots
        with in_users_terms(request, path, field):
            split, total = check_samples(request, data_folder(path), roots)
        values = request.model_dump() | {"split": split}
        upload = path if request.upload else None
        job = self.queue.submit(EVALUATION, values, total, upload)
        return self.describe(job)


def _rows(items: dict[str, dict[str, Any]]) -> list[ImageRow]:
    return [ImageRow(id=sample_id, **score) for sample_id, score in items.items()]
