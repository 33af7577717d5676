"""Scores gathered over seeds, with the gain over labels alone."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean, stdev

from heatcount.training.benchmark.grid import Figures, Grid
from heatcount.training.benchmark.results import CellFolder

METRICS = ("game0", "game1", "game2", "game3", "rmse")


@dataclass(frozen=True)
class Line:
    """One row on one data set at one ratio."""

    dataset: str
    labeled: str
    row: str
    by_seed: dict[int, list[float]]
    """`METRICS` for each finished seed."""
    gain: float | None
    published: Figures | None

    @property
    def means(self) -> list[float]:
        """Of `METRICS` over the seeds; empty before any has finished."""
        return [fmean(values) for values in zip(*self.by_seed.values(), strict=True)]

    @property
    def deviations(self) -> list[float]:
        """The sample standard deviation; none for one seed."""
        return [stdev(values) for values in zip(*self.by_seed.values(), strict=True) if len(values) > 1]


def summarize(grid: Grid, folders: Sequence[CellFolder], split: str) -> list[Line]:
    """A line for each row, finished or not, in the grid's order."""
    found: dict[tuple[str, str, str], dict[int, list[float]]] = defaultdict(dict)
    for folder in folders:
        by_seed = found[folder.cell.dataset, folder.cell.labeled, folder.cell.row]
        if scores := folder.scores(split):
            by_seed[folder.cell.seed] = [*scores["game"], scores["rmse"]]
    return [
        Line(
            dataset,
            labeled,
            row,
            by_seed,
            average_gain(found.get((dataset, labeled, grid.rows[row].baseline or ""), {}), by_seed),
            grid.published_figures(dataset, row, labeled) if split == "test" else None,
        )
        for (dataset, labeled, row), by_seed in found.items()
    ]


def average_gain(baseline: Mapping[int, Sequence[float]], method: Mapping[int, Sequence[float]]) -> float | None:
    """The mean of the percentages by which GAME(0) and RMSE fall, over the seeds that both have finished."""
    seeds = baseline.keys() & method.keys()
    falls = []
    for metric in (0, -1):
        old = sum(baseline[seed][metric] for seed in seeds)
        new = sum(method[seed][metric] for seed in seeds)
        if not old:
            return None
        falls.append(100 * (old - new) / old)
    return fmean(falls)
