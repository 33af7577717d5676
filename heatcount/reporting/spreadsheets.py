"""CSV, written so that a spreadsheet shows text and never runs it."""

import csv
import io
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from heatcount.files import atomic_path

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


@contextmanager
def writing_csv(path: Path, columns: Sequence[str]) -> Iterator[Callable[[Iterable[object]], object]]:
    """Yield a function that adds a row. The file appears only once it is whole."""
    with (
        atomic_path(path) as partial,
        partial.open("w", encoding=CSV_ENCODING, errors="backslashreplace", newline="") as file,
    ):
        file.write(csv_line(columns))
        yield lambda cells: file.write(csv_line(cells))


def inert(cell: object) -> object:
    """Text that a spreadsheet would take for a formula gets a quote before it."""
    if isinstance(cell, str) and (cell.lstrip().startswith(_FORMULA_STARTS) or cell.startswith(("\t", "\r"))):
        return f"'{cell}"
    return cell
