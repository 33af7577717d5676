"""Fingerprints of the benchmark's published labelled lists (Meng et al., arXiv 2606.03646)."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass
from fractions import Fraction

from heatcount.data import Dataset
from heatcount.splits.protocol import Split


@dataclass(frozen=True)
class _Published:
    training_images: int
    whole: str
    by_percent: dict[int, str]


_PUBLISHED = {
    "RGBT-CC": _Published(
        1030, "bbfc28459c3d8f36", {5: "8a54205bfa893ddf", 10: "4f74c1801c955201", 40: "0728799eb6879689"}
    ),
    "DroneRGBT": _Published(
        1807, "bf1ccc4d6da36722", {5: "dcfce2c7f628727b", 10: "f3f3830db662aa49", 40: "f055bbe0b0954065"}
    ),
}
_NEARLY_COMPLETE = 0.9


@dataclass(frozen=True)
class PublishedCheck:
    """How a labelled list compares with the published one, and a sentence that says so."""

    dataset: str | None
    """The benchmark data set that this seems to be a copy of."""
    matches: bool | None
    """None where nothing was published to compare with."""
    message: str


def fingerprint(ids: Iterable[str]) -> str:
    """The first 16 hex digits of SHA-256 over the ids in list order, each followed by a line feed."""
    return hashlib.sha256("".join(f"{name}\n" for name in ids).encode(errors="surrogateescape")).hexdigest()[:16]


def check_published(dataset: Dataset, ratio: Fraction, split: Split) -> PublishedCheck:
    """Compare the fingerprints of the training set and of its labelled list with the benchmark's at `ratio`."""
    ids = [sample.id for sample in dataset.training_with_holdout()]
    name = _recognise(dataset, ids)
    if name is None:
        return PublishedCheck(None, None, "This is not RGBT-CC or DroneRGBT, so there is no published list to match.")
    published = _PUBLISHED[name]
    percent = ratio * 100
    digests = published.by_percent | {100: published.whole}
    expected = next((digest for listed_percent, digest in digests.items() if listed_percent == percent), None)
    if expected == fingerprint(sample.id for sample in split.labeled) and fingerprint(ids) == published.whole:
        return PublishedCheck(name, True, f"This matches the published {name} {percent}% list.")
    if fingerprint(ids) != published.whole:
        cause = f"its {len(ids)} training images are not the published {published.training_images}"
    elif expected is None:
        return PublishedCheck(name, None, f"This is all of {name}, but lists were published only for 5%, 10% and 40%.")
    else:
        cause = "some of its images have no label file or are held out"
    return PublishedCheck(name, False, f"This does NOT match the published {name} list: {cause}.")


def _recognise(dataset: Dataset, ids: list[str]) -> str | None:
    """By the range of the ids, so that an incomplete copy is told so and not taken for another data set."""
    if dataset.layout == "dronergbt":
        return "DroneRGBT"
    numbers = [int(name) for name in ids if name.isdecimal()]
    for name, (low, high) in (("DroneRGBT", (1, 1807)), ("RGBT-CC", (1162, 3815))):
        inside = sum(low <= number <= high for number in numbers)
        if inside >= _NEARLY_COMPLETE * max(len(ids), _PUBLISHED[name].training_images):
            return name
    return None
