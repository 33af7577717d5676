"""The folder in which jobs outlive the server.

jobs.sqlite
uploads/<id>/        an unpacked zip, for as long as a job refers to it
servers/<id>/        a running server's scratch space; the system frees its `lock` however the process ends
"""

import secrets
import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

from filelock import FileLock, Timeout

from heatcount.serve.jobs.store import JobStore


class StateFolder:
    def __init__(self, path: Path) -> None:
        self.path = path.expanduser().resolve()
        self.path.mkdir(mode=0o700, parents=True, exist_ok=True)
        self.uploads, self._own = self.path / "uploads", self.path / "servers" / secrets.token_hex(8)
        self.uploads.mkdir(mode=0o700, exist_ok=True)
        with FileLock(self.path / "start.lock"):
            self.store = JobStore(self.path / "jobs.sqlite", owner=self._own.name)
            self._own.mkdir(mode=0o700, parents=True)
            self._alive = FileLock(self._own / "lock", thread_local=False)
            self._alive.acquire()

    def adopt_jobs(self) -> dict[str, int]:
        """Clear up after servers that have gone, and take their jobs."""
        with FileLock(self.path / "start.lock"):
            living = set()
            for server in self._own.parent.glob("*/"):
                if server == self._own or _is_held(server / "lock"):
                    living.add(server.name)
                else:
                    shutil.rmtree(server)
            return self.store.adopt(living)

    def scratch(self) -> TemporaryDirectory[str]:
        return TemporaryDirectory(dir=self._own)

    def remove_unused_uploads(self) -> None:
        # Uploads arrive in a transaction too, so one is never seen without its first job.
        with self.scratch() as doomed, self.store.transaction():
            for name in {upload.name for upload in self.uploads.iterdir()} - self.store.uploads():
                (self.uploads / name).rename(Path(doomed, name))

    def close(self) -> None:
        self.store.close()
        with FileLock(self.path / "start.lock"):
            self._alive.release()
            shutil.rmtree(self._own)


def _is_held(path: Path) -> bool:
    try:
        with FileLock(path, blocking=False):
            return False
    except Timeout:
        return True
