"""Accepting evaluations, and answering for them."""

from collections.abc import Mapping
from pathlib import Path
from typing import BinaryIO, cast

from heatcount.inference.counter import Counter
from heatcount.serve.jobs.archives import unpack
from heatcount.serve.jobs.evaluation_kind import EvaluationKind
from heatcount.serve.jobs.job_queue import JobQueue
from heatcount.serve.jobs.records import Job, JobRequest
from heatcount.serve.jobs.registry import JOB_KINDS
from heatcount.serve.jobs.sources import check_samples, in_users_terms
from heatcount.serve.jobs.store import EVALUATION
from heatcount.serve.jobs.uploads import data_folder
from heatcount.serve.settings import EvaluationSettings


class Evaluations:
    """The evaluations of one `queue`, which it opens and closes."""

    def __init__(self, settings: EvaluationSettings, counters: Mapping[str, Counter]) -> None:
        self.settings = settings
        self.queue = JobQueue(settings, counters, JOB_KINDS)
        self.store = self.queue.state.store
        self._kind = cast(EvaluationKind, self.queue.kinds[EVALUATION])

    def start(self) -> None:
        """Begin the queue's work."""
        self.queue.start()

    def close(self) -> None:
        """A running job stops after its current image, and the next server goes on from there."""
        self.queue.close()

    def submit(self, request: JobRequest, archive: BinaryIO | None = None) -> Job:
        """The data set is `archive`, or else the request's `upload` or `folder`."""
        if archive:
            with self.queue.new_upload() as folder:
                with in_users_terms(request, folder, "dataset"):
                    unpack(archive, folder, self.settings.max_unpacked_mb)
                return self._accept(request.model_copy(update={"upload": folder.name}), folder, "dataset")
        self.queue.refuse_if_full()
        if request.upload:
            folder = self.queue.upload_folder(request.upload)
            name = self.queue.database.newest(1, upload=request.upload)[0].request["name"]
            return self._accept(request.model_copy(update={"name": name}), folder, "upload")
        return self._accept(request.model_copy(update={"name": request.folder}), self.folder_of(request), "folder")

    def get(self, job_id: str) -> Job:
        """Refused with 404 if there is none."""
        return self.store.describe(self.queue.get(job_id, EVALUATION))

    def cancel(self, job_id: str) -> Job:
        """Stop it, and keep its rows."""
        return self.store.describe(self.queue.cancel(job_id, EVALUATION))

    def delete(self, job_id: str) -> None:
        """Stop and forget it."""
        self.queue.delete(job_id, EVALUATION)

    def folder_of(self, request: JobRequest) -> Path:
        """Where its data set is."""
        return self._kind.folder_of(request)

    def _accept(self, request: JobRequest, path: Path, field: str) -> Job:
        roots = [path] if request.upload else self.queue.roots
        with in_users_terms(request, path, field):
            split, total = check_samples(request, data_folder(path), roots)
        values = request.model_dump() | {"split": split}
        upload = path if request.upload else None
        job = self.queue.submit(EVALUATION, values, total, upload)
        return self.store.describe(job)
