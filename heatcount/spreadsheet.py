"""CSV: written so that a spreadsheet shows text and never runs it, and read as spreadsheets save it."""

import csv
import io
import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from heatcount.errors import HeatcountError
from heatcount.files import atomic_path, read_text

if TYPE_CHECKING:
    from _csv import Reader

# Without the mark, Excel reads UTF-8 in the system's code page.
CSV_ENCODING = "utf-8-sig"
_FORMULA_STARTS = ("=", "+", "-", "@")
_DELIMITERS = ",;\t"
_TITLE_LINES = 10


def csv_line(cells: Iterable[object]) -> str:
    line = io.StringIO()
    csv.writer(line).writerow(map(_inert, cells))
    return line.getvalue()


def csv_bytes(rows: Iterable[Iterable[object]]) -> bytes:
    return "".join(map(csv_line, rows)).encode(CSV_ENCODING)


@contextmanager
def writing_csv(path: Path, columns: Sequence[str]) -> Iterator[Callable[[Iterable[object]], object]]:
    with atomic_path(path) as partial, partial.open("w", 1, CSV_ENCODING, "backslashreplace", "") as file:
        file.write(csv_line(columns))
        yield lambda cells: file.write(csv_line(cells))


class Row(NamedTuple):
    place: str
    cells: dict[str, str]
    decimal_comma: bool

    def number(self, column: str) -> float:
        text = self.cells[column].replace("−", "-")
        try:
            value = float(text.replace(",", ".") if self.decimal_comma else text)
        except ValueError:
            value = math.nan
        if not math.isfinite(value):
            raise HeatcountError(
                f"{self.place}: {column} is '{self.cells[column]}'. Write a plain number, like 1204.5."
            )
        return value


def read_table(path: Path, columns: Mapping[str, Sequence[str]]) -> list[Row]:
    """The rows under the header that has every column, each by one of its lower-case spellings."""
    text = read_text(path)
    found = _find_header(text, columns)
    if found is None:
        raise HeatcountError(
            f"{path} has no header with the columns {', '.join(columns)}. Add one, and save it as CSV."
        )
    reader, header, delimiter = found
    places, rows = _places(header, columns), []
    try:
        for cells in reader:
            if not "".join(cells).strip() or _places(cells, columns) == places:
                continue
            place = f"{path}, line {reader.line_num}"
            if "".join(cells[len(header) :]).strip():
                raise HeatcountError(f"{place} has more cells than the header. Quote text, and use decimal points.")
            cells += [""] * len(header)
            rows.append(Row(place, {name: cells[at].strip() for name, at in places.items()}, delimiter == ";"))
    except csv.Error as error:
        raise HeatcountError(f"{path}, line {reader.line_num}, is not CSV: {error}.") from error
    return rows


def has_columns(path: Path, columns: Mapping[str, Sequence[str]]) -> bool:
    with path.open(encoding=CSV_ENCODING, errors="replace") as file:
        return _find_header(file.read(2**14).replace("\0", "").lstrip("\ufffd"), columns) is not None


def _find_header(text: str, columns: Mapping[str, Sequence[str]]) -> "tuple[Reader, list[str], str] | None":
    for delimiter in _DELIMITERS:
        reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=True)
        with suppress(csv.Error):
            for cells in islice(reader, _TITLE_LINES):
                if len(_places(cells, columns)) == len(columns):
                    return reader, cells, delimiter
    return None


def _places(header: Sequence[str], columns: Mapping[str, Sequence[str]]) -> dict[str, int]:
    names = ["_".join(cell.lower().replace("-", " ").split()) for cell in header]
    found = {name: [names.index(each) for each in spellings if each in names] for name, spellings in columns.items()}
    return {name: places[0] for name, places in found.items() if places}


def _inert(cell: object) -> object:
    risky = isinstance(cell, str) and (cell.lstrip().startswith(_FORMULA_STARTS) or cell.startswith(("\t", "\r")))
    return f"'{cell}" if risky else cell
