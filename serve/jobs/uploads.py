"""Uploads that a job unpacks itself, so that it exists, and can be cancelled, from the first moment."""

import shutil
from collections.abc import Callable, Sequence
from pathlib import Path, PureWindowsPath
from typing import BinaryIO

from filelock import FileLock

from heatcount.data.folders import entries
from heatcount.errors import HeatcountError
from heatcount.files import read_text, write_text
from heatcount.serve.jobs.archives import NOTES, unpack
from heatcount.sources.folders import all_files

# Hidden, so that nothing that reads the folder sees it.
_WAITING = ".zips"
_LONGEST_NAME = 200
_NAMED_FILES = 2


def stage_files(files: Sequence[Path], folder: Path) -> None:
    """Put loose files into the upload's `folder` under their own names, and set zips aside for `unpack_waiting`."""
    for file in files:
        place = _place_for(file.name, folder)
        try:
            place.hardlink_to(file)
        except OSError:
            # They are on different disks.
            shutil.copyfile(file, place)


def stage_streams(files: Sequence[tuple[str, BinaryIO]], folder: Path) -> list[str]:
    """As `stage_files`, for a form's files with the names that a client gave. Returns the names that were used."""
    names = []
    for given, stream in files:
        # Only the last part of a name is used, so it cannot lead out of the folder.
        name = PureWindowsPath(given).name.lstrip(". ")
        if not name or not name.isprintable() or len(name.encode()) > _LONGEST_NAME:
            raise HeatcountError(f"A file cannot be called {given[:80]!r}. Rename it.")
        with _place_for(name, folder).open("wb") as file:
            shutil.copyfileobj(stream, file)
        names.append(name)
    return names


def name_of_files(names: Sequence[str]) -> str:
    """What a job on these files is called."""
    first = ", ".join(names[:_NAMED_FILES])
    if len(names) <= _NAMED_FILES:
        return first
    return f"{first} and {len(names) - _NAMED_FILES} more"


def _place_for(name: str, folder: Path) -> Path:
    (folder / _WAITING).mkdir(exist_ok=True)
    is_zip = name.lower().endswith(".zip")
    parent = folder / _WAITING if is_zip else folder
    place = parent / name
    if place.exists():
        raise HeatcountError(f"Two files are called {name}. Zip their folders, and upload those.")
    return place


def unpack_waiting(folder: Path, max_unpacked_mb: int, check: Callable[[], None], report: Callable[..., None]) -> None:
    """Each zip becomes a folder named after it, or a note of why it cannot. A second call has nothing to do.

    `check` and `report` are a running job's.
    """
    waiting = folder / _WAITING
    if not waiting.is_dir():
        return
    # Jobs of different kinds may share an upload.
    with FileLock(waiting / ".lock"):
        archives = [path for path in entries(waiting) if path.is_file()]
        for archive in archives:
            report(0, 0, "Reading the zip")
            used_mb = sum((folder / path).stat().st_size for path in all_files(folder)) // 10**6
            _unpack_one(archive, folder, max_unpacked_mb - used_mb, check)
            report(0, 0)
    if not entries(folder):
        raise HeatcountError(" ".join(upload_notes(folder)))


def upload_notes(folder: Path) -> list[str]:
    """A sentence for each zip that was left out, or whose names may be wrong."""
    files = [*folder.glob(NOTES), *sorted(folder.glob(f"*/{NOTES}")), *sorted(folder.glob(f"{_WAITING}/{NOTES}/*"))]
    return [read_text(file) for file in files if file.is_file()]


def data_folder(folder: Path) -> Path:
    """Where an upload's files are: inside the only zip's folder, if it was just that."""
    inside = entries(folder) if (folder / _WAITING).is_dir() else []
    if len(inside) == 1 and inside[0].is_dir():
        return inside[0]
    return folder


def _unpack_one(archive: Path, folder: Path, room_mb: int, check: Callable[[], None]) -> None:
    unpacked = folder / archive.name
    if not unpacked.exists():
        partial = archive.with_name(".partial")
        shutil.rmtree(partial, ignore_errors=True)
        partial.mkdir()
        try:
            with archive.open("rb") as file:
                unpack(file, partial, room_mb, check)
            partial.rename(unpacked)
        except HeatcountError as error:
            shutil.rmtree(partial)
            write_text(archive.parent / NOTES / archive.name, f"{archive.name}: {error}")
    archive.unlink()
