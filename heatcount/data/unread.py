"""The files in a data set that look like images or labels, but that no layout read."""

import re
from collections.abc import Collection
from pathlib import Path

from heatcount.data.marks import first_bytes
from heatcount.imaging.own_files import is_own_file
from heatcount.imaging.pixels import PICTURE_SUFFIXES
from heatcount.sources.folders import all_files, why_unread

_LABEL_SUFFIXES = frozenset({".json", ".jsonl", ".ndjson", ".xml", ".csv", ".tsv", ".mat", ".npy", ".h5", ".xlsx"})
# It may begin with a class or an image's name.
_ROW_OF_NUMBERS = re.compile(rb"^\S*?[\s,;]*-?[\d.]+([ \t,;]+-?[\d.]+)+[\s,;]*$", re.MULTILINE)


def find_unread(folder: Path, used: Collection[Path]) -> dict[Path, str]:
    """Each with the reason, as the end of a sentence."""
    unread = {}
    for relative in all_files(folder):
        path = folder / relative
        if path not in used and (reason := _reason(path)):
            unread[path] = reason
    return unread


def _reason(path: Path) -> str | None:
    suffix = path.suffix.lower()
    if suffix in (*PICTURE_SUFFIXES, ".npy") and is_own_file(path):
        return None
    if suffix in PICTURE_SUFFIXES:
        return "it is in no split and no pair of this layout"
    if suffix in _LABEL_SUFFIXES or (suffix == ".txt" and _holds_numbers(path)):
        return "if it holds labels, their format or their place is not known"
    return why_unread(path)


def _holds_numbers(path: Path) -> bool:
    """Lists of classes or of images, and notes, are words."""
    try:
        return bool(_ROW_OF_NUMBERS.search(first_bytes(path, 256)))
    except OSError:
        return True
