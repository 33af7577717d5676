"""Bringing a `base` model's counts of whole frames back to the level of the labels that it learnt from.

Many training crops are placed on people, so a model that learns from a few frames comes to expect too many.
INT8 moves its counts too, by a few percent.
"""

import math
from pathlib import Path

import torch
from scipy.optimize import brentq

from heatcount.data import Sample
from heatcount.data.sample import spread
from heatcount.inference.counter import Counter
from heatcount.inference.result import CountResult
from heatcount.inference.whole_people import rounded_to_people
from heatcount.training.checkpoint import load_checkpoint
from heatcount.training.models.base import Base
from heatcount.training.models.model import CountingModel

_FRAMES = 20
# A larger difference is no bias of the crops, and scaling would not mend it.
_LARGEST_GAIN = math.sqrt(2)
_GAIN_TOLERANCE = 0.002


def leveled(checkpoint: Path, exported: Counter, labeled: list[Sample]) -> CountingModel:
    """With its density scaled so that, `exported` again, it finds about as many people as the frames mark."""
    model = load_checkpoint(checkpoint)
    network = model.network
    assert isinstance(network, Base)
    samples = spread(labeled, _FRAMES)
    maps = [_unrounded_map(exported.count_pair(sample.read())) for sample in samples]
    marked = sum(len(sample.points()) for sample in samples)

    def surplus(gain: float) -> float:
        return sum(_count(network, gain * each) for each in maps) - marked

    lowest, highest = 1 / _LARGEST_GAIN, _LARGEST_GAIN
    if surplus(lowest) >= 0:
        gain = lowest
    elif surplus(highest) <= 0:
        gain = highest
    else:
        gain = brentq(surplus, lowest, highest, xtol=_GAIN_TOLERANCE)
    network.scale_density(gain)
    return model


def _count(network: Base, unrounded: torch.Tensor) -> float:
    """As a `Counter` would give it."""
    density = network.counted(unrounded)[0, 0].numpy()
    return float((rounded_to_people(density) if network.rounds_people else density).sum())


def _unrounded_map(result: CountResult) -> torch.Tensor:
    """`[1, 1, rows, columns]`."""
    density = result.peoples_map if result.raw_density is None else result.raw_density
    return torch.tensor(density)[None, None]
