"""Accepting jobs, working through them, and recovering them. It knows nothing of what a job does.

jobs.sqlite
uploads/<id>/        an upload, for as long as a job refers to it
work/<id>/           a job's own files
scratch/             uploads that are not accepted yet
"""

import secrets
import shutil
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Event, Thread
from typing import Any

from heatcount.errors import HeatcountError
from heatcount.serve.expiry import DAY_SECONDS
from heatcount.serve.jobs.database import JobDatabase, StoredJob
from heatcount.serve.jobs.kind import JobInterruptedError, JobKind, RunningJob
from heatcount.serve.logs import log
from heatcount.serve.problems import RefusedError, is_disk_full
from heatcount.serve.settings import StateSettings

_MOST_CRASHES = 3
_SWEEP_SECONDS = 2


class JobQueue:
    """Jobs run once `start` is called."""

    def __init__(self, settings: StateSettings, kinds: Iterable[JobKind]) -> None:
        self.settings = settings
        self.uploads = settings.state_dir / "uploads"
        self.work = settings.state_dir / "work"
        self._scratch = settings.state_dir / "scratch"
        self.database = JobDatabase(settings.state_dir / "jobs.sqlite", describes=[self.uploads, self.work])
        for folder in (self.uploads, self.work, self._scratch):
            folder.mkdir(mode=0o700, exist_ok=True)
        for left_over in self._scratch.iterdir():
            shutil.rmtree(left_over, ignore_errors=True)
        self.kinds = {kind.name: kind for kind in kinds}
        self._stopping = Event()
        self._wake = {name: Event() for name in self.kinds}
        self._threads = [Thread(target=self._work, args=[name], name=name, daemon=True) for name in self.kinds]
        self._threads.append(Thread(target=self._sweep, name="sweep", daemon=True))

    def start(self) -> None:
        """Begin, with what the last server left unfinished."""
        with _surviving_failure():
            for job_id, crashes in self.database.recover().items():
                if crashes >= _MOST_CRASHES:
                    self.database.finish(job_id, "failed", error=f"The server died {crashes} times at the same image.")
        for thread in self._threads:
            thread.start()

    def close(self) -> None:
        """A running job stops after its current piece of work, and the next server goes on from there."""
        self._stopping.set()
        for event in self._wake.values():
            event.set()
        for thread in self._threads:
            if thread.is_alive():
                thread.join()
        self.database.close()

    @contextmanager
    def new_upload(self) -> Iterator[Path]:
        """An empty folder to fill and give to `submit`. It is removed if that does not happen."""
        self.refuse_if_full()
        # On the same disk, so that it can be moved in.
        with TemporaryDirectory(dir=self._scratch) as scratch:
            folder = Path(scratch, secrets.token_hex(8))
            folder.mkdir()
            yield folder

    def submit(self, kind: str, request: dict[str, Any], total: int, upload: Path | None = None) -> StoredJob:
        """`upload` is from `new_upload` or `upload_folder`. Its name is the upload's id."""
        with self.database.transaction():
            self.refuse_if_full()
            if upload and upload.parent == self.uploads:
                self.upload_folder(upload.name)
            elif upload:
                upload.rename(self.uploads / upload.name)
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
        return self.uploads / upload

    def get(self, job_id: str, kind: str | None = None) -> StoredJob:
        """Refused with 404 if there is no such job of that kind."""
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
        self._remove_unused_files()

    def refuse_if_full(self) -> None:
        """With 503, before anything is unpacked."""
        totals = self.database.totals()
        if totals["queued"] + totals["running"] >= self.settings.max_jobs:
            detail = f"{self.settings.max_jobs} jobs are unfinished, which is the limit. Try again later."
            raise RefusedError(503, detail, retry_seconds=30)

    def _remove_unused_files(self) -> None:
        """It needs no free space, for it is what makes some."""
        # Uploads arrive in a transaction too, so one is never seen without its first job.
        with self.database.transaction():
            used = self.database.uploads() | self.database.ids()
            unused = [path for path in (*self.uploads.iterdir(), *self.work.iterdir()) if path.name not in used]
        # No job can come to refer to one of these.
        for path in unused:
            shutil.rmtree(path, ignore_errors=True)

    def _sweep(self) -> None:
        while not self._stopping.wait(_SWEEP_SECONDS):
            with _surviving_failure():
                self.database.expire(self.settings.keep_days * DAY_SECONDS)
            with _surviving_failure():
                self._remove_unused_files()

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

        upload = self.uploads / str(job.upload)
        try:
            result = kind.run(RunningJob(job, self.database, self.work / job.id, upload, should_stop))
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
