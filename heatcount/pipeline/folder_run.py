"""Counting every scene of a folder into files, a row at a time."""

import collections
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from heatcount.console import notify, tracked
from heatcount.errors import HeatcountError
from heatcount.files import write_bytes, write_text
from heatcount.imaging.pixels import Modality
from heatcount.inference.counter import Counter
from heatcount.inference.regions import Region
from heatcount.inference.result import CountResult
from heatcount.pipeline.run_settings import counting_settings
from heatcount.pipeline.scenes import count_scene, survey_of
from heatcount.reporting.count_table import batch_row, scene_columns
from heatcount.reporting.row_files import CsvRows, JsonRows, RowFile
from heatcount.reporting.spreadsheets import inert
from heatcount.reporting.surveys import Flight, geojson_text, survey_feature
from heatcount.sources.pairing import Pairing, SceneFiles
from heatcount.work import Work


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


def count_scenes(
    counter: Counter,
    folder: Path,
    scenes: list[SceneFiles],
    regions: list[Region] | None,
    lone: Modality | None,
    out: Outputs,
) -> FolderSummary:
    """If nothing can be counted it raises, and older files stay as they were."""
    summary = FolderSummary()
    expects_pairs = Pairing(scenes).expects_pairs

    def count_one(scene: SceneFiles) -> tuple[dict[str, Any], CountResult | None]:
        return count_scene(counter, folder, scene, regions, lone, out.flight, expects_pairs)

    with ExitStack() as stack:
        columns = scene_columns(regions)
        settings = counting_settings(counter, regions) | {"folder": str(folder.resolve()), "--lone": lone}
        settings |= {"--height": out.flight.height, "--field-of-view": out.flight.field_of_view}
        table = None
        if out.csv:
            table = stack.enter_context(closing(CsvRows(out.csv, Work(settings), columns)))
        lines = None
        if out.jsonl:
            work = Work(settings | {"--positions": out.positions, "--points": out.points})
            lines = stack.enter_context(closing(JsonRows(out.jsonl, work)))
        row_files = [each for each in (table, lines) if each]
        if out.resume:
            kept = _keep_earlier_rows(row_files, scenes, columns, lambda scene: count_one(scene)[0])
            summary.resumed = len(kept)
            for scene, row in zip(scenes, kept, strict=False):
                count = None if row["error"] else float(row["count"])
                summary.failed += bool(row["error"])
                summary.place(scene.name, count, survey_of(folder, scene, out.flight, count))
        unwritten = []
        for number, scene in enumerate(tracked(scenes[summary.resumed :], "Counting"), summary.resumed + 1):
            record, result = count_one(scene)
            record = _drawn(scene, record, result, out)
            summary.place(scene.name, record["count"], record["survey"])
            summary.failed += bool(record["error"])
            summary.warned.update({warning["code"] for warning in record.get("warnings", ())})
            if out.as_json or not row_files:
                summary.records.append(record)
            unwritten.append(record)
            while unwritten and summary.failed < number:
                _write(unwritten.pop(0), table, lines)
    if summary.failed == len(scenes):
        raise HeatcountError(f"None of the images in {folder} could be counted.")
    if out.geojson:
        write_text(out.geojson, geojson_text(summary.features))
    return summary


def _drawn(scene: SceneFiles, record: dict[str, Any], result: CountResult | None, out: Outputs) -> dict[str, Any]:
    """Write the scene's pictures, and return its record with all that `out` asks for."""
    if result is None:
        notify(f"Not counted: {record['error']}")
        return record
    if out.overlays:
        write_bytes(out.overlays / f"{scene.name}.png", result.overlay_file())
    if out.densities:
        write_bytes(out.densities / f"{scene.name}.npy", result.density_npy())
    return record | result.as_json(out.positions, out.points)


def _write(record: dict[str, Any], table: CsvRows | None, lines: JsonRows | None) -> None:
    if table:
        table.add(batch_row(record, table.columns))
    if lines:
        lines.add(record)


def _keep_earlier_rows(
    row_files: Sequence[RowFile],
    scenes: list[SceneFiles],
    columns: list[str],
    recount: Callable[[SceneFiles], dict[str, Any]],
) -> list[dict[str, Any]]:
    """As many as every file has, for as long as they are the folder's scenes in order. Returns the first file's."""

    def cells(record: dict[str, Any]) -> dict[str, Any]:
        return dict(zip(columns, batch_row(record, columns), strict=True))

    earlier = [file.earlier_rows() for file in row_files]
    kept = 0
    for scene, *same_scene in zip(scenes, *earlier, strict=False):
        if any(row.get("name") not in _spellings(scene.name) for row in same_scene):
            break
        kept += 1
    for file, rows in zip(row_files, earlier, strict=True):
        counted = [index for index in range(kept) if not rows[index]["error"]]
        if counted and not file.is_vouched_for:
            # Other settings show most in the fullest scene.
            fullest = max(counted, key=lambda index: float(rows[index]["count"]))
            row = rows[fullest] if isinstance(file, CsvRows) else cells(rows[fullest])
            file.check_recount(row, cells(recount(scenes[fullest])))
        file.keep(kept)
    notify(f"Going on after {kept} scenes.")
    return earlier[0][:kept]


def _spellings(name: str) -> tuple[object, ...]:
    """In JSON, and in a table."""
    return name, inert(name.encode(errors="backslashreplace").decode())
