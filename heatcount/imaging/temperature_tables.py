"""A thermal frame as text, with a row of temperatures on each line, as FLIR Tools and others export it."""

import codecs
import csv
import re
from typing import BinaryIO

import numpy as np

from heatcount.errors import ImageError, ImageTooLargeError

# In cells. A table of anything else has fewer numbers side by side.
_NARROWEST = 16
_SNIFFED_BYTES = 2**15
_MOST_BYTES = 100_000_000
_NUMBER = r"[-+]?(?:\d+(?:[.,]\d*)?(?:e[-+]?\d+)?|nan)"
# Only numbers matter, and they are the same in every encoding that the title may have.
_ENCODING = "latin-1"
_DELIMITERS = (";", "\t", ",", " ")


def starts_like_temperatures(file: BinaryIO) -> bool:
    """Whether it is text with a long row of numbers near its start. The file is rewound."""
    start = file.read(_SNIFFED_BYTES)
    file.seek(0)
    is_binary = b"\0" in start
    return not is_binary and _first_row(start.decode(_ENCODING).splitlines()) is not None


def read_temperatures(content: bytes, name: str) -> np.ndarray:
    """`[height, width]` float32. A title above the rows, and a first column that holds no pixel, are left out."""
    if len(content) > _MOST_BYTES:
        raise ImageTooLargeError(f"{name} is over the limit of {_MOST_BYTES // 10**6} MB for a table of temperatures.")
    lines = content.removeprefix(codecs.BOM_UTF8).decode(_ENCODING).splitlines()
    found = _first_row(lines)
    assert found is not None
    first_line, delimiter = found
    rows: list[list[str]] = []
    for number, line in enumerate(lines[first_line:], first_line + 1):
        cells = _cells(line, delimiter)
        if not cells:
            continue
        if rows and re.match(r"(?i)frame\b", line):
            raise ImageError(f"{name} holds more than one frame (line {number}). Export each frame by itself.")
        if not _are_numbers(cells) or (rows and len(cells) != len(rows[0])):
            raise ImageError(f"{name}, line {number}, is not a row of {len(rows[0])} temperatures. Export it again.")
        rows.append([cell.replace(",", ".") for cell in cells])
    return _without_indices(np.array(rows, np.float32), name)


def _first_row(lines: list[str]) -> tuple[int, str] | None:
    """Its index, and the delimiter."""
    for index, line in enumerate(lines):
        for delimiter in _DELIMITERS:
            cells = _cells(line, delimiter)
            if len(cells) >= _NARROWEST and _are_numbers(cells):
                return index, delimiter
    return None


def _cells(line: str, delimiter: str) -> list[str]:
    """Without a first cell that is empty or a caption, such as "Frame 1", and without empty ones at the end."""
    if delimiter == " ":
        return line.split()
    cells = [cell.strip() for cell in next(csv.reader([line.rstrip(f"{delimiter} ")], delimiter=delimiter), [])]
    if cells and not _are_numbers(cells[:1]):
        return cells[1:] or cells
    return cells


def _are_numbers(cells: list[str]) -> bool:
    return all(re.fullmatch(_NUMBER, cell, re.IGNORECASE) for cell in cells)


def _without_indices(table: np.ndarray, name: str) -> np.ndarray:
    """Spreadsheets and pandas number the columns, and may number the rows."""
    if _counts_up(table[0]):
        table = table[1:]
    if len(table) < _NARROWEST:
        raise ImageError(f"{name} has only {len(table)} rows of numbers, so it is no thermal frame.")
    if _counts_up(table[:, 0]):
        table = table[:, 1:]
    return table


def _counts_up(values: np.ndarray) -> bool:
    return values[0] in (0, 1) and bool((np.diff(values) == 1).all())
