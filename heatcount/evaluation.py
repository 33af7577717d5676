"""Scoring a counter on labelled samples."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, Literal, get_args

import numpy as np

from heatcount.counter import Counter
from heatcount.data import Dataset, Sample
from heatcount.data.synthetic import is_synthetic
from heatcount.errors import HeatcountError, unknown_choice
from heatcount.images import resize
from heatcount.intervals import IntervalRule
from heatcount.metrics import ImageScore, Protocol, mean_game, rmse, score_image
from heatcount.pairs import Pair

ModalityChoice = Literal["both", "rgb", "thermal"]


@dataclass(frozen=True)
class Evaluation:
    ids: list[str]
    scores: list[ImageScore]
    unlabeled: int
    """Samples left out for want of a label file."""
    protocol: Protocol
    modality: ModalityChoice
    interval: IntervalRule | None = None

    @property
    def game(self) -> list[float]:
        return mean_game(self.scores)

    @property
    def rmse(self) -> float:
        return rmse(self.scores)

    @property
    def mean_count(self) -> float:
        return sum(score.actual for score in self.scores) / len(self.scores)

    @property
    def interval_coverage(self) -> float | None:
        return self.interval.coverage(self.scores) if self.interval else None

    @property
    def interval_width(self) -> float | None:
        return self.interval.mean_width(self.scores) if self.interval else None

    def as_json(self) -> dict[str, Any]:
        return {
            "samples": len(self.scores),
            "game": self.game,
            "rmse": self.rmse,
            "interval_coverage": self.interval_coverage,
            "interval_width": self.interval_width,
            "mean_count": self.mean_count,
            "unlabeled": self.unlabeled,
            "protocol": self.protocol,
            "modality": self.modality,
        }


def evaluate(
    counter: Counter, samples: Iterable[Sample], *, modality: ModalityChoice = "both", protocol: Protocol = "exact"
) -> Evaluation:
    """Count whole images one at a time. Unlabelled samples are left out, never scored as empty."""
    if modality not in get_args(ModalityChoice):
        raise unknown_choice("modality", modality, get_args(ModalityChoice))
    ids, scores, unlabeled = [], [], 0
    for sample in samples:
        if not sample.labeled:
            unlabeled += 1
            continue
        ids.append(sample.id)
        scores.append(score_sample(counter, sample, modality, protocol))
    if not scores:
        raise HeatcountError(f"None of the {unlabeled} samples has a label file, so there is nothing to score.")
    return Evaluation(ids, scores, unlabeled, protocol, modality, counter.metadata.interval)


def score_sample(counter: Counter, sample: Sample, modality: ModalityChoice, protocol: Protocol) -> ImageScore:
    points, pair = read_as_evaluated(counter, sample, modality)
    return score_image(counter.count_pair(pair).density, points, pair.size, protocol)


def describe_evaluation(result: Evaluation, counter: Counter, dataset: Dataset, split: str) -> dict[str, Any]:
    """The JSON of `heatcount evaluate`, and of a server's job."""
    setting = {"split": split, "model": counter.name, "runtime": counter.runtime.description}
    return result.as_json() | setting | {"synthetic": is_synthetic(dataset.root or dataset.source.path)}


def read_as_evaluated(counter: Counter, sample: Sample, modality: ModalityChoice) -> tuple[np.ndarray, Pair]:
    """The points and the pair. What the data set says of its camera goes before what the counter was told."""
    sample = replace(sample, camera=sample.camera.over(counter.camera))
    return sample.points(), _read(sample, modality)


def _read(sample: Sample, modality: ModalityChoice) -> Pair:
    pair = sample.read()
    if modality == "rgb" and pair.rgb is not None:
        # The labels stay in the thermal frame's pixels.
        return Pair(resize(pair.rgb, *pair.size), None)
    if modality == "thermal" and pair.thermal is not None:
        return Pair(None, pair.thermal)
    if modality != "both":
        raise HeatcountError(f"{sample.frame_path} has no {modality} image to go with it. Use --modality both.")
    return pair
