"""CSV, written so that a spreadsheet shows text and never runs it."""

import csv
import io
from collections.abc import Iterable

# Without the mark, Excel reads UTF-8 in the system's code page.
CSV_ENCODING = "utf-8-sig"
_FORMULA_STARTS = ("=", "+", "-", "@")


def csv_line(cells: Iterable[object]) -> str:
    """One row, with its line ending."""
    line = io.StringIO()
    csv.writer(line).writerow(inert(cell) for cell in cells)
    return line.getvalue()


def csv_bytes(rows: Iterable[Iterable[object]]) -> bytes:
    """A whole file."""
    return "".join(csv_line(row) for row in rows).encode(CSV_ENCODING, "backslashreplace")


def inert(cell: object) -> object:
    """Text that a spreadsheet would take for a formula gets a quote before it."""
    if isinstance(cell, str) and (cell.lstrip().startswith(_FORMULA_STARTS) or cell.startswith(("\t", "\r"))):
        return f"'{cell}"
    return cell
