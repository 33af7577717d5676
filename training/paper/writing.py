"""Making a report: reading its sources, and writing its folder."""

import json
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from importlib.metadata import entry_points
from pathlib import Path
from typing import Any

from heatcount.commands.outputs import check_derived_outputs
from heatcount.console import notify
from heatcount.errors import HeatcountError
from heatcount.files import read_text, write_bytes, write_text
from heatcount.inference.runtimes import RUN_MODEL_NAME
from heatcount.reporting.notebooks import html_picture
from heatcount.scoring.metrics import Protocol
from heatcount.training.paper import sheets, typesetting
from heatcount.training.paper.figures import draw_figures, rendered
from heatcount.training.paper.records import Result, Results
from heatcount.training.paper.rows import Table, build_tables, seen_by
from heatcount.training.paper.sources import RESULTS_NAME, Scoring, read_source

Source = str | os.PathLike[str]

# Lists what the last report wrote into a folder, which is all that the next one may replace.
_FILE_LIST = ".report-files"


@dataclass(frozen=True)
class Report:
    """What was written. A notebook shows its tables and its first figure."""

    folder: Path
    files: list[str]
    tables: list[Table] = field(repr=False)
    results: Results = field(repr=False)

    def as_json(self) -> dict[str, Any]:
        """What `heatcount report --json` prints."""
        return {
            "out": str(self.folder),
            "files": self.files,
            "results": sheets.summary_records(self.tables),
            "missing": self.results.missing,
        }

    def as_markdown(self) -> str:
        """The tables, without the details of their tests."""
        return typesetting.markdown(self.tables, self.results, with_tests=False)

    def _repr_html_(self) -> str:
        picture = html_picture((self.folder / "error-by-labels.png").read_bytes(), "Error against label ratio")
        return typesetting.notebook_html(self.tables) + picture


def report(
    sources: Source | Iterable[Source],
    out: Source,
    *,
    split: str = "test",
    against: str | None = None,
    data: Source | None = None,
    protocol: Protocol | None = None,
    device: str = "auto",
) -> Report:
    """As `heatcount report`: write tables and figures of runs, grids and earlier reports into the folder `out`.

    >>> from heatcount.training import train
    >>> run = train("scenes", out="runs/first", arch="lite", pretrained=False, steps=2, batch_size=2, crop=64)
    >>> written = report(run.folder, "paper")
    >>> "results.tex" in [Path(file).name for file in written.files]
    True
    """
    out = Path(out)
    if isinstance(sources, str | os.PathLike):
        sources = [sources]
    if out.is_file():
        raise HeatcountError(f"--out {out} is a file. Give a folder, new or not.")
    # Before the runs are scored, which may take long.
    _check_files(out, [RESULTS_NAME, "results.tex", "results.md", "results.csv"])
    scoring = Scoring(split, os.fspath(data) if data else None, protocol, device)
    results = Results()
    for source in sources:
        results.extend(read_source(_as_text(source, out), scoring))
    if not (results.measured or results.published):
        raise HeatcountError("There is nothing to report. Give at least one run or grid.")
    _count_macs(results.measured)
    tables = build_tables(results, against)
    _warn_of_gaps(results, tables)
    files = _text_files(results, tables)
    for name, figure in draw_figures(tables).items():
        files[f"{name}.pdf"] = rendered(figure, "pdf")
        files[f"{name}.png"] = rendered(figure, "png")
    _write_files(out, files)
    return Report(out, list(files), tables, results)


def _as_text(source: Source, out: Path) -> str:
    path = Path(source)
    if path.resolve() in (out.resolve(), (out / RESULTS_NAME).resolve()):
        raise HeatcountError(f"--out {out} is also a source. Choose another folder, such as {out / 'report'}.")
    # What `train` returned stands for its checkpoint.
    if path.name == RUN_MODEL_NAME and (path.parent / "settings.yaml").exists():
        return str(path.parent)
    return os.fspath(source)


def _count_macs(measured: Sequence[Result]) -> None:
    """Once for each network."""
    counted: dict[str, int | None] = {}
    for result in sorted(measured, key=lambda result: result.macs is None):
        origin = result.provenance
        network = json.dumps([origin.architecture, origin.options], sort_keys=True)
        if network not in counted:
            counted[network] = result.macs or _macs_of(origin.architecture, origin.options)
        result.macs = counted[network]


def _macs_of(architecture: str | None, options: Mapping[str, Any]) -> int | None:
    if architecture is None:
        return None
    # Profiling belongs to export, so it plugs in from above.
    count_macs = entry_points(group="heatcount.benchmarks")["macs"].load()
    try:
        return count_macs(architecture, options)
    except HeatcountError as error:
        notify(f"Warning: {architecture} is left out of the figure of MACs. {error}")
        return None


def _warn_of_gaps(results: Results, tables: Sequence[Table]) -> None:
    if results.missing:
        notify(f"Warning: {len(results.missing)} cells are not scored yet, such as {results.missing[0]}.")
    if older := sum(result.errors is None for result in results.measured):
        notify(
            f"Warning: {older} cells were scored by an earlier heatcount, and have no paired test, MACs or provenance. "
            "To score them again, remove their examples-*.npz files and run their benchmark again."
        )
    for table in tables:
        if any(row.published for row in table.rows) and any(row.seeds[0].protocol != "paper" for row in table.measured):
            notify(f"Warning: {table.dataset} has published figures beside ones that --protocol paper did not score.")
        for row in table.measured:
            if not row.competes:
                notify(f"Warning: {row.name} is no few-label result, for an earlier model {seen_by(row.seeds)}.")
            if len({tuple(seed.provenance.plugins) for seed in row.seeds}) > 1:
                notify(f"Warning: the seeds of {row.name} at {row.labeled} ran different versions of its plug-in.")


def _text_files(results: Results, tables: Sequence[Table]) -> dict[str, bytes]:
    texts = {
        "results.tex": typesetting.latex(tables),
        "results.md": typesetting.markdown(tables, results),
        "results.csv": sheets.as_csv(sheets.summary_records(tables)),
        RESULTS_NAME: results.as_text(),
    }
    if results.measured:
        texts["provenance.csv"] = sheets.as_csv(sheets.provenance_records(tables))
    return {name: text.encode(errors="backslashreplace") for name, text in texts.items()}


def _earlier_files(out: Path) -> list[str]:
    if not (out / _FILE_LIST).exists():
        return []
    return [Path(line).name for line in read_text(out / _FILE_LIST).splitlines() if line]


def _check_files(out: Path, names: Iterable[str]) -> None:
    earlier = _earlier_files(out)
    check_derived_outputs("--out", [out / name for name in names], lambda path: path.name in earlier)


def _write_files(out: Path, files: Mapping[str, bytes]) -> None:
    """What an earlier report wrote and this one does not is removed, for it would show other results."""
    _check_files(out, files)
    stale = [name for name in _earlier_files(out) if name not in files]
    write_text(out / _FILE_LIST, "\n".join([*files, *stale]))
    for name, content in files.items():
        write_bytes(out / name, content)
    for name in stale:
        (out / name).unlink(missing_ok=True)
    write_text(out / _FILE_LIST, "\n".join(files))
