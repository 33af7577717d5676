"""The mean of several checkpoints' weights. It counts well only if they all trained on from one model."""

from collections.abc import Sequence
from pathlib import Path

import torch

from heatcount.errors import HeatcountError
from heatcount.training.checkpoint import load_checkpoint
from heatcount.training.lineage import lessons_of, with_lessons
from heatcount.training.models.model import CountingModel


def averaged(checkpoints: Sequence[str | Path]) -> CountingModel:
    """With the first one's metadata, but without its interval, which was calibrated on other weights."""
    models = [load_checkpoint(path) for path in checkpoints]
    first = models[0]
    for path, model in zip(checkpoints, models, strict=True):
        same_network = model.metadata.architecture == first.metadata.architecture
        if not same_network or model.metadata.options != first.metadata.options:
            raise HeatcountError(f"{path} is another network than {checkpoints[0]}. Average only models of one form.")
    states = [model.state_dict() for model in models]
    for name, tensor in states[0].items():
        if tensor.is_floating_point():
            # By differences, so that a part that none of them trained stays as it is, and its cached features too.
            tensor.add_(torch.stack([state[name] - tensor for state in states]).mean(0))
    lessons = [lesson for model in models for lesson in lessons_of(model.metadata)]
    first.metadata = with_lessons(first.metadata, lessons).model_copy(update={"interval": None})
    return first
