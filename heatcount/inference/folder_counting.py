"""Counting every scene of a folder into files, a row at a time."""

import collections
import hashlib
from collections.abc import Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from heatcount.console import notify, tracked
from heatcount.errors import HeatcountError
from heatcount.files import write_bytes, write_text
from heatcount.imaging.pixels import Modality
from heatcount.inference.batch import count_shot
from heatcount.inference.counter import Counter
from heatcount.inference.regions import Region, regions_as_json
from heatcount.reporting.count_table import SURVEY_COLUMNS, batch_columns, batch_row
from heatcount.reporting.row_files import CsvRows, JsonRows, RowFile, same_options
from heatcount.reporting.spreadsheets import inert
from heatcount.reporting.surveys import Flight, geojson_text, scene_geotag, survey_feature, survey_record
from heatcount.sources.pairing import Shot


@dataclass(frozen=True)
class Outputs:
    """What to write. `overlays` and `densities` are folders."""

    csv: Path | None
    jsonl: Path | None
    overlays: Path | None
    densities: Path | None
    positions: bool
    as_json: bool
    points: bool = False
    resume: bool = False
    geojson: Path | None = None
    flight: Flight = field(default_factory=Flight)

    def tables(self) -> dict[str, Path]:
        """The files of rows that are wanted, by their flags."""
        return {flag: path for flag, path in (("--csv", self.csv), ("--jsonl", self.jsonl)) if path}


@dataclass
class FolderSummary:
    """What is left to say once every scene is counted."""

    records: list[dict[str, Any]] = field(default_factory=list)
    """Of the scenes counted in this run, if they are to be printed."""
    failed: int = 0
    resumed: int = 0
    """The scenes whose rows an earlier run wrote."""
    warned: collections.Counter[str] = field(default_factory=collections.Counter)
    """The scenes with each warning, by its code."""
    features: list[dict[str, Any]] = field(default_factory=list)
    """GeoJSON, of the scenes that have a position."""

    def place(self, name: str, count: float | None, survey: dict[str, Any]) -> None:
        """Put a scene on the map, if it has a position."""
        if survey["latitude"] is not None:
            self.features.append(survey_feature(name, count, survey))


def count_shots(
    counter: Counter, folder: Path, shots: list[Shot], regions: list[Region] | None, lone: Modality | None, out: Outputs
) -> FolderSummary:
    """If nothing can be counted it raises, and older files stay as they were."""
    summary = FolderSummary()
    with ExitStack() as stack:
        columns = [*batch_columns(regions), *SURVEY_COLUMNS]
        table = None
        if out.csv:
            table = stack.enter_context(closing(CsvRows(out.csv, columns)))
        lines = None
        if out.jsonl:
            lines = stack.enter_context(closing(JsonRows(out.jsonl)))
        row_files = [each for each in (table, lines) if each]
        options = counting_options(counter, regions) | {"folder": str(folder.resolve()), "--lone": str(lone)}
        options |= {"--height": str(out.flight.height), "--field-of-view": str(out.flight.field_of_view)}
        if row_files:
            stack.enter_context(same_options(row_files[0].path, options, out.resume))
        if out.resume:
            kept = _keep_earlier_rows(row_files, shots, counter, summary)
            for shot, row in zip(shots, kept, strict=False):
                count = None if row["error"] else float(row["count"])
                summary.place(shot.name, count, survey_of(folder, shot, out.flight, count))
        unwritten = []
        for number, shot in enumerate(tracked(shots[summary.resumed :], "Counting"), summary.resumed + 1):
            record = _count_scene(counter, folder, shot, regions, lone, out)
            record["survey"] = survey_of(folder, shot, out.flight, record["count"])
            summary.place(shot.name, record["count"], record["survey"])
            summary.failed += bool(record["error"])
            summary.warned.update({warning["code"] for warning in record.get("warnings", ())})
            if out.as_json or not row_files:
                summary.records.append(record)
            unwritten.append(record)
            while unwritten and summary.failed < number:
                _write(unwritten.pop(0), table, lines)
    if summary.failed == len(shots):
        raise HeatcountError(f"None of the images in {folder} could be counted.")
    if out.geojson:
        write_text(out.geojson, geojson_text(summary.features))
    return summary


def survey_of(folder: Path, shot: Shot, flight: Flight, count: float | None = None) -> dict[str, Any]:
    """When and where the scene was taken, and the ground that it shows."""
    images = [folder / path for path in (shot.thermal, shot.rgb, shot.unknown) if path]
    return survey_record(scene_geotag(images, flight), count)


def counting_options(counter: Counter, regions: list[Region] | None) -> dict[str, str]:
    """What decides a count besides its images, by flag, as digests."""
    options = {
        "--model": counter.sha256,
        "--alignment": counter.camera.alignment,
        "--thermal-range": counter.camera.thermal_range,
        "--max-side": counter.max_side,
        "--regions": regions and regions_as_json(regions),
    }
    return {flag: hashlib.sha256(repr(value).encode()).hexdigest() for flag, value in options.items()}


def check_same_model(rows: list[dict[str, Any]], counter: Counter, path: Path) -> None:
    """Rows of two models must not end up in one file."""
    for row in rows:
        if (row.get("model sha256") or row.get("model_sha256") or counter.sha256) != counter.sha256:
            raise HeatcountError(f"{path} was begun with another --model. Restore that, or leave out --resume.")


def _count_scene(
    counter: Counter, folder: Path, shot: Shot, regions: list[Region] | None, lone: Modality | None, out: Outputs
) -> dict[str, Any]:
    record, result = count_shot(counter, folder, shot, regions, lone)
    if result is None:
        notify(f"Not counted: {record['error']}")
        return record
    if out.overlays:
        write_bytes(out.overlays / f"{shot.name}.png", result.overlay_file())
    if out.densities:
        write_bytes(out.densities / f"{shot.name}.npy", result.density_npy())
    return record | result.as_json(out.positions, out.points)


def _write(record: dict[str, Any], table: CsvRows | None, lines: JsonRows | None) -> None:
    if table:
        table.add(batch_row(record, table.columns))
    if lines:
        lines.add(record)


def _keep_earlier_rows(
    row_files: Sequence[RowFile], shots: list[Shot], counter: Counter, summary: FolderSummary
) -> list[dict[str, Any]]:
    """As many as every file has, for as long as they are the folder's scenes in order. Returns the first file's."""
    earlier = [file.earlier_rows() for file in row_files]
    for file, rows in zip(row_files, earlier, strict=True):
        check_same_model(rows, counter, file.path)
    for shot, *same_scene in zip(shots, *earlier, strict=False):
        if any(row.get("name") not in (shot.name, inert(shot.name)) for row in same_scene):
            break
        summary.resumed += 1
        summary.failed += bool(same_scene[0].get("error"))
    for file in row_files:
        file.keep(summary.resumed)
    notify(f"Going on after {summary.resumed} scenes.")
    return earlier[0][: summary.resumed]
