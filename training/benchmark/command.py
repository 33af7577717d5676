"""`heatcount benchmark`."""

import re
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from heatcount.commands.options import JsonFlag
from heatcount.commands.plugins import PluginOption
from heatcount.console import notify, print_json, print_table, print_text
from heatcount.errors import HeatcountError, needs_extra
from heatcount.training.plugins import load_plugins


def benchmark(
    grid: Annotated[str, Argument(help="A YAML grid, or a shipped one's name.")],
    out: Annotated[Path, Option(help="The folder of its runs and reports.")],
    data: Annotated[list[str] | None, Option(metavar="NAME=DATA", help="Where one of its data sets is.")] = None,
    split: Annotated[Literal["test", "val"] | None, Option(help="What to score.", show_default="the grid's")] = None,
    only: Annotated[list[str] | None, Option(help="Run only cells named like this, as in '*/BL/*'.")] = None,
    shard: Annotated[str, Option(metavar="K/N", help="Run every N-th cell, from the K-th.")] = "1/1",
    assignments: Annotated[
        list[str] | None, Option("--set", metavar="NAME=VALUE", help="A training setting for every cell.")
    ] = None,
    list_cells: Annotated[bool, Option("--list", help="Show the cells, and run none.")] = False,
    report_only: Annotated[bool, Option("--report-only", help="Write the tables and pictures, and run none.")] = False,
    as_json: JsonFlag = False,
    plugins: PluginOption = None,
    method: Annotated[str | None, Option(help="In place of the grid's rows, run its baseline by this method.")] = None,
    arch: Annotated[str | None, Option(help="As --method, with this network.")] = None,
    loss: Annotated[str | None, Option(help="As --method, with this loss.")] = None,
    baseline: Annotated[
        str | None, Option(metavar="ROW", help="The row that these three change.", show_default="the first baseline")
    ] = None,
) -> None:
    """Train and score data sets × label ratios × methods × seeds. Run it again to continue."""
    with needs_extra("train", "The benchmark"):
        from heatcount.training.benchmark import running
        from heatcount.training.benchmark.grid import read_grid
        from heatcount.training.benchmark.manifest import record_grid
        from heatcount.training.benchmark.results import CellFolder
        from heatcount.training.config.settings import parse_assignments
        from heatcount.training.engine import replicas
        from heatcount.training.paper.grid_report import write_grid_report

    if replicas.count() > 1:
        raise HeatcountError("A benchmark's cells each use one process. In place of torchrun, give each a --shard.")
    load_plugins(plugins or ())
    trial = {name: value for name, value in (("arch", arch), ("method", method), ("loss", loss)) if value}
    if baseline and not trial:
        raise HeatcountError("--baseline is the row that --method, --arch or --loss changes. Add one of them.")
    # The cells share the features of a frozen backbone, which cost more than training a head on them.
    changes = {"cache_dir": out / "features"} | parse_assignments(assignments or [])
    plan, cells = read_grid(grid, dict(map(_parse_place, data or [])), changes, trial, baseline)
    split = split or plan.split
    folders = [CellFolder(cell, out) for cell in cells]
    for pattern in only or []:
        if not any(fnmatchcase(cell.name, pattern) for cell in cells):
            raise HeatcountError(f"--only {pattern} matches no cell. They are named like {cells[0].name}.")
    chosen = [folder for folder in folders if any(fnmatchcase(folder.cell.name, name) for name in only or ["*"])]
    chosen = chosen[_parse_shard(shard)]
    finished = {folder.cell.name: folder.is_finished(split) for folder in folders}
    if list_cells:
        states = {folder.cell.name: "finished" if finished[folder.cell.name] else "to run" for folder in chosen}
        if as_json:
            print_json({"cells": states})
        else:
            print_table(("Cell", "State"), states.items())
        return
    running.warn_of_edited_plugins(folders, split)
    running.warn_of_removed_forms(folders)
    to_run = [] if report_only else chosen
    failures = running.run_cells(to_run, split, on_start=lambda: record_grid(plan, cells, out))
    destination = out / f"report-{split}"
    report = write_grid_report(plan, folders, split, destination)
    done = sum(record["seeds"] for record in report.records)
    notify(f"{done} of {len(cells)} cells are scored. The tables and pictures are in {destination}.")
    if failures:
        causes = "\n".join(f"  {name}: {cause}" for name, cause in failures.items())
        raise HeatcountError(f"These cells failed, and the same command tries them again:\n{causes}")
    if as_json:
        print_json({"split": split, "cells": len(cells), "finished": done, "results": report.records})
    else:
        print_text(report.markdown.rstrip())


def _parse_place(text: str) -> tuple[str, str]:
    name, _, place = text.partition("=")
    if not place:
        raise HeatcountError(f"--data {text} does not say which data set it is. Write it like --data RGBT-CC=FOLDER.")
    return name, place


def _parse_shard(text: str) -> slice:
    parts = re.fullmatch(r"(\d+)/(\d+)", text)
    if not parts or not 1 <= int(parts[1]) <= int(parts[2]):
        raise HeatcountError(f"--shard {text} is not K/N with K from 1 to N. Write it like --shard 3/8.")
    return slice(int(parts[1]) - 1, None, int(parts[2]))
