"""The demo's files: a private folder, from which uploads and results go after a while."""

import os
import re
import secrets
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp
from threading import Event, Thread

KEEP_MINUTES = 30
_SAVED_PREFIX = "saved-"


class Workspace:
    def __init__(self, path: Path) -> None:
        self.path = path

    def new_folder(self) -> Path:
        """Its name cannot be guessed."""
        return Path(mkdtemp(dir=self.path, prefix=f"{_SAVED_PREFIX}{secrets.token_hex(8)}"))

    def save(self, files: dict[str, bytes]) -> list[str]:
        folder = self.new_folder()
        for name, content in files.items():
            (folder / name).write_bytes(content)
        return [str(folder / name) for name in files]

    def find(self, folder: str, name: str) -> Path | None:
        """A file that `save` wrote, by the last two parts of its path. None once it has gone."""
        if not re.fullmatch(rf"{_SAVED_PREFIX}\w+/\w[\w.-]*", f"{folder}/{name}", re.ASCII) or len(folder + name) > 200:
            return None
        path = self.path / folder / name
        return path if path.is_file() else None

    def renew(self, folder: str) -> None:
        """Start the time of a file's folder again, by the folder's name. One that has gone stays so."""
        if re.fullmatch(r"[\w-]{1,100}", folder, re.ASCII):
            with suppress(FileNotFoundError):
                os.utime(self.path / folder)

    def remove_older(self, seconds: float, kept: set[Path]) -> None:
        for entry in set(self.path.iterdir()) - kept:
            with suppress(FileNotFoundError):
                if max(path.stat().st_mtime for path in (entry, *entry.glob("*"))) < time.time() - seconds:
                    shutil.rmtree(entry) if entry.is_dir() else entry.unlink()

    @contextmanager
    def swept(self) -> Iterator[None]:
        """What is there at the start, the examples, stays."""
        kept, stop = set(self.path.iterdir()), Event()

        def sweep() -> None:
            while not stop.wait(60):
                self.remove_older(60 * KEEP_MINUTES, kept)

        Thread(target=sweep, name="sweep", daemon=True).start()
        try:
            yield
        finally:
            stop.set()


@contextmanager
def temporary_workspace() -> Iterator[Workspace]:
    with TemporaryDirectory(prefix="heatcount-", ignore_cleanup_errors=True) as folder:
        yield Workspace(Path(folder).resolve())
