"""A benchmark's results as Markdown, LaTeX and CSV."""

import csv
import io
from collections.abc import Iterable, Sequence
from itertools import zip_longest
from typing import Any

from tabulate import tabulate

from heatcount.training.benchmark.summary import METRICS, Line

_HEADINGS = ("GAME(0)", "GAME(1)", "GAME(2)", "GAME(3)", "RMSE")
_MISSING = "–"


def markdown(lines: Sequence[Line], split: str, notes: Sequence[str]) -> str:
    """A table for each data set, and then the notes."""
    parts = [
        f"Errors on the {split} split, as the mean ± standard deviation over seeds. The gain is the mean of the "
        "percentages by which GAME(0) and RMSE fall against the row's labels-only baseline."
    ]
    for dataset, own in _by_dataset(lines).items():
        parts += [f"## {dataset}", _table(own, "github")]
    return "\n\n".join([*parts, *notes]) + "\n"


def latex(lines: Sequence[Line], split: str) -> str:
    """A booktabs `tabular` for each data set."""
    tables = (
        f"% {dataset}, {split} split. Needs the booktabs package.\n{_table(own, 'latex_booktabs')}\n"
        for dataset, own in _by_dataset(lines).items()
    )
    return "\n".join(tables).replace("±", r"$\pm$").replace(_MISSING, "--")


def records(lines: Sequence[Line]) -> list[dict[str, Any]]:
    """The `results` of `heatcount benchmark --json`."""
    return [
        {"dataset": line.dataset, "labeled": line.labeled, "method": line.row, "seeds": len(line.by_seed)}
        | dict(zip_longest(METRICS, line.means))
        | dict(zip_longest((f"{metric}_deviation" for metric in METRICS), line.deviations))
        | {"gain_percent": line.gain}
        | dict(zip_longest((f"published_{metric}" for metric in METRICS), line.published or ()))
        for line in lines
    ]


def summary_csv(lines: Sequence[Line]) -> str:
    """The `records`."""
    rows = records(lines)
    return _csv([list(rows[0]), *(row.values() for row in rows)])


def seeds_csv(lines: Sequence[Line]) -> str:
    """Each finished cell's errors."""
    rows = [
        (line.dataset, line.labeled, line.row, seed, *errors) for line in lines for seed, errors in line.by_seed.items()
    ]
    return _csv([("dataset", "labeled", "method", "seed", *METRICS), *rows])


def _csv(rows: Iterable[Iterable[Any]]) -> str:
    text = io.StringIO()
    rounded = ([round(value, 4) if isinstance(value, float) else value for value in row] for row in rows)
    csv.writer(text, lineterminator="\n").writerows(rounded)
    return text.getvalue()


def _by_dataset(lines: Sequence[Line]) -> dict[str, list[Line]]:
    return {line.dataset: [other for other in lines if other.dataset == line.dataset] for line in lines}


def _table(lines: Sequence[Line], style: str) -> str:
    with_published = any(line.published for line in lines)
    rows = []
    for line in lines:
        errors = [
            _number(mean) + ("" if deviation is None else f" ± {deviation:.2f}")
            for _, mean, deviation in zip_longest(METRICS, line.means, line.deviations)
        ]
        gain = _MISSING if line.gain is None else f"{line.gain:.1f}%"
        published = f"{_number(line.published[0])} / {_number(line.published[-1])}" if line.published else _MISSING
        rows.append([line.labeled, line.row, len(line.by_seed), *errors, gain, *[published] * with_published])
    headings = ["Labels", "Method", "Seeds", *_HEADINGS, "Gain", *["Published GAME(0) / RMSE"] * with_published]
    return tabulate(rows, headings, style, disable_numparse=True)


def _number(value: float | None) -> str:
    return _MISSING if value is None else f"{value:.2f}"
