"""Files that grow by a row at a time, so that an interrupted command loses nothing and can go on."""

import csv
import io
import itertools
import json
import math
import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from heatcount.errors import HeatcountError
from heatcount.files import write_bytes
from heatcount.reporting.spreadsheets import csv_bytes, csv_line
from heatcount.work import Work, stored_settings

_RESTORE = "Restore that, or leave out --resume."
# Two processors or runtimes give counts that differ a little.
_SAME_SHARE = 0.01
_SAME_PEOPLE = 0.02


class RowFile:
    """An older file is left as it is until the first row comes. A hidden file beside it records the rows' `work`."""

    def __init__(self, path: Path, work: Work, header: bytes = b"") -> None:
        self.path = path
        self.is_vouched_for = False
        """Whether a record says that the `earlier_rows` are of the same work. A copied table has none."""
        self._work = work
        self._record = path.with_name(f".{path.name}.settings")
        self._header = header
        self._kept_bytes = 0
        self._ends: list[int] = []
        """Of each earlier row, in bytes."""
        self._file: io.FileIO | None = None

    def earlier_rows(self) -> list[dict[str, Any]]:
        """The whole rows of an earlier run of the same work. A last one that was cut off is left out."""
        stored = stored_settings(self._record) if self.path.exists() else None
        if stored is not None:
            self._work.check_same(stored, self.path, _RESTORE)
            self.is_vouched_for = True
        rows = self._read_rows()
        model = self._work.settings["--model"]
        for row in rows:
            its_model = row.get("model sha256") or row.get("model_sha256") or model
            Work({"--model": model}).check_same({"--model": its_model}, self.path, _RESTORE)
        return rows

    def check_recount(self, earlier: Mapping[str, Any], again: Mapping[str, Any]) -> None:
        """For rows without a record: refuse them unless one, counted `again`, has the same figures."""
        for column, value in again.items():
            if not isinstance(value, float) or earlier.get(column) in (None, ""):
                continue
            if not math.isclose(float(earlier[column]), value, rel_tol=_SAME_SHARE, abs_tol=_SAME_PEOPLE):
                raise HeatcountError(
                    f"{self.path} was begun with other settings: its {column} of {earlier[column]} would now be "
                    f"{value:g}. {_RESTORE}"
                )

    def keep(self, rows: int) -> None:
        """Go on after that many of the `earlier_rows`."""
        self._kept_bytes = self._ends[rows - 1] if rows else 0

    def close(self) -> None:
        """Make sure that the rows are on the disk."""
        if self._file:
            with self._file:
                os.fsync(self._file.fileno())

    def _read_rows(self) -> list[dict[str, Any]]:
        raise NotImplementedError

    def _append(self, row: bytes) -> None:
        if self._file is None:
            if not self._kept_bytes:
                write_bytes(self.path, self._header)
            self._work.save(self._record)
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

    def __init__(self, path: Path, work: Work, columns: Sequence[str]) -> None:
        super().__init__(path, work, csv_bytes([columns]))
        self.columns = columns

    def add(self, cells: Iterable[object]) -> None:
        """One value for each column."""
        self._append(csv_line(cells).encode(errors="backslashreplace"))

    def _read_rows(self) -> list[dict[str, Any]]:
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

    def _read_rows(self) -> list[dict[str, Any]]:
        lines = self._whole_lines()
        self._ends = list(itertools.accumulate(len(line) for line in lines))
        try:
            return [dict(json.loads(line)) for line in lines]
        except (ValueError, TypeError) as error:
            raise self._foreign() from error
