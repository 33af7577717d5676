"""A grid's file, and the cells that it spans."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, NonNegativeInt, PositiveFloat, ValidationError, model_validator

from heatcount.data import DataSource
from heatcount.errors import HeatcountError, invalid_fields, unknown_choice
from heatcount.files import check_format_version, read_text
from heatcount.splits import parse_ratio
from heatcount.training.benchmark.shipped import find_grid
from heatcount.training.config.settings import Settings, merge, parse_yaml, read_recipe, validate_settings
from heatcount.training.recipes import find_recipe

GRID_FORMAT_VERSION = 1
_SET_BY_THE_GRID = ("data", "labeled", "labeled_list", "seed")

# Names become folders and cells of spreadsheets, so they hold nothing that either would interpret.
Name = Annotated[str, Field(pattern=r"^\w([\w+. -]{0,58}[\w+])?$")]
Figures = tuple[float | None, float | None, float | None, float | None, float | None]


class AdaptOptions(BaseModel):
    """Of a row that runs `heatcount adapt`."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    frames: Literal["even", "suggest"] = "even"
    """Which frames keep their labels: the ratio's evenly spaced ones, or as many that `suggest` names."""
    minutes: PositiveFloat = 15


class Row(BaseModel):
    """Any further keys are training settings."""

    model_config = ConfigDict(extra="allow", frozen=True, coerce_numbers_to_str=True)

    config: str | None = None
    baseline: str | None = None
    """The labels-only row that the gain is measured against."""
    model: str | None = None
    """Score this model in place of training one."""
    adapt: AdaptOptions | None = None
    """Run `heatcount adapt` in place of `train`, and score the model that it hands over."""


class Grid(BaseModel):
    """As its YAML file has it."""

    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True)

    format_version: int = GRID_FORMAT_VERSION
    datasets: dict[Name, DataSource] = Field(min_length=1)
    labeled: list[str] = Field(min_length=1)
    seeds: list[NonNegativeInt] = Field([0], min_length=1)
    split: Literal["test", "val"] = "test"
    settings: dict[str, Any] = {}
    rows: dict[Name, Row] = Field(min_length=1)
    published: dict[str, dict[str, dict[str, Figures]]] = {}
    """By data set, row and ratio: GAME(0–3) and RMSE."""
    notes: list[str] = []

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        axes: dict[str, list[Any]] = {
            "datasets": [name.casefold() for name in self.datasets],
            "rows": [name.casefold() for name in self.rows],
            "labeled": [percent(ratio) for ratio in self.labeled],
            "seeds": self.seeds,
        }
        for axis, values in axes.items():
            if len(set(values)) < len(values):
                raise ValueError(f"{axis} has the same entry twice")
        for name, row in self.rows.items():
            if row.baseline is not None and row.baseline not in self.rows:
                raise ValueError(f"the baseline of {name}, {row.baseline}, is not a row")
            if row.model and (row.config or row.model_extra):
                raise ValueError(f"{name} scores a ready model, so it takes no training settings")
            if row.adapt and (row.config or row.model_extra or row.model):
                raise ValueError(f"{name} runs adapt, so it takes no model and no training settings")
        return self

    def published_figures(self, dataset: str, row: str, labeled: str) -> Figures | None:
        """None unless the grid lists them."""
        by_ratio = self.published.get(dataset, {}).get(row, {})
        return next((figures for ratio, figures in by_ratio.items() if percent(ratio) == labeled), None)


@dataclass(frozen=True)
class Cell:
    """One row on one data set, at one ratio and with one seed."""

    dataset: str
    labeled: str
    row: str
    seed: int
    settings: Settings
    model: str | None
    adapt: AdaptOptions | None = None

    @property
    def name(self) -> str:
        """Also its folder, below the benchmark's."""
        return f"{self.dataset}/{self.labeled.removesuffix('%')}-percent/{self.row}/seed-{self.seed}"


def percent(ratio: str) -> str:
    """`0.05` and `5%` both become `5%`."""
    return f"{float(100 * parse_ratio(ratio)):g}%"


def read_grid(
    name: str,
    data: Mapping[str, str],
    changes: Mapping[str, Any],
    trial: Mapping[str, str] | None = None,
    baseline: str | None = None,
) -> tuple[Grid, list[Cell]]:
    """`data` gives data sets other paths, and `changes` are settings laid over every cell's.

    `trial` names an `arch`, `method` or `loss`. The one row is then the row `baseline` with these in it.
    """
    path = find_grid(name)
    values = parse_yaml(read_text(path), str(path))
    if not isinstance(values, dict):
        raise HeatcountError(f"{path} is not a grid. It needs `datasets`, `labeled` and `rows`.")
    if isinstance(version := values.get("format_version"), int):
        check_format_version(version, GRID_FORMAT_VERSION, path)
    try:
        grid = Grid.model_validate(values)
    except ValidationError as error:
        raise invalid_fields(str(path), error) from error
    if trial:
        grid = _with_one_row(grid, trial, baseline)
    sources = {name: source.model_dump(exclude_unset=True) for name, source in grid.datasets.items()}
    for dataset, place in data.items():
        if dataset not in sources:
            raise unknown_choice("data set", dataset, sources)
        sources[dataset] |= DataSource.parse(place).model_dump(exclude_unset=True)
    rows = {name: _row_settings(grid, name, path, changes) for name in grid.rows}
    cells = []
    for dataset, ratio, row, seed in product(sources, grid.labeled, rows, grid.seeds):
        own = rows[row] | {"data": sources[dataset], "labeled": ratio, "labeled_list": None, "seed": seed}
        settings = validate_settings(own, f"{path}, row {row}")
        cells.append(Cell(dataset, percent(ratio), row, seed, settings, grid.rows[row].model, grid.rows[row].adapt))
    return grid, cells


def _row_settings(grid: Grid, name: str, path: Path, changes: Mapping[str, Any]) -> dict[str, Any]:
    row = grid.rows[name]
    values = read_recipe(find_recipe(row.config, path.parent)) if row.config else {}
    for layer in (grid.settings, row.model_extra or {}, changes):
        if fixed := [setting for setting in _SET_BY_THE_GRID if setting in layer]:
            raise HeatcountError(f"{path}: {fixed[0]} is set by `datasets`, `labeled` and `seeds`. Change it there.")
        values = merge(values, layer)
    return values


def _with_one_row(grid: Grid, trial: Mapping[str, str], baseline: str | None) -> Grid:
    """In place of the grid's rows, a copy of its baseline with the `trial`'s method, network or loss."""
    trainable = {name: row for name, row in grid.rows.items() if not (row.model or row.adapt)}
    if baseline is None:
        baselines = [row.baseline for row in grid.rows.values() if row.baseline in trainable]
        baseline = next(iter(baselines or trainable), "")
    if baseline not in trainable:
        raise unknown_choice("row to build on", baseline, trainable)
    settings = merge(trainable[baseline].model_extra or {}, trial)
    row = Row(config=trainable[baseline].config, baseline=baseline, **settings)
    name = "+".join(trial.values())
    if name in grid.rows:
        # Its folder and its line in a report must not be taken for those of the grid's own row.
        name = f"{baseline}+{name}"
    return grid.model_copy(update={"rows": {name: row}})
