"""A stage that some networks need before they learn to count, such as distilling BM's generator."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import torch
from pydantic import BaseModel, ConfigDict, ValidationError

from heatcount.data import Sample
from heatcount.errors import HeatcountError, invalid_fields
from heatcount.training.models.model import CountingModel
from heatcount.training.models.registry import network_class


@dataclass(frozen=True)
class StageContext:
    """What a `Pretraining` stage gets of its run. `counting_steps` is the length of the training that follows."""

    samples: list[Sample]
    """Every training image once, without its label."""
    state_path: Path
    """Where the stage may keep its progress, so that it resumes too."""
    device: torch.device
    seed: int
    crop: int
    counting_steps: int
    cache_mb: int
    save_every: int


class Pretraining(BaseModel):
    """Its fields are the run's `pretrain_options`. It runs before the first step, unless the run has an `init`."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    def run(self, model: CountingModel, context: StageContext) -> None:
        raise NotImplementedError


def build_pretraining(architecture: str, options: Mapping[str, Any]) -> Pretraining | None:
    """The architecture's stage with these `pretrain_options`, or None if it has no such stage."""
    stage = network_class(architecture).pretraining
    if stage is None:
        if options:
            raise HeatcountError(f"{architecture} has no stage before counting. Leave out pretrain_options.")
        return None
    try:
        return resolve_name(stage).model_validate(dict(options))
    except ValidationError as error:
        raise invalid_fields(f"pretrain_options of {architecture}", error) from error
