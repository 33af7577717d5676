"""Supervised losses by name: each maps a density, the crops' targets and the stride to a mean over the batch."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from pydantic import BaseModel, ValidationError
from torch import Tensor

from heatcount.errors import invalid_fields, unknown_choice
from heatcount.training.batches import Target
from heatcount.training.losses.bayesian import BayesianLoss
from heatcount.training.losses.poisson import PoissonLoss

Loss = Callable[[Tensor, Sequence[Target], int], Tensor]

LOSSES: dict[str, type[BaseModel]] = {"bayesian": BayesianLoss, "poisson": PoissonLoss}


def build_loss(name: str, options: Mapping[str, Any]) -> Any:
    if name not in LOSSES:
        raise unknown_choice("loss", name, LOSSES)
    try:
        return LOSSES[name].model_validate(dict(options))
    except ValidationError as error:
        raise invalid_fields(f"Options of the {name} loss", error) from error
