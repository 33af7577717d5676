"""The folder in which jobs outlive the server.

jobs.sqlite
uploads/<id>/        an unpacked zip, for as long as a job refers to it
work/<id>/           a job's own files
servers/<id>/        a running server's scratch space; the system frees its `lock` however the process ends
"""

import secrets
import shutil
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

from filelock import FileLock, Timeout

from heatcount.serve.jobs.database import JobDatabase, StoredJob
from heatcount.serve.jobs.store import JobStore


class StateFolder:
    """One server's hold on the folder."""

    def __init__(self, path: Path) -> None:
        self.path = path.expanduser().resolve()
        self.uploads = self.path / "uploads"
        self.work = self.path / "work"
        self._own = self.path / "servers" / secrets.token_hex(8)
        for folder in (self.path, self.uploads, self.work):
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        with self._starting():
            self.database = JobDatabase(self.path / "jobs.sqlite", owner=self._own.name)
            self._own.mkdir(mode=0o700, parents=True)
            self._alive = FileLock(self._own / "lock", thread_local=False)
            self._alive.acquire()
        self.store = JobStore(self.database)

    def is_alive(self, server: str) -> bool:
        """Whether the server of that id is running."""
        lock = self._own.with_name(server) / "lock"
        return server == self._own.name or (lock.exists() and _is_held(lock))

    def adopt_jobs(self, can_run: Callable[[StoredJob], bool] = lambda job: True) -> dict[str, int]:
        """Clear up after servers that have gone, and take their jobs. Returns how often each has crashed one."""
        with self._starting():
            living = set()
            for server in self._own.parent.glob("*/"):
                if self.is_alive(server.name):
                    living.add(server.name)
                else:
                    shutil.rmtree(server)
            return self.database.adopt(living, can_run)

    def scratch(self) -> TemporaryDirectory[str]:
        """On the same disk, so that what is made there can be moved in."""
        return TemporaryDirectory(dir=self._own)

    def remove_unused_uploads(self) -> None:
        """And the files of jobs that have gone. It needs no free space, for it is what makes some."""
        # Uploads arrive in a transaction too, so one is never seen without its first job.
        with self.database.transaction():
            used = self.database.uploads() | self.database.ids()
            unused = [path for path in (*self.uploads.iterdir(), *self.work.iterdir()) if path.name not in used]
        # No job can come to refer to one of these.
        for path in unused:
            shutil.rmtree(path, ignore_errors=True)

    def close(self) -> None:
        """Another server may then take its jobs."""
        self.database.close()
        with self._starting():
            self._alive.release()
            shutil.rmtree(self._own)

    def _starting(self) -> FileLock:
        return FileLock(self.path / "start.lock")


def _is_held(path: Path) -> bool:
    try:
        with FileLock(path, blocking=False):
            return False
    except Timeout:
        return True
