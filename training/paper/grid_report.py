"""The tables and pictures that `heatcount benchmark` keeps up to date, from the cells that have finished."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock

from heatcount.files import write_bytes, write_text
from heatcount.training.benchmark.grid import Grid
from heatcount.training.benchmark.results import CellFolder
from heatcount.training.paper import figures, sheets, typesetting
from heatcount.training.paper.records import SEEN_BEFORE, Published, Results
from heatcount.training.paper.rows import Row, Table
from heatcount.training.paper.sources import read_cell


@dataclass(frozen=True)
class GridReport:
    """What the command prints."""

    markdown: str
    records: list[sheets.Record]


def write_grid_report(grid: Grid, folders: Sequence[CellFolder], split: str, out: Path) -> GridReport:
    """Into the folder `out`."""
    out.mkdir(parents=True, exist_ok=True)
    # Shards that end together must not replace a whole report with an older one.
    with FileLock(out / ".lock"):
        tables = [_table(grid, dataset, folders, split) for dataset in grid.datasets]
        markdown = typesetting.markdown(tables, Results(notes=grid.notes), typesetting.GAIN)
        report = GridReport(markdown, sheets.gain_records(tables))
        write_text(out / "results.md", report.markdown)
        write_text(out / "results.tex", typesetting.latex(tables, typesetting.GAIN))
        write_text(out / "results.csv", sheets.as_csv(report.records))
        if seeds := sheets.provenance_records(tables):
            write_text(out / "seeds.csv", sheets.as_csv(seeds))
            _write_pictures([table for table in tables if table.measured], out)
    return report


def _write_pictures(tables: Sequence[Table], out: Path) -> None:
    pictures = {"errors": figures.error_by_labels(tables)} | figures.map_sheets(tables)
    for earlier in out.glob("maps-*-percent.png"):
        if earlier.stem not in pictures:
            earlier.unlink()
    for name, figure in pictures.items():
        write_bytes(out / f"{name}.png", figures.rendered(figure, "png"))


def _table(grid: Grid, dataset: str, folders: Sequence[CellFolder], split: str) -> Table:
    """A row for each of the grid's at each ratio, finished or not, and one for each published result."""
    rows: dict[tuple[str, str], Row] = {}
    for folder in (folder for folder in folders if folder.cell.dataset == dataset):
        cell = folder.cell
        row = rows.setdefault((cell.labeled, cell.row), Row(cell.row, cell.labeled))
        if folder.scores(split):
            row.seeds.append(read_cell(folder.root, cell.name, split, [cell.settings.data[0].path.name]))
    for row in rows.values():
        if any(seed.labeled == SEEN_BEFORE for seed in row.seeds):
            if len(grid.labeled) > 1:
                row.name = f"{row.name} (labeled={row.labeled})"
            row.labeled = SEEN_BEFORE
    published = []
    for (labeled, name), row in rows.items():
        baseline = rows.get((labeled, grid.rows[name].baseline or ""))
        if baseline and SEEN_BEFORE not in (row.labeled, baseline.labeled):
            row.baseline = baseline
        if split == "test" and (values := grid.published_figures(dataset, name, labeled)):
            its_own = Published(dataset=dataset, labeled=labeled, row=name, figures=values)
            published.append(Row(name, labeled, published=its_own))
    return Table(dataset, [*rows.values(), *published])
