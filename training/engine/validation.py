"""Scoring a model during its run, to choose the checkpoint and calibrate its interval."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from heatcount.data import Sample
from heatcount.inference.counter import Counter
from heatcount.inference.intervals import IntervalRule
from heatcount.scoring.evaluation import Evaluation, evaluate
from heatcount.scoring.metrics import Protocol
from heatcount.training.engine import replicas
from heatcount.training.models.model import CountingModel
from heatcount.training.runtimes.pytorch import TorchRuntime


def validate(model: CountingModel, sets: Mapping[str, list[Sample]], protocol: Protocol) -> dict[str, Any]:
    """Each set's errors, and one `score` and `interval` for them all. Leaves the model in evaluation mode."""
    counter = Counter(TorchRuntime(model.eval()))
    results = {name: _evaluate_together(counter, samples, protocol) for name, samples in sets.items()}
    # Relative to each set's crowd, so that a dense set does not outvote a sparse one.
    score = float(np.mean([result.game[0] / max(result.mean_count, 1) for result in results.values()]))
    interval = IntervalRule.calibrated([image for result in results.values() for image in result.scores])
    return {
        "score": score,
        "sets": {name: replace(result, interval=interval).as_json() for name, result in results.items()},
        "interval": interval and interval.model_dump(),
    }


def _evaluate_together(counter: Counter, samples: list[Sample], protocol: Protocol) -> Evaluation:
    """The processes divide the images among them, with no padding, so each is counted once."""
    own = samples[replicas.rank() :: replicas.count()]
    own_part = evaluate(counter, own, protocol=protocol) if own else None
    parts = [part for part in replicas.gather(own_part) if part]
    return replace(
        parts[0],
        ids=[name for part in parts for name in part.ids],
        scores=[score for part in parts for score in part.scores],
    )
