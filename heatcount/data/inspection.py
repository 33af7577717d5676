"""What is in a data set, and what is wrong with it. Faults are collected, so one pass shows them all."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from heatcount.data.dataset import Dataset
from heatcount.data.empty_frames import empty_frames_question
from heatcount.data.folders import UNSPLIT
from heatcount.data.marks import UnnamedClassesError
from heatcount.data.sample import Sample
from heatcount.errors import HeatcountError
from heatcount.imaging.input_checks import check_pair

_FEW = 0.2


@dataclass(frozen=True)
class Problem:
    """One fault in one file."""

    code: str
    message: str
    fatal: bool = False
    """Training or evaluating on this file would stop."""


@dataclass
class SplitReport:
    """What one split holds. `counts` has the people of each labelled image."""

    samples: int = 0
    modalities: Counter[str] = field(default_factory=Counter)
    sizes: Counter[str] = field(default_factory=Counter)
    counts: list[int] = field(default_factory=list)
    other_classes: set[str] = field(default_factory=set)
    maybe_unlabeled: list[Path] = field(default_factory=list)
    with_ignored_areas: int = 0
    problems: list[Problem] = field(default_factory=list)

    def as_json(self) -> dict[str, Any]:
        """An entry of `inspect`'s `splits`."""
        people = self.counts and {
            "total": sum(self.counts),
            "min": min(self.counts),
            "mean": float(np.mean(self.counts)),
            "max": max(self.counts),
        }
        return {
            "samples": self.samples,
            "labeled": len(self.counts),
            "modalities": dict(self.modalities.most_common()),
            "sizes": dict(self.sizes.most_common()),
            "people": people or None,
            "other_classes": sorted(self.other_classes),
            "with_ignored_areas": self.with_ignored_areas,
        }


def inspect_split(samples: Iterable[Sample], name: str = "test") -> SplitReport:
    """Read every image and label of the split `name`."""
    report = SplitReport()
    unlabeled = []
    lone = []
    for sample in samples:
        report.samples += 1
        if sample.rgb and sample.thermal:
            report.modalities["both"] += 1
        else:
            modality = "rgb" if sample.rgb else "thermal"
            report.modalities[modality] += 1
            lone.append(sample)
        size = _inspect_images(sample, report)
        if sample.labeled:
            _inspect_label(sample, size, report)
        else:
            unlabeled.append(sample)
    # Training learns from unlabelled frames. In a folder without splits, only a few of them look like an oversight.
    if name == "train" or (name == UNSPLIT and len(unlabeled) > _FEW * report.samples):
        unlabeled = []
    # Only where it is the exception: whole sets without labels, or from one camera, are normal.
    for code, fault, affected in (("unlabeled", "label file", unlabeled), ("unpaired", "partner image", lone)):
        if len(affected) < report.samples:
            report.problems += [Problem(code, f"{sample.frame_path} has no {fault}.") for sample in affected]
    return report


def dataset_problems(dataset: Dataset, reports: dict[str, SplitReport]) -> list[Problem]:
    """Those of each split's report, and those of the data set as a whole."""
    problems = [problem for report in reports.values() for problem in report.problems]
    problems += [Problem("orphan_label", f"{path} has no image.") for path in dataset.orphan_labels]
    problems += [Problem("unread_file", f"{path} was not read: {reason}.") for path, reason in dataset.unread.items()]
    doubtful = [path for report in reports.values() for path in report.maybe_unlabeled]
    if doubtful and dataset.source.empty is None:
        labeled = sum(len(report.counts) for report in reports.values())
        problems.append(Problem("maybe_unlabeled", str(empty_frames_question(doubtful, labeled, dataset.source))))
    first_split: dict[object, str] = {}
    for split, samples in dataset.splits.items():
        for sample in samples:
            other = first_split.setdefault(sample.frame_path, split)
            if other != split:
                problems.append(Problem("shared_image", f"{sample.frame_path} is in both {other} and {split}."))
    others = sorted({name for report in reports.values() for name in report.other_classes})
    if others and not any(sum(report.counts) for report in reports.values()):
        message = f"No box is of class {' or '.join(dataset.source.box_classes)}. Choose from {', '.join(others)}"
        problems.append(
            Problem("no_people", f"{message}, with --person-class or as in {dataset.source.path}::class={others[0]}")
        )
    return problems


def _inspect_images(sample: Sample, report: SplitReport) -> tuple[int, int] | None:
    try:
        pair = sample.read()
    except HeatcountError as error:
        report.problems.append(Problem("broken_image", str(error), fatal=True))
        return None
    report.sizes["{}x{}".format(*pair.size)] += 1
    report.problems += [Problem(found.code, f"{sample.frame_path}: {found.message}") for found in check_pair(pair)]
    return pair.size


def _inspect_label(sample: Sample, size: tuple[int, int] | None, report: SplitReport) -> None:
    try:
        label = sample.label()
    except UnnamedClassesError:
        raise
    except HeatcountError as error:
        report.problems.append(Problem("broken_label", str(error), fatal=True))
        return
    points = label.points
    report.counts.append(len(points))
    report.other_classes |= label.other_classes
    report.with_ignored_areas += bool(label.ignored)
    if label.maybe_unlabeled:
        report.maybe_unlabeled.append(sample.frame_path)
    notes = [("label_note", note) for note in label.notes]
    if size:
        is_outside = ((points < 0) | (points > size)).any(axis=1)
        outside = int(is_outside.sum())
        if outside:
            notes.append(("points_outside", f"{outside} of {len(points)} points lie outside the frame"))
    repeated = len(points) - len(np.unique(points, axis=0))
    if repeated:
        notes.append(("repeated_points", f"{repeated} of {len(points)} points repeat another exactly"))
    if len(points) > 1 and ((points >= 0) & (points <= 1)).all():
        notes.append(("fractional_points", "every coordinate is within 0…1, but points are read as pixels"))
    report.problems += [Problem(code, f"{sample.label_path}: {note}.") for code, note in notes]
