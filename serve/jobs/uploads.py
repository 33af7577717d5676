"""Uploads that a job unpacks itself, so that it exists, and can be cancelled, from the first moment."""

import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from filelock import FileLock

from heatcount.data.folders import entries
from heatcount.errors import HeatcountError
from heatcount.serve.jobs.archives import unpack
from heatcount.serve.problems import RefusedError
from heatcount.sources.folders import all_files

if TYPE_CHECKING:
    from heatcount.serve.jobs.kind import RunningJob

# Hidden, so that nothing that reads the folder sees it.
_WAITING = ".zips"


def stage_files(files: Sequence[Path], folder: Path) -> None:
    """Put loose files into the upload's `folder` under their own names, and set zips aside for `unpack_waiting`."""
    (folder / _WAITING).mkdir()
    for file in files:
        place = folder / _WAITING if file.suffix.lower() == ".zip" else folder
        if (place / file.name).exists():
            raise HeatcountError(f"Two files are called {file.name}. Zip their folders, and upload those.")
        try:
            (place / file.name).hardlink_to(file)
        except OSError:
            # They are on different disks.
            shutil.copyfile(file, place / file.name)


def unpack_waiting(folder: Path, max_unpacked_mb: int, running: "RunningJob") -> None:
    """Each zip becomes a folder named after it. A second call has nothing to do."""
    waiting = folder / _WAITING
    if not waiting.is_dir():
        return
    # Jobs of different kinds may share an upload.
    with FileLock(waiting / ".lock"):
        archives = [path for path in entries(waiting) if path.is_file()]
        for archive in archives:
            running.report(0, 0, "Reading the zip")
            used_mb = sum((folder / path).stat().st_size for path in all_files(folder)) // 10**6
            _unpack_one(archive, folder, max_unpacked_mb - used_mb, running)
            running.report(0, 0)


def data_folder(folder: Path) -> Path:
    """Where an upload's files are: inside the only zip's folder, if it was just that."""
    inside = entries(folder) if (folder / _WAITING).is_dir() else []
    return inside[0] if len(inside) == 1 and inside[0].is_dir() else folder


def _unpack_one(archive: Path, folder: Path, room_mb: int, running: "RunningJob") -> None:
    unpacked = folder / archive.name
    if not unpacked.exists():
        partial = archive.with_name(".partial")
        shutil.rmtree(partial, ignore_errors=True)
        partial.mkdir()
        try:
            with archive.open("rb") as file:
                unpack(file, partial, room_mb, running.check)
        except RefusedError:
            raise
        except HeatcountError as error:
            raise HeatcountError(f"{archive.name}: {error}") from error
        partial.rename(unpacked)
    archive.unlink()
