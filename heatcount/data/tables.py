"""CSV, read as spreadsheets save it: with any usual delimiter, a title above the header, or decimal commas."""

import csv
import io
import itertools
import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from heatcount.errors import HeatcountError
from heatcount.files import read_text
from heatcount.reporting.spreadsheets import CSV_ENCODING

if TYPE_CHECKING:
    from _csv import Reader

Columns = Mapping[str, Sequence[str]]
"""Each column's name, and its lower-case spellings in order of preference."""

_DELIMITERS = ",;\t"
_TITLE_LINES = 10
_SNIFFED_CHARACTERS = 2**14


class Row(NamedTuple):
    """One line of a table."""

    place: str
    """The file and the line, for messages."""
    cells: dict[str, str]
    decimal_comma: bool

    def number(self, column: str) -> float:
        """The cell as a finite number."""
        text = self.cells[column].replace("−", "-")
        if self.decimal_comma:
            text = text.replace(",", ".")
        try:
            value = float(text)
        except ValueError:
            value = math.nan
        if not math.isfinite(value):
            raise HeatcountError(
                f"{self.place}: {column} is '{self.cells[column]}'. Write a plain number, like 1204.5."
            )
        return value


def read_table(path: Path, columns: Columns, optional: Columns | None = None) -> list[Row]:
    """The rows under the header that has all the `columns`. They also have those `optional` ones that it has."""
    found = _find_header(read_text(path), columns)
    if found is None:
        raise HeatcountError(
            f"{path} has no header with the columns {', '.join(columns)}. Add one, and save it as CSV."
        )
    reader, header, delimiter = found
    required = _places(header, columns)
    places = _places(header, optional or {}) | required
    rows = []
    try:
        for cells in reader:
            is_blank = not "".join(cells).strip()
            if is_blank or _places(cells, columns) == required:
                continue
            place = f"{path}, line {reader.line_num}"
            if "".join(cells[len(header) :]).strip():
                raise HeatcountError(f"{place} has more cells than the header. Quote text, and use decimal points.")
            cells += [""] * len(header)
            by_column = {name: cells[index].strip() for name, index in places.items()}
            rows.append(Row(place, by_column, decimal_comma=delimiter == ";"))
    except csv.Error as error:
        raise HeatcountError(f"{path}, line {reader.line_num}, is not CSV: {error}.") from error
    return rows


def has_columns(path: Path, columns: Columns) -> bool:
    """Whether it seems to, in any encoding: reading it will then say if it is not UTF-8."""
    with path.open(encoding=CSV_ENCODING, errors="replace") as file:
        start = file.read(_SNIFFED_CHARACTERS)
    return _find_header(start.replace("\0", "").lstrip("\ufffd"), columns) is not None


def _find_header(text: str, columns: Columns) -> "tuple[Reader, list[str], str] | None":
    for delimiter in _DELIMITERS:
        reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=True)
        with suppress(csv.Error):
            for cells in itertools.islice(reader, _TITLE_LINES):
                if len(_places(cells, columns)) == len(columns):
                    return reader, cells, delimiter
    return None


def _places(header: Sequence[str], columns: Columns) -> dict[str, int]:
    names = ["_".join(cell.lower().replace("-", " ").split()) for cell in header]
    places = {}
    for column, spellings in columns.items():
        present = [spelling for spelling in spellings if spelling in names]
        if present:
            places[column] = names.index(present[0])
    return places
