"""Scoring a counter on labelled samples."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, replace
from typing import Any, get_args

import numpy as np

from heatcount.data import Dataset, Sample
from heatcount.data.synthetic import is_synthetic
from heatcount.errors import HeatcountError, unknown_choice
from heatcount.imaging.pair import Pair
from heatcount.imaging.pixels import ModalityChoice as ModalityChoice
from heatcount.imaging.pixels import resize
from heatcount.imaging.reading import InputWarning
from heatcount.inference.counter import Counter
from heatcount.inference.intervals import IntervalRule
from heatcount.inference.result import CountResult
from heatcount.scoring.metrics import ImageScore, Protocol, mean_game, rmse, score_image


@dataclass(frozen=True)
class Evaluation:
    """One model's scores on labelled images, in the order of `ids`. Errors are in people."""

    ids: list[str]
    scores: list[ImageScore]
    unlabeled: int
    """Samples left out for want of a label file."""
    protocol: Protocol
    modality: ModalityChoice
    interval: IntervalRule | None = None
    warnings: tuple[InputWarning, ...] = ()
    """One for each kind that its images had."""

    @property
    def game(self) -> list[float]:
        """GAME(0) to GAME(3)."""
        return mean_game(self.scores)

    @property
    def rmse(self) -> float:
        """Of the count."""
        return rmse(self.scores)

    @property
    def mean_count(self) -> float:
        """The people in an image, by the labels."""
        return sum(score.actual for score in self.scores) / len(self.scores)

    @property
    def interval_coverage(self) -> float | None:
        """The share of images whose true count lies in their interval."""
        return self.interval.coverage(self.scores) if self.interval else None

    @property
    def interval_width(self) -> float | None:
        """The intervals' mean width."""
        return self.interval.mean_width(self.scores) if self.interval else None

    def as_json(self) -> dict[str, Any]:
        """The figures, without each image's."""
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
    ids = []
    scores = []
    unlabeled = 0
    warned = {}
    for sample in samples:
        if not sample.labeled:
            unlabeled += 1
            continue
        ids.append(sample.id)
        score, result = count_and_score(counter, sample, modality, protocol)
        scores.append(score)
        warned[sample.id] = result.warnings
    if not scores:
        raise HeatcountError(f"None of the {unlabeled} samples has a label file, so there is nothing to score.")
    return Evaluation(ids, scores, unlabeled, protocol, modality, counter.metadata.interval, summarize_warnings(warned))


def summarize_warnings(by_image: Mapping[str, Iterable[InputWarning]]) -> tuple[InputWarning, ...]:
    """One for each code, with how many images had it."""
    examples: dict[str, list[str]] = defaultdict(list)
    for image, warnings in by_image.items():
        for warning in warnings:
            examples[warning.code].append(f"{image}: {warning.message}")
    return tuple(InputWarning(code, f"In {len(found)} images, such as {found[0]}") for code, found in examples.items())


def score_sample(counter: Counter, sample: Sample, modality: ModalityChoice, protocol: Protocol) -> ImageScore:
    """Count one labelled sample."""
    return count_and_score(counter, sample, modality, protocol)[0]


def count_and_score(
    counter: Counter, sample: Sample, modality: ModalityChoice, protocol: Protocol
) -> tuple[ImageScore, CountResult]:
    """As `score_sample`, with the count's whole result."""
    points, pair = read_as_evaluated(counter, sample, modality)
    result = counter.count_pair(pair)
    score = score_image(result.density, points, pair.size, protocol)
    return replace(score, modality=pair.modality), result


def describe_evaluation(result: Evaluation, counter: Counter, dataset: Dataset, split: str) -> dict[str, Any]:
    """The JSON of `heatcount evaluate`, and of a server's job."""
    warnings = [*dataset.warnings(dataset.split(split)), *result.warnings]
    return result.as_json() | {
        "split": split,
        "model": counter.name,
        "model_sha256": counter.sha256,
        "runtime": counter.runtime.description,
        "synthetic": is_synthetic(dataset.root or dataset.source.path),
        "warnings": [asdict(warning) for warning in warnings],
    }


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
