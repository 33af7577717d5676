"""The folder in which one server keeps what outlives it."""

from pathlib import Path

from filelock import FileLock, Timeout

from heatcount.errors import HeatcountError
from heatcount.files import atomic_path, read_text


class StateFolder:
    """Held until `close`, or until the process ends. Two servers would disagree about the models."""

    def __init__(self, path: Path) -> None:
        self.path = path.expanduser().resolve()
        self.path.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._lock = FileLock(self.path / "server.lock", thread_local=False)
        try:
            self._lock.acquire(blocking=False)
        except Timeout:
            raise HeatcountError(
                f"Another server uses {self.path}. Stop it, or give this one its own --state-dir."
            ) from None

    def close(self) -> None:
        """Another server may then use it."""
        self._lock.release()


def stored_secret(path: Path, new_secret: str) -> str:
    """The line in a file that only its owner may read. If there is no such file, it is made with `new_secret`."""
    if not path.exists():
        with atomic_path(path) as partial:
            partial.touch(mode=0o600)
            partial.write_text(f"{new_secret}\n")
    secret = read_text(path).strip()
    if not secret:
        raise HeatcountError(f"{path} is empty. Restore it from a backup, or delete it to have a new secret made.")
    return secret
