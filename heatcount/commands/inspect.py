"""`heatcount inspect`."""

from collections import defaultdict
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

from typer import Exit, Option

from heatcount.commands.options import DataArgument, JsonFlag, PersonClassOption, with_person_class
from heatcount.commands.outputs import check_derived_outputs
from heatcount.console import print_json, print_table, print_text, tracked
from heatcount.data import Dataset, open_dataset
from heatcount.data.inspection import Problem, dataset_problems, inspect_split
from heatcount.data.sample import Sample, spread
from heatcount.data.synthetic import is_synthetic
from heatcount.errors import HeatcountError
from heatcount.files import write_bytes
from heatcount.reporting.overlays import draw_points, picture_file

_SHOWN_OF_A_KIND = 5
_TALLIED = 3


def inspect(
    data: DataArgument,
    out: Annotated[Path | None, Option(help="Draw the points over both images, into this folder.")] = None,
    pictures: Annotated[int, Option(min=1, help="How many samples of each split to draw.")] = 6,
    as_json: JsonFlag = False,
    person_class: PersonClassOption = None,
) -> None:
    """Report a data set's sizes, counts and problems. Exits with 1 if a file is broken."""
    dataset = open_dataset(with_person_class(data, person_class))
    reports = {
        name: inspect_split(tracked(samples, f"Reading {name}"), name) for name, samples in dataset.splits.items()
    }
    problems = dataset_problems(dataset, reports)
    summary: dict[str, Any] = {
        "layout": dataset.layout,
        "synthetic": is_synthetic(dataset.folder),
        "splits": {name: report.as_json() for name, report in reports.items()},
        "problems": [asdict(problem) for problem in problems],
        "pictures": [],
    }
    if out:
        summary["pictures"] = _draw(dataset, out, pictures)
    if as_json:
        print_json(summary)
    else:
        synthetic = ", synthetic" if summary["synthetic"] else ""
        print_text(f"{dataset.source.path}: {dataset.layout} layout{synthetic}")
        _print_splits(summary["splits"])
        _print_problems(problems)
        if out:
            print_text(f"Drew {len(summary['pictures'])} samples into {out}.")
        else:
            print_text("--out DIR draws the points.")
    if any(problem.fatal for problem in problems):
        raise Exit(1)


def _draw(dataset: Dataset, out: Path, pictures: int) -> list[str]:
    chosen: dict[Path, Sample] = {}
    for name, samples in dataset.splits.items():
        labeled = [sample for sample in samples if sample.labeled]
        chosen |= {out / f"{name}-{sample.id}.png": sample for sample in spread(labeled or samples, pictures)}
    check_derived_outputs("--out", chosen)
    written = []
    for path, sample in chosen.items():
        # A broken file is among the reported problems already.
        with suppress(HeatcountError):
            write_bytes(path, picture_file(draw_points(sample.read(), sample.known_points())))
            written.append(str(path))
    return written


def _print_splits(splits: dict[str, dict[str, Any]]) -> None:
    rows = []
    for name, split in splits.items():
        people = "-"
        if split["people"]:
            people = "{min} / {mean:.1f} / {max}".format(**split["people"])
        rows.append(
            (name, split["samples"], split["labeled"], _tally(split["modalities"]), _tally(split["sizes"]), people)
        )
    print_table(("Split", "Samples", "Labelled", "Images", "Sizes", "People (min / mean / max)"), rows)
    other_classes = sorted({name for split in splits.values() for name in split["other_classes"]})
    if other_classes:
        print_text(f"Boxes not counted as people: {', '.join(other_classes)}")


def _tally(counts: dict[str, int]) -> str:
    if len(counts) == 1:
        return next(iter(counts))
    shown = [f"{name} ({count})" for name, count in counts.items()][:_TALLIED]
    if len(counts) > _TALLIED:
        shown.append(f"{len(counts) - _TALLIED} more")
    return ", ".join(shown)


def _print_problems(problems: list[Problem]) -> None:
    print_text(f"Problems: {len(problems) or 'none'}")
    by_kind = defaultdict(list)
    for problem in sorted(problems, key=lambda problem: not problem.fatal):
        by_kind[problem.code].append(problem.message)
    for messages in by_kind.values():
        for message in messages[:_SHOWN_OF_A_KIND]:
            print_text(f"  {message}")
        if len(messages) > _SHOWN_OF_A_KIND:
            print_text(f"  …and {len(messages) - _SHOWN_OF_A_KIND} more like these; --json lists them all.")
