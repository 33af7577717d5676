"""Writing a benchmark's tables and pictures from the cells that have finished."""

from collections.abc import Sequence
from pathlib import Path

from filelock import FileLock

from heatcount.files import write_text
from heatcount.training.benchmark import pictures, tables
from heatcount.training.benchmark.grid import Grid
from heatcount.training.benchmark.results import CellFolder
from heatcount.training.benchmark.summary import Line, summarize


def write_report(grid: Grid, folders: Sequence[CellFolder], split: str, out: Path) -> list[Line]:
    """Into the folder `out`. Returns the lines of its table."""
    out.mkdir(parents=True, exist_ok=True)
    # Shards that end together must not replace a whole report with an older one.
    with FileLock(out / ".lock"):
        lines = summarize(grid, folders, split)
        write_text(out / "results.md", tables.markdown(lines, split, grid.notes))
        write_text(out / "results.tex", tables.latex(lines, split))
        write_text(out / "results.csv", tables.summary_csv(lines))
        write_text(out / "seeds.csv", tables.seeds_csv(lines))
        if scored := [line for line in lines if line.by_seed]:
            pictures.plot_errors(scored, split, out / "errors.png")
        sheets: dict[tuple[str, str], dict[str, CellFolder]] = {}
        for folder in (folder for folder in folders if folder.is_finished(split)):
            sheets.setdefault((folder.cell.dataset, folder.cell.labeled), {}).setdefault(folder.cell.row, folder)
        for (dataset, labeled), first_seeds in sheets.items():
            examples = {row: folder.read_examples(split) for row, folder in first_seeds.items()}
            path = out / f"maps-{dataset}-{labeled.removesuffix('%')}-percent.png"
            pictures.draw_sheet(examples, f"{dataset}, {labeled} labels", path)
    return lines
