"""Accepting evaluation jobs, and working through them one at a time."""

import hashlib
import secrets
from collections.abc import Mapping
from pathlib import Path
from threading import Event, Thread
from typing import BinaryIO

from heatcount.counter import Counter
from heatcount.data import Sample
from heatcount.errors import HeatcountError
from heatcount.evaluation import Evaluation, describe_evaluation, score_sample
from heatcount.files import file_stamp
from heatcount.metrics import ImageScore
from heatcount.serve.jobs.archives import unpack
from heatcount.serve.jobs.records import Job, JobRequest, Scores
from heatcount.serve.jobs.sources import allowed_folder, check_samples, in_users_terms, open_split
from heatcount.serve.jobs.state_folder import StateFolder
from heatcount.serve.logs import log
from heatcount.serve.problems import RefusedError
from heatcount.serve.settings import EvaluationSettings

_MOST_CRASHES = 3
_DAY_SECONDS, _SWEEP_SECONDS = 86_400, 60


class Evaluations:
    def __init__(self, settings: EvaluationSettings, counters: Mapping[str, Counter]) -> None:
        self.settings, self._counters = settings, counters
        self._roots = [root.expanduser().resolve() for root in settings.data_roots]
        for root in self._roots:
            if not root.is_dir():
                raise HeatcountError(f"The data root {root} is not a folder. Change --data-root.")
        self._state = StateFolder(settings.state_dir)
        self.store = self._state.store
        self._wake, self._stopping = Event(), Event()
        self._worker = Thread(target=self._work, name="evaluate", daemon=True)

    def start(self) -> None:
        for job_id, crashes in self._state.adopt_jobs().items():
            if crashes >= _MOST_CRASHES:
                self.store.finish(job_id, "failed", error=f"The server died {crashes} times at the same image.")
        self._worker.start()

    def close(self) -> None:
        """A running job stops after its current image, and the next server goes on from there."""
        self._stopping.set()
        self._wake.set()
        if self._worker.is_alive():
            self._worker.join()
        self._state.close()

    def submit(self, request: JobRequest, archive: BinaryIO | None = None) -> Job:
        """The data set is `archive`, or else the request's `upload` or `folder`."""
        self._refuse_if_full()
        with self._state.scratch() as scratch:
            if archive:
                field, path = "dataset", Path(scratch, "upload")
                request = request.model_copy(update={"upload": secrets.token_hex(8)})
                path.mkdir()
            else:
                name = self._job_of(request.upload).name if request.upload else request.folder
                request = request.model_copy(update={"name": name})
                field, path = "upload" if request.upload else "folder", self.folder_of(request)
            with in_users_terms(request, path, field):
                if archive:
                    unpack(archive, path, self.settings.max_unpacked_mb)
                split, total = check_samples(request, path, [path] if request.upload else self._roots)
            with self.store.transaction():
                self._refuse_if_full()
                if archive:
                    path.rename(self.folder_of(request))
                elif request.upload:
                    self._job_of(request.upload)
                job = self.get(self.store.add(request.model_copy(update={"split": split}), total))
        log.info("evaluation accepted", extra={"job": job.id, "model": job.model, "samples": total})
        self._wake.set()
        return job

    def get(self, job_id: str) -> Job:
        job = self.store.get(job_id)
        if job is None:
            raise RefusedError(404, f"There is no evaluation '{job_id}'. It may have been deleted, or expired.", "id")
        return job

    def cancel(self, job_id: str) -> Job:
        self.store.finish(job_id, "cancelled")
        job = self.get(job_id)
        if job.status != "cancelled":
            raise RefusedError(409, f"The evaluation has already ended: its status is '{job.status}'.", "id")
        return job

    def delete(self, job_id: str) -> None:
        self.store.delete(self.get(job_id).id)
        self._state.remove_unused_uploads()

    def folder_of(self, request: JobRequest) -> Path:
        if request.upload:
            return self._state.uploads / request.upload
        return allowed_folder(request.folder or "", self._roots)

    def _job_of(self, upload: str) -> Job:
        for job in self.store.newest(1, upload=upload):
            return job
        raise RefusedError(404, f"There is no upload '{upload}'. It goes with its last evaluation.", "upload")

    def _refuse_if_full(self) -> None:
        totals = self.store.totals()
        if totals["queued"] + totals["running"] >= self.settings.max_jobs:
            detail = f"{self.settings.max_jobs} evaluations are unfinished, which is the limit. Try again later."
            raise RefusedError(503, detail, retry_seconds=30)

    def _work(self) -> None:
        keep_seconds = self.settings.keep_days * _DAY_SECONDS
        while not self._stopping.is_set():
            try:
                self.store.expire(keep_seconds)
                self._state.remove_unused_uploads()
                if job := self.store.start_next():
                    self._run(job)
                    continue
            except Exception:
                # A full disk, say, must not end evaluation for good.
                log.exception("the job store failed")
            self._wake.wait(min(_SWEEP_SECONDS, max(1, keep_seconds)))
            self._wake.clear()

    def _run(self, job: Job) -> None:
        try:
            path = self.folder_of(job)
            with in_users_terms(job, path, "dataset"):
                scores = self._score(job, path)
            if scores:
                self.store.finish(job.id, "done", scores)
            else:
                self.store.requeue(job.id)
        except HeatcountError as error:
            self.store.finish(job.id, "failed", error=str(error))
        except Exception:
            log.exception("evaluation failed", extra={"job": job.id})
            self.store.finish(job.id, "failed", error=f"The server failed. Its log has the cause, under job {job.id}.")
        ended = self.store.get(job.id)
        log.info("evaluation stopped", extra={"job": job.id, "status": ended.status if ended else "deleted"})

    def _score(self, job: Job, path: Path) -> Scores | None:
        """None if it was interrupted."""
        if job.model not in self._counters:
            raise HeatcountError(f"The server was restarted without the model '{job.model}'.")
        if job.folder:
            check_samples(job, path, self._roots)
        counter, (dataset, split, samples) = self._counters[job.model], open_split(job, path)
        labeled = [sample for sample in samples if sample.labeled]
        scored = self.store.resume(job.id, _fingerprint(counter, labeled), len(labeled))
        for sample in (sample for sample in labeled if sample.id not in scored):
            if self._stopping.is_set():
                return None
            if not self.store.record(job.id, sample.id, score_sample(counter, sample, job.modality, job.protocol)):
                return None
        rows = self.store.rows(job.id)
        if not rows:
            return None
        ids, scores = [row.id for row in rows], [ImageScore(row.predicted, row.actual, tuple(row.game)) for row in rows]
        unlabeled = len(samples) - len(labeled)
        result = Evaluation(ids, scores, unlabeled, job.protocol, job.modality, counter.metadata.interval)
        return Scores(**describe_evaluation(result, counter, dataset, split))


def _fingerprint(counter: Counter, samples: list[Sample]) -> str:
    """Changes with the model or any file, so that a resumed job never mixes two evaluations."""
    model = (counter.runtime.description, counter.metadata, counter.file_stamp, counter.camera, counter.max_side)
    digest = hashlib.sha256(repr(model).encode())
    for sample in samples:
        for file in filter(None, (sample.rgb, sample.thermal, sample.label_path)):
            digest.update(repr((file.name, file_stamp(file))).encode())
    return digest.hexdigest()
