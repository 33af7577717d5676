"""Unpacking a stranger's zip. Its whole listing is judged before a byte is written."""

import io
import shutil
import stat
import string
import zipfile
import zlib
from collections.abc import Callable
from pathlib import Path, PurePosixPath, PureWindowsPath
from typing import BinaryIO, cast
from urllib.parse import quote

from heatcount.errors import HeatcountError
from heatcount.files import write_text
from heatcount.serve.problems import RefusedError, is_disk_full

MAX_FILES = 200_000
MAX_FOLDERS = 10_000
MAX_FILE_MB = 500
MAX_LABEL_MB = 50
NOTES = ".upload-notes"
"""The name of a file that says what an upload's owner should know of it."""

_MAX_DEPTH = 32
_MAX_LISTING_BYTES = 64 * 2**20
_LABEL_SUFFIXES = frozenset({".json", ".xml", ".mat", ".txt", ".csv"})
_ENCRYPTED = 1
_UTF8_NAME = 0x800
_UNKNOWN_NAMES = (
    "The zip does not say how its file names are encoded, so those with other letters than A to Z cannot be known. "
    "They are shown with codes, as in '{}'. To keep them, zip it with UTF-8 names."
)


class _SmallReads(io.RawIOBase):
    """`zipfile` reads the listing in one call, at whatever size the archive claims."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file

    def read(self, size: int = -1, /) -> bytes:
        if size > _MAX_LISTING_BYTES:
            raise _too_large(f"The zip's listing is longer than the limit of {MAX_FILES} files needs.")
        return self._file.read(size)

    def seek(self, offset: int, whence: int = 0, /) -> int:
        return self._file.seek(offset, whence)

    def seekable(self) -> bool:
        return True


def unpack(file: BinaryIO, folder: Path, max_unpacked_mb: int, check: Callable[[], None] = lambda: None) -> None:
    """Into an empty folder. `check` is called between files, and may raise to stop.

    `zipfile` stops at a member's declared size, so the listing's totals hold.
    """
    try:
        with zipfile.ZipFile(cast(BinaryIO, _SmallReads(file))) as archive:
            members = archive.infolist()
            _check_totals(members, folder, max_unpacked_mb)
            names = [_name(member) for member in members]
            paths = list(map(_checked_path, members, names))
            _check_folders(paths)
            for member, name, path in zip(members, names, paths, strict=True):
                check()
                if not name.endswith(("/", "\\")) and NOTES not in path.parts:
                    _extract(archive, member, folder / path)
            if unknown := [name for member, name in zip(members, names, strict=True) if not _known_name(member)]:
                write_text(folder / NOTES, _UNKNOWN_NAMES.format(unknown[0][:200]))
    except UnicodeDecodeError as error:
        raise HeatcountError("The zip says that its file names are UTF-8, and they are not. Zip it again.") from error
    except (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, ValueError, OverflowError) as error:
        raise HeatcountError(f"The upload is not a whole zip file ({error}). Zip the data set again.") from error


def _too_large(detail: str) -> RefusedError:
    return RefusedError(413, detail, "dataset")


def _check_totals(members: list[zipfile.ZipInfo], folder: Path, max_unpacked_mb: int) -> None:
    size = sum(member.file_size for member in members)
    if len(members) > MAX_FILES:
        raise _too_large(f"The zip has {len(members)} files; the limit is {MAX_FILES}. Send only the split to score.")
    if size > max_unpacked_mb * 10**6:
        raise _too_large(f"The zip expands to {size / 10**6:.0f} MB; the limit is {max_unpacked_mb} MB. Send less.")
    if size > shutil.disk_usage(folder).free / 2:
        raise RefusedError(507, f"The server has no room for {size / 10**6:.0f} MB. Delete old jobs, or send less.")


def _check_folders(paths: list[PurePosixPath]) -> None:
    """Each takes a block of the disk, however little it takes of the zip."""
    folders: set[PurePosixPath] = set()
    for parent in {path.parent for path in paths}:
        folders.update([parent, *parent.parents])
        if len(folders) > MAX_FOLDERS:
            raise _too_large(f"The zip has more than the limit of {MAX_FOLDERS} folders. Send only the split to score.")


def _known_name(member: zipfile.ZipInfo) -> str | None:
    """None for a name in a Windows code page: the zip does not say which. macOS writes UTF-8 without saying so."""
    if member.flag_bits & _UTF8_NAME:
        return member.filename
    try:
        return _name_bytes(member).decode()
    except UnicodeDecodeError:
        return None


def _name_bytes(member: zipfile.ZipInfo) -> bytes:
    """`zipfile` has read them as code page 437. A null byte ends a name."""
    return member.orig_filename.partition("\0")[0].encode("cp437")


def _name(member: zipfile.ZipInfo) -> str:
    """One that cannot be known is percent-encoded, so that it still matches the same name on its label."""
    return _known_name(member) or quote(_name_bytes(member), safe=f" {string.punctuation}")


def _checked_path(member: zipfile.ZipInfo, name: str) -> PurePosixPath:
    # PowerShell writes backslashes.
    path = PurePosixPath(name.replace("\\", "/"))
    if path.is_absolute() or ".." in path.parts or any(PureWindowsPath(part).drive for part in path.parts):
        raise HeatcountError(f"The zip's entry '{name}' would land outside its folder. Zip the folder itself.")
    if stat.S_IFMT(member.external_attr >> 16) not in (0, stat.S_IFREG, stat.S_IFDIR):
        raise HeatcountError(f"The zip's entry '{name}' is a link or a device. Zip the files themselves.")
    if len(path.parts) > _MAX_DEPTH or member.header_offset < 0:
        raise HeatcountError(f"The zip's entry '{name[:200]}' is damaged or over {_MAX_DEPTH} folders deep.")
    if member.flag_bits & _ENCRYPTED:
        raise HeatcountError("The zip has a password. Zip the data set without one.")
    # Python inflates the other methods in one piece, whatever that takes.
    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise HeatcountError(f"The zip's entry '{name}' is not compressed with Deflate. Zip it with that method.")
    is_label = path.suffix.lower() in _LABEL_SUFFIXES
    limit = MAX_LABEL_MB if is_label else MAX_FILE_MB
    if member.file_size > limit * 10**6:
        raise _too_large(f"The zip's entry '{name}' expands past the limit of {limit} MB for such a file. Remove it.")
    return path


def _extract(archive: zipfile.ZipFile, member: zipfile.ZipInfo, path: Path) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        target = path.open("xb")
    except OSError as error:
        if is_disk_full(error):
            raise
        is_duplicate = isinstance(error, FileExistsError)
        cause = "it is there twice" if is_duplicate else error.strerror
        raise HeatcountError(f"The zip's entry '{member.filename[:200]}' cannot be unpacked: {cause}.") from error
    with target, archive.open(member) as source:
        shutil.copyfileobj(source, target)
