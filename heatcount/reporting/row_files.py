"""Files that grow by a row at a time, so that an interrupted command loses nothing and can go on."""

import csv
import io
import itertools
import json
import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from heatcount.errors import HeatcountError
from heatcount.files import read_text, write_bytes, write_json
from heatcount.reporting.spreadsheets import csv_bytes, csv_line


class RowFile:
    """An older file is left as it is until the first row comes."""

    def __init__(self, path: Path, header: bytes = b"") -> None:
        self.path = path
        self._header = header
        self._kept_bytes = 0
        self._ends: list[int] = []
        """Of each earlier row, in bytes."""
        self._file: io.FileIO | None = None

    def earlier_rows(self) -> list[dict[str, Any]]:
        """The whole rows of an earlier run. A last one that was cut off is left out."""
        raise NotImplementedError

    def keep(self, rows: int) -> None:
        """Go on after that many of the `earlier_rows`."""
        self._kept_bytes = self._ends[rows - 1] if rows else 0

    def close(self) -> None:
        """Make sure that the rows are on the disk."""
        if self._file:
            with self._file:
                os.fsync(self._file.fileno())

    def _append(self, row: bytes) -> None:
        if self._file is None:
            if not self._kept_bytes:
                write_bytes(self.path, self._header)
            self._file = self.path.open("ab", buffering=0)
            self._file.truncate(self._kept_bytes or len(self._header))
        try:
            while row:
                row = row[self._file.write(row) :]
        except OSError as error:
            raise HeatcountError(
                f"{self.path} cannot be written: {error.strerror}. Its rows so far are kept: go on with --resume."
            ) from error

    def _whole_lines(self) -> list[bytes]:
        content = self.path.read_bytes() if self.path.exists() else b""
        return [line + b"\n" for line in content.split(b"\n")[:-1]]

    def _foreign(self) -> HeatcountError:
        return HeatcountError(f"{self.path} was not written by this command with these options. Leave out --resume.")


class CsvRows(RowFile):
    """Rows are read back as text, by column."""

    def __init__(self, path: Path, columns: Sequence[str]) -> None:
        super().__init__(path, csv_bytes([columns]))
        self.columns = columns

    def add(self, cells: Iterable[object]) -> None:
        """One value for each column."""
        self._append(csv_line(cells).encode(errors="backslashreplace"))

    def earlier_rows(self) -> list[dict[str, Any]]:
        lines = self._whole_lines()
        if lines and not b"".join(lines).startswith(self._header):
            raise self._foreign()
        line_ends = list(itertools.accumulate(len(line) for line in lines))
        reader = csv.reader(line.decode(errors="replace") for line in lines)
        rows = []
        for cells in itertools.islice(reader, 1, None):
            if len(cells) != len(self.columns):
                break
            rows.append(dict(zip(self.columns, cells, strict=True)))
            self._ends.append(line_ends[reader.line_num - 1])
        return rows


class JsonRows(RowFile):
    """One JSON object on each line."""

    def add(self, record: dict[str, Any]) -> None:
        """As one line."""
        self._append(json.dumps(record).encode() + b"\n")

    def earlier_rows(self) -> list[dict[str, Any]]:
        lines = self._whole_lines()
        self._ends = list(itertools.accumulate(len(line) for line in lines))
        try:
            return [dict(json.loads(line)) for line in lines]
        except (ValueError, TypeError) as error:
            raise self._foreign() from error


@contextmanager
def same_options(rows_path: Path, options: dict[str, str], resume: bool) -> Iterator[None]:
    """Until the block succeeds, a hidden file beside the rows holds `options`. Resuming with others is refused."""
    note = rows_path.with_name(f".{rows_path.name}.unfinished")
    if resume and note.exists() and rows_path.exists():
        earlier = json.loads(read_text(note))
        changed = [name for name, value in options.items() if earlier.get(name) != value]
        if changed:
            raise HeatcountError(
                f"{rows_path} was begun with another {' and '.join(changed)}. Restore that, or leave out --resume."
            )
    write_json(note, options)
    yield
    note.unlink()
