"""Turning the page's uploads into jobs: one stored copy of the same files, and one job for a double click."""

import json
import time
from collections.abc import Sequence
from pathlib import Path
from threading import Lock
from typing import Any

from heatcount.serve.jobs.database import StoredJob
from heatcount.serve.jobs.job_queue import JobQueue
from heatcount.serve.jobs.uploads import name_of_files, stage_files

_DOUBLE_CLICK_SECONDS = 5
_REMEMBERED_UPLOADS = 256


class Submitter:
    """Shared by the tabs."""

    def __init__(self, queue: JobQueue) -> None:
        self._queue = queue
        self._lock = Lock()
        self._uploads: dict[tuple[Path, ...], str] = {}
        """By the files' paths, which are named after their content."""

    def submit(self, kind: str, request: dict[str, Any], files: Sequence[Path]) -> StoredJob:
        """The request gets the upload's id, and a name from the files."""
        key = tuple(sorted(files))
        request = request | {"name": name_of_files([file.name for file in files])}
        with self._lock:
            upload = self._uploads.get(key)
            if upload and self._queue.database.newest(1, upload=upload):
                return self._on_upload(kind, request, upload)
            with self._queue.new_upload() as folder:
                stage_files(files, folder)
                job = self._queue.submit(kind, request | {"upload": folder.name}, 0, folder)
            self._uploads = dict([*self._uploads.items(), (key, folder.name)][-_REMEMBERED_UPLOADS:])
            return job

    def again(self, job: StoredJob, changes: dict[str, Any]) -> StoredJob:
        """The same job, with `changes` to its request."""
        with self._lock:
            if job.upload is None:
                return self._queue.submit(job.kind, job.request | changes, job.total)
            return self._on_upload(job.kind, job.request | changes, job.upload)

    def _on_upload(self, kind: str, request: dict[str, Any], upload: str) -> StoredJob:
        request = json.loads(json.dumps(request | {"upload": upload}))
        for job in self._queue.database.newest(_REMEMBERED_UPLOADS, kind=kind, upload=upload):
            is_recent = job.status == "done" and time.time() - job.created < _DOUBLE_CLICK_SECONDS
            if job.request == request and (job.finished is None or is_recent):
                return job
        return self._queue.submit(kind, request, 0, self._queue.upload_folder(upload))
