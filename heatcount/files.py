"""Reading and writing files, so that a crash leaves the old content or the new, never a part."""

import hashlib
import json
import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from heatcount.errors import HeatcountError

PARTIAL_PATTERN = ".partial-*"


@contextmanager
def atomic_path(path: Path) -> Iterator[Path]:
    """Yield a temporary path that replaces `path` if the block succeeds, and is removed if it fails."""
    if path.is_dir():
        raise HeatcountError(f"{path} is a folder. Give the name of a file to write.")
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".partial-{secrets.token_hex(4)}{path.suffix}")
    try:
        yield partial
        with partial.open("rb+") as written:
            os.fsync(written.fileno())
        partial.replace(path)
    except OSError as error:
        # The user never sees the temporary name, and a failed write carries none.
        if error.errno and error.filename in (None, os.fspath(partial)):
            error.filename = os.fspath(path)
        raise
    finally:
        partial.unlink(missing_ok=True)


def write_bytes(path: Path, content: bytes) -> None:
    """Replace the file atomically."""
    with atomic_path(path) as partial:
        partial.write_bytes(content)


def write_text(path: Path, text: str) -> None:
    """Replace the file atomically, in UTF-8."""
    write_bytes(path, text.encode())


def write_json(path: Path, value: Any) -> None:
    """Replace the file atomically, with indented JSON."""
    write_text(path, json.dumps(value, indent=2) + "\n")


def file_stamp(path: Path) -> tuple[int, int]:
    """Changes when the file does."""
    status = path.stat()
    return status.st_size, status.st_mtime_ns


def file_sha256(path: Path) -> str:
    """What `sha256sum` prints for the file."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def read_bytes(path: Path) -> bytes:
    """A user's file. A failure names it."""
    try:
        return path.read_bytes()
    except OSError as error:
        raise HeatcountError(f"{path} cannot be read: {error.strerror}. Check the path.") from error


def read_text(path: Path) -> str:
    """A user's text file: UTF-8, with or without the mark that Windows editors put first."""
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise HeatcountError(f"{path} is not UTF-8 text. Save it as UTF-8.") from error
    except OSError as error:
        raise HeatcountError(f"{path} cannot be read: {error.strerror}. Check the path.") from error


def check_format_version(found: int, newest_known: int, path: Path) -> None:
    """Refuse a file that a later release wrote."""
    if found > newest_known:
        raise HeatcountError(
            f"{path} has format version {found}, and this heatcount reads up to {newest_known}. Upgrade heatcount."
        )
