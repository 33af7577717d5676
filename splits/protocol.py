"""Which training images keep their labels."""

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path

from heatcount.data import Dataset, Sample, benchmark_order
from heatcount.errors import HeatcountError
from heatcount.files import read_text


@dataclass(frozen=True)
class Split:
    """One data set's training images, divided by whether a run may read their labels."""

    labeled: list[Sample]
    unlabeled: list[Sample]
    """Stripped of their labels, so that nothing downstream can read them."""
    missing_labels: list[str]
    """Ids that were chosen but have no label file, and so are unlabelled."""


def parse_ratio(text: str | float) -> Fraction:
    """`5%`, `0.05` or `1/20`, exactly: in floating point, 29% of 100 images would be 28."""
    written = str(text).strip()
    try:
        ratio = Fraction(written.removesuffix("%").strip())
        if written.endswith("%"):
            ratio /= 100
    except (ValueError, ZeroDivisionError):
        ratio = Fraction(0)
    if not 0 < ratio <= 1:
        raise HeatcountError(f"'{written}' is not a share above 0 and up to 100%. Write it like 5% or 0.05.")
    return ratio


def choose_labeled(ids: Iterable[str], ratio: Fraction) -> list[str]:
    """Of N sorted names, the n = ⌊ratio·N⌋ at positions ⌊kN/n⌋."""
    ordered = sorted(ids, key=benchmark_order)
    chosen = int(ratio * len(ordered))
    return [ordered[k * len(ordered) // chosen] for k in range(chosen)]


def split_by_ratio(dataset: Dataset, ratio: Fraction) -> Split:
    """Label the images that `choose_labeled` picks. Held-out images count in the choice, but are in neither list."""
    ids = [sample.id for sample in dataset.training_with_holdout()]
    chosen = choose_labeled(ids, ratio)
    if not chosen:
        raise HeatcountError(
            f"{float(ratio * 100):g}% of the {len(ids)} training images in {dataset.source.path} is less than one. "
            "Raise --labeled."
        )
    return _divide(dataset, set(chosen))


def split_by_list(datasets: Collection[Dataset], path: Path) -> list[Split]:
    """Label the images that a text file names, one on a line: bare ids, or file names as in the published lists."""
    known = {}
    for dataset in datasets:
        for sample in dataset.training_with_holdout():
            known[benchmark_order(sample.id)] = sample.id
            for image in (sample.rgb, sample.thermal):
                if image:
                    known[image.name] = sample.id
    known |= {sample_id: sample_id for sample_id in known.values()}
    chosen = set()
    for number, line in enumerate(read_text(path).splitlines(), 1):
        name = re.split(r"[/\\]", line.strip().strip('"'))[-1]
        if name in known:
            chosen.add(known[name])
        elif line.strip() and not line.lstrip().startswith("#"):
            raise HeatcountError(
                f"{path}, line {number}: {line.strip()!r} is not a training image. List one id or file name on a line."
            )
    if not chosen:
        raise HeatcountError(f"{path} names no images. List one id or file name on a line.")
    return [_divide(dataset, chosen) for dataset in datasets]


def _divide(dataset: Dataset, chosen: set[str]) -> Split:
    split = Split([], [], [])
    for sample in dataset.training():
        if sample.id in chosen and sample.labeled:
            split.labeled.append(sample)
            continue
        split.unlabeled.append(sample.without_label())
        if sample.id in chosen:
            split.missing_labels.append(sample.id)
    return split
