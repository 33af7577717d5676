"""The model card's errors, intervals and points, for one model on `$HEATCOUNT_DATA` and `$HEATCOUNT_CORPUS`.

    python benchmarks/model_card.py MODEL [--test] [--only NAME]… [--most N]

MODEL is `bundled`, `lite`, `large`, a file, or `detector`. Without `--test` it reads only images that may choose
a model. `--most` takes that many evenly spaced images of each set.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import typer
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from heatcount import Counter, open_dataset
from heatcount.data import Sample
from heatcount.data.sample import spread
from heatcount.imaging.pair import Pair

VALIDATION = ("val",)
TEST = ("test",)
# Each set's place, and its splits for choosing a model and for its final score.
SEEN = {
    "shanghaitech": ("$HEATCOUNT_DATA/shanghaitech/part_B_final::holdout=10", VALIDATION, TEST),
    "hit-uav": ("$HEATCOUNT_DATA/hit-uav", VALIDATION, TEST),
    "msrs": ("$HEATCOUNT_DATA/msrs", VALIDATION, TEST),
    "penn-fudan": ("$HEATCOUNT_DATA/penn-fudan", VALIDATION, VALIDATION),
    "houses": ("$HEATCOUNT_CORPUS/houses", VALIDATION, TEST),
    "voc-nobody": ("$HEATCOUNT_CORPUS/voc-nobody", VALIDATION, TEST),
}
UNSEEN = {
    "llvip": ("$HEATCOUNT_DATA/llvip", ("train",), TEST),
    "roadscene": ("$HEATCOUNT_DATA/roadscene", (), TEST),
    "brt": ("$HEATCOUNT_DATA/brt", ("train", "val"), TEST),
    "visdrone": ("$HEATCOUNT_DATA/visdrone", (), TEST),
    "dronergbt": ("$HEATCOUNT_DATA/dronergbt", (), TEST),
    "unicamp": ("$HEATCOUNT_CORPUS/unicamp", VALIDATION, TEST),
    "visdrone-district": ("$HEATCOUNT_CORPUS/visdrone-district", VALIDATION, TEST),
    "low-drone": ("$HEATCOUNT_CORPUS/low-drone::point=0.5", VALIDATION, TEST),
    "pets": ("$HEATCOUNT_CORPUS/pets", VALIDATION, TEST),
}
# Of the frame's longer side: 16 pixels of 640.
MATCH_RADIUS = 0.025
DETECTOR_SCORE = 0.7
POINT_HEIGHT = 0.1


@dataclass(frozen=True)
class Answer:
    count: float
    points: np.ndarray
    interval: tuple[float, float] | None = None


class Scored(NamedTuple):
    """One image. `matched` is how many of the answer's points found a person."""

    people: int
    answer: Answer
    matched: int


Model = Callable[[Pair], Answer]


def open_model(name: str, runtime: str) -> Model:
    if name == "detector":
        return open_detector()
    counter = Counter(name, runtime=runtime)

    def count(pair: Pair) -> Answer:
        result = counter.count_pair(pair)
        return Answer(result.count, result.points, result.interval)

    return count


def open_detector() -> Model:
    """Of a pair, it answers with the image in which it finds more people."""
    from heatcount.training.runtimes.pytorch import fastest_precision
    from heatcount.training.teachers.detector import Detector

    detector = Detector(bfloat16=fastest_precision("cpu") == "bf16-mixed")

    def count(pair: Pair) -> Answer:
        opinions = [detector.detect(image).above(DETECTOR_SCORE) for image in pair.images.values()]
        fullest = max(opinions, key=lambda detections: len(detections.scores))
        return Answer(len(fullest.scores), fullest.points(pair.size, POINT_HEIGHT))

    return count


def labeled_samples(name: str, most: int, test: bool = False) -> list[Sample]:
    """At most so many of a set, evenly spaced. Without `test`, they are those that may choose a model."""
    source, choosing, final = (SEEN | UNSEEN)[name]
    splits = final if test else choosing
    return spread([sample for split in splits for sample in open_dataset(source).split(split) if sample.labeled], most)


def matched_points(found: np.ndarray, labeled: np.ndarray, radius: float) -> int:
    """The most pairs of a found and a labelled point within `radius` pixels, with no point in two pairs."""
    is_near = cdist(found, labeled) <= radius
    return int(is_near[linear_sum_assignment(is_near, maximize=True)].sum())


def score(model: Model, samples: list[Sample], thermal_alone: bool = False) -> Iterator[Scored]:
    for sample in samples:
        pair = sample.read()
        if thermal_alone:
            pair = Pair(None, pair.thermal)
        answer = model(pair)
        labeled = sample.points()
        yield Scored(len(labeled), answer, matched_points(answer.points, labeled, MATCH_RADIUS * max(pair.size)))


def print_row(name: str, images: list[Scored]) -> None:
    people = np.array([image.people for image in images])
    counts = np.array([image.answer.count for image in images])
    matched = sum(image.matched for image in images)
    found = sum(len(image.answer.points) for image in images)
    cells = [
        f"{name:28}{len(images):4} images",
        f"error {np.abs(counts - people).mean():6.2f}",
        f"bias {(counts - people).mean():+6.2f}",
        f"constant guess {np.abs(people - np.median(people)).mean():6.2f}",
        f"precision {matched / max(found, 1):4.0%}",
        f"recall {matched / max(people.sum(), 1):4.0%}",
    ]
    if images[0].answer.interval:
        low, high = np.array([image.answer.interval for image in images]).T
        cells.append(f"interval holds {((low <= people) & (people <= high)).mean():4.0%}")
        cells.append(f"width {(high - low).mean():5.1f}")
    if not people.all():
        cells.append(f"nobody counts {counts[people == 0].mean():.2f}")
    print("  ".join(cells), flush=True)


def main(
    model: str, test: bool = False, runtime: str = "auto", only: list[str] | None = None, most: int = 10_000
) -> None:
    answering = open_model(model, runtime)
    pooled = []
    for name in only or SEEN | UNSEEN:
        samples = labeled_samples(name, most, test)
        if not samples:
            continue
        images = list(score(answering, samples))
        print_row(name, images)
        if name == "msrs":
            print_row("msrs, thermal alone", list(score(answering, samples, thermal_alone=True)))
        if name in UNSEEN:
            pooled += images
    if pooled:
        print_row("unseen cameras, pooled", pooled)


if __name__ == "__main__":
    typer.run(main)
