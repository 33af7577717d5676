"""Gathering results into the rows of tables: which are seeds of one experiment, and what each is compared with."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from statistics import fmean, stdev
from typing import Any

from heatcount.errors import unknown_choice
from heatcount.scoring.comparison import Comparison, compare_errors
from heatcount.training.paper.records import SEEN_BEFORE, Published, Result, Results
from heatcount.work import Work

METRICS = ("game0", "game1", "game2", "game3", "rmse")

_MOST_NAMED_DIFFERENCES = 2


@dataclass(eq=False)
class Row:
    """One experiment at one ratio: the seeds that have finished, or else a published result."""

    name: str
    labeled: str
    seeds: list[Result] = field(default_factory=list)
    published: Published | None = None
    baseline: "Row | None" = None
    against_baseline: Comparison | None = None
    against_best: Comparison | None = None

    @property
    def competes(self) -> bool:
        """Whether it may be compared with others. It may not if an earlier model had seen its data."""
        return self.labeled != SEEN_BEFORE

    @property
    def share(self) -> float:
        """The labelled images, in percent. A row that does not compete comes after all the others."""
        return float(self.labeled.removesuffix("%")) if self.competes else math.inf

    @property
    def gain(self) -> float | None:
        """The mean of the percentages by which GAME(0) and RMSE fall from the baseline's, over the seeds of both."""
        before = {each.seed: each for each in self.baseline.seeds} if self.baseline else {}
        shared = [each for each in self.seeds if each.seed in before]
        falls = []
        for error_of in (lambda result: result.game[0], lambda result: result.rmse):
            old = sum(error_of(before[each.seed]) for each in shared)
            new = sum(error_of(each) for each in shared)
            if not old:
                return None
            falls.append(100 * (old - new) / old)
        return fmean(falls)

    @property
    def means(self) -> list[float | None]:
        """GAME(0–3) and RMSE. A paper may have left some out."""
        if self.published:
            return list(self.published.figures)
        if not self.seeds:
            return [None] * len(METRICS)
        return [fmean(values) for values in self._by_metric()]

    @property
    def deviations(self) -> list[float | None]:
        """The sample standard deviations over the seeds, which takes two."""
        if len(self.seeds) < 2:
            return [None] * len(METRICS)
        return [stdev(values) for values in self._by_metric()]

    def _by_metric(self) -> list[tuple[float, ...]]:
        return list(zip(*((*seed.game, seed.rmse) for seed in self.seeds), strict=True))


@dataclass
class Table:
    """The rows that were scored on the same images in the same way."""

    dataset: str
    rows: list[Row] = field(default_factory=list)

    @property
    def measured(self) -> list[Row]:
        """The rows that have a finished seed."""
        return [row for row in self.rows if row.seeds]

    def blocks(self) -> dict[str, list[Row]]:
        """The rows at each ratio, from the fewest labels to the most."""
        blocks = defaultdict(list)
        for row in sorted(self.rows, key=lambda row: row.share):
            blocks[row.labeled].append(row)
        return dict(blocks)


def build_tables(results: Results, against: str | None = None) -> list[Table]:
    """`against` names the row that every other is tested against, in place of each one's own baseline."""
    tables = [Table(name, _gather_seeds(own)) for name, own in _by_dataset(results.measured).items()]
    names = list(dict.fromkeys(row.name for table in tables for row in table.rows))
    if against is not None and against not in names:
        raise unknown_choice("row", against, names)
    for table in tables:
        for block in table.blocks().values():
            if block[0].competes:
                _compare_within(block, against)
    for published in results.published:
        table = _table_named(published.dataset, tables)
        table.rows.append(Row(published.row, published.labeled, published=published))
    return tables


def best_measured(block: Sequence[Row]) -> Row:
    """By GAME(0)."""
    return min((row for row in block if row.seeds), key=lambda row: fmean(seed.game[0] for seed in row.seeds))


def earlier_models_of(seeds: Sequence[Result]) -> str:
    """Such as "started from lite and was taught by large". Empty if they built on no finished model."""
    return " and ".join(dict.fromkeys(model for seed in seeds for model in seed.provenance.earlier_models or ()))


def seen_by(seeds: Sequence[Result]) -> str | None:
    """What such a model had seen, if that spoils any of them."""
    return next((seed.provenance.seen for seed in seeds if seed.provenance.seen), None)


def _table_named(dataset: str, tables: list[Table]) -> Table:
    for table in tables:
        if table.dataset.casefold() == dataset.casefold():
            return table
    tables.append(Table(dataset))
    return tables[-1]


def _by_dataset(measured: Sequence[Result]) -> dict[str, list[Result]]:
    """The images' fingerprint decides, not their folder's name, so a table never mixes two test sets."""
    names: dict[tuple[str, str], str] = {}
    by_name: dict[str, list[Result]] = defaultdict(list)
    for result in measured:
        key = (result.provenance.scored_fingerprint or result.dataset, result.protocol)
        if key not in names:
            names[key] = result.dataset
            if any(name.casefold() == result.dataset.casefold() for name in by_name):
                names[key] = f"{result.dataset} ({key[0][:8]}, {result.protocol} protocol)"
        by_name[names[key]].append(result)
    return by_name


def _gather_seeds(measured: Sequence[Result]) -> list[Row]:
    rows: list[Row] = []
    for result in measured:
        alike = [row for row in rows if _is_same_experiment(row.seeds[0], result)]
        if any((seed.seed, seed.game) == (result.seed, result.game) for row in alike for seed in row.seeds):
            # The same result, from two sources.
            continue
        with_room = [row for row in alike if all(seed.seed != result.seed for seed in row.seeds)]
        if with_room:
            with_room[0].seeds.append(result)
        else:
            rows.append(Row(result.row, result.labeled, [result]))
    namesakes = defaultdict(list)
    for row in rows:
        namesakes[row.name, row.labeled].append(row)
    for group in namesakes.values():
        _tell_apart(group)
    return rows


def _is_same_experiment(first: Result, second: Result) -> bool:
    same_models = first.provenance.earlier_models == second.provenance.earlier_models
    return (
        (first.row, first.labeled) == (second.row, second.labeled) and same_models and not _differences(first, second)
    )


def _differences(first: Result, second: Result) -> list[str]:
    """The names of the settings in which they differ."""
    return Work(first.settings).differences(second.settings)


def _tell_apart(namesakes: Sequence[Row]) -> None:
    """Add to their names the few settings in which they differ, or else where they came from."""
    if len(namesakes) == 1:
        return
    firsts = [row.seeds[0] for row in namesakes]
    differing = list(dict.fromkeys(name for first in firsts for name in _differences(firsts[0], first)))
    labels = [", ".join(_assignment(name, first.settings) for name in differing) for first in firsts]
    if len(differing) > _MOST_NAMED_DIFFERENCES or len(set(labels)) < len(labels):
        labels = [first.source for first in firsts]
    if len(set(labels)) < len(labels):
        labels = [f"{label}, {number}" for number, label in enumerate(labels, 1)]
    for row, label in zip(namesakes, labels, strict=True):
        row.name = f"{row.name} ({label})"


def _assignment(name: str, settings: dict[str, Any]) -> str:
    return f"{name.rpartition('.')[2]}={settings.get(name, 'default')}"


def _compare_within(block: Sequence[Row], against: str | None) -> None:
    best = best_measured(block)
    for row in block:
        row.baseline = _baseline(row, block, against)
        if row.baseline:
            row.against_baseline = _paired_test(row.baseline, row)
        if row is not best:
            row.against_best = _paired_test(best, row)


def _baseline(row: Row, block: Sequence[Row], against: str | None) -> Row | None:
    if against is not None:
        return next((other for other in block if other.name == against and other is not row), None)
    own = row.seeds[0]
    if _is_labels_alone(own) and own.baseline in (None, _default_name(own)):
        return None
    candidates = [other for other in block if other is not row and own.baseline in _names_of(other.seeds[0])]
    return min(candidates, key=lambda other: len(_differences(other.seeds[0], own)), default=None)


def _is_labels_alone(result: Result) -> bool:
    return result.settings.get("method") == "supervised"


def _default_name(result: Result) -> str:
    """What a run's row is called unless the user names it."""
    return f"{result.provenance.architecture} {result.settings.get('method')}"


def _names_of(result: Result) -> tuple[str, str]:
    return result.row, _default_name(result)


def _paired_test(a: Row, b: Row) -> Comparison | None:
    """None for cells that an earlier release scored, which kept no error for each image."""
    errors_a = [seed.errors for seed in a.seeds if seed.errors]
    errors_b = [seed.errors for seed in b.seeds if seed.errors]
    if len(errors_a) < len(a.seeds) or len(errors_b) < len(b.seeds):
        return None
    return compare_errors(errors_a, errors_b)
