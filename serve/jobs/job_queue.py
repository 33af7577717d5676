"""Accepting jobs, working through them, and recovering them. It knows nothing of what a job does."""

import secrets
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from threading import Event, Thread
from typing import TYPE_CHECKING, Any

from heatcount.errors import HeatcountError
from heatcount.inference.counter import Counter
from heatcount.serve.jobs.database import StoredJob
from heatcount.serve.jobs.kind import JobInterruptedError, JobKind, RunningJob
from heatcount.serve.jobs.state_folder import StateFolder
from heatcount.serve.logs import log
from heatcount.serve.problems import RefusedError, is_disk_full
from heatcount.serve.settings import EvaluationSettings

if TYPE_CHECKING:
    from heatcount.serve.service import Service

_MOST_CRASHES = 3
_DAY_SECONDS = 86_400
_SWEEP_SECONDS = 2


class JobQueue:
    """Jobs run once `start` is called."""

    def __init__(
        self, settings: EvaluationSettings, counters: Mapping[str, Counter], kinds: Iterable[type[JobKind]]
    ) -> None:
        self.settings = settings
        self.roots = [root.expanduser().resolve() for root in settings.data_roots]
        for root in self.roots:
            if not root.is_dir():
                raise HeatcountError(f"The data root {root} is not a folder. Change --data-root.")
        self.state = StateFolder(settings.state_dir)
        self.database = self.state.database
        self.service: Service | None = None
        """The server, for the kinds that need more of it than its models."""
        self.kinds = {kind.name: kind(self, counters) for kind in kinds}
        self._stopping = Event()
        self._wake = {name: Event() for name in self.kinds}
        self._threads = [Thread(target=self._work, args=[name], name=name, daemon=True) for name in self.kinds]
        self._threads.append(Thread(target=self._sweep, name="sweep", daemon=True))

    def start(self) -> None:
        """Take over what stopped servers left, and begin."""
        with _surviving_failure():
            self._recover(lambda job: job.kind in self.kinds)
        for thread in self._threads:
            thread.start()

    def close(self) -> None:
        """A running job stops after its current piece of work, and the next server goes on from there."""
        self._stopping.set()
        self._wake_all()
        for thread in self._threads:
            if thread.is_alive():
                thread.join()
        self.state.close()

    @contextmanager
    def new_upload(self) -> Iterator[Path]:
        """An empty folder to fill and give to `submit`. It is removed if that does not happen."""
        self.refuse_if_full()
        with self.state.scratch() as scratch:
            folder = Path(scratch, secrets.token_hex(8))
            folder.mkdir()
            yield folder

    def submit(self, kind: str, request: dict[str, Any], total: int, upload: Path | None = None) -> StoredJob:
        """`upload` is from `new_upload` or `upload_folder`. Its name is the upload's id."""
        with self.database.transaction():
            self.refuse_if_full()
            if upload and upload.parent == self.state.uploads:
                self.upload_folder(upload.name)
            elif upload:
                upload.rename(self.state.uploads / upload.name)
            upload_id = upload.name if upload else None
            job_id = self.database.add(kind, request, total, upload_id)
            job = self.get(job_id)
        log.info(f"{kind} accepted", extra={"job": job.id, "model": request.get("model"), "samples": total})
        self._wake[kind].set()
        return job

    def upload_folder(self, upload: str) -> Path:
        """Of an upload that a job still refers to."""
        if not self.database.newest(1, upload=upload):
            raise RefusedError(404, f"There is no upload '{upload}'. It goes with its last job.", "upload")
        return self.state.uploads / upload

    def get(self, job_id: str, kind: str | None = None) -> StoredJob:
        """Refused with 404 if there is no such job of that kind."""
        job = self.database.get(job_id)
        if job and job.status == "running" and not self.state.is_alive(job.owner):
            with _surviving_failure():
                self._recover(self._can_run)
            job = self.database.get(job_id)
        if job is None or kind not in (None, job.kind):
            detail = f"There is no {kind or 'job'} '{job_id}'. It may have been deleted, or expired."
            raise RefusedError(404, detail, "id")
        return job

    def cancel(self, job_id: str, kind: str | None = None) -> StoredJob:
        """Stop it, and keep its items."""
        self.database.finish(self.get(job_id, kind).id, "cancelled")
        job = self.get(job_id)
        if job.status != "cancelled":
            raise RefusedError(409, f"The {job.kind} has already ended: its status is '{job.status}'.", "id")
        return job

    def delete(self, job_id: str, kind: str | None = None) -> None:
        """Stop and forget it. An upload goes with its last job."""
        self.database.delete(self.get(job_id, kind).id)
        self.state.remove_unused_uploads()

    def refuse_if_full(self) -> None:
        """With 503, before anything is unpacked."""
        totals = self.database.totals()
        if totals["queued"] + totals["running"] >= self.settings.max_jobs:
            detail = f"{self.settings.max_jobs} jobs are unfinished, which is the limit. Try again later."
            raise RefusedError(503, detail, retry_seconds=30)

    def _wake_all(self) -> None:
        for event in self._wake.values():
            event.set()

    def _can_run(self, job: StoredJob) -> bool:
        return job.kind in self.kinds and self.kinds[job.kind].can_run(job)

    def _recover(self, can_run: Callable[[StoredJob], bool]) -> None:
        for job_id, crashes in self.state.adopt_jobs(can_run).items():
            if crashes >= _MOST_CRASHES:
                self.database.finish(job_id, "failed", error=f"The server died {crashes} times at the same image.")
        self._wake_all()

    def _sweep(self) -> None:
        while not self._stopping.wait(_SWEEP_SECONDS):
            with _surviving_failure():
                self.database.expire(self.settings.keep_days * _DAY_SECONDS)
                self.state.remove_unused_uploads()
                self._recover(self._can_run)

    def _work(self, kind: str) -> None:
        while not self._stopping.is_set():
            self._wake[kind].clear()
            with _surviving_failure():
                if job := self.database.start_next(kind):
                    self._take_turn(job)
                    continue
            self._wake[kind].wait(_SWEEP_SECONDS)

    def _take_turn(self, job: StoredJob) -> None:
        kind = self.kinds[job.kind]
        started = time.monotonic()

        def should_stop() -> bool:
            is_late = kind.turn_seconds is not None and time.monotonic() - started > kind.turn_seconds
            return self._stopping.is_set() or (is_late and len(self.database.waiting(job.kind)) > 1)

        try:
            result = kind.run(RunningJob(job, self.database, self.state.work / job.id, should_stop))
            self.database.finish(job.id, "done", result)
        except JobInterruptedError:
            self.database.requeue(job.id, last=not self._stopping.is_set())
        except Exception as error:
            if is_disk_full(error):
                # The job is sound, and goes on once there is room.
                raise
            self.database.finish(job.id, "failed", error=_failure(job, error))
        ended = self.database.get(job.id)
        status = ended.status if ended else "deleted"
        log.info(f"{job.kind} stopped", extra={"job": job.id, "status": status})


def _failure(job: StoredJob, error: Exception) -> str:
    if isinstance(error, HeatcountError):
        return str(error)
    log.exception(f"{job.kind} failed", extra={"job": job.id})
    return f"The server failed. Its log has the cause, under job {job.id}."


@contextmanager
def _surviving_failure() -> Iterator[None]:
    """A full disk, say, must not end the queue's threads for good."""
    try:
        yield
    except Exception as error:
        log.error("the state folder failed", extra={"error": str(error)}, exc_info=not is_disk_full(error))
