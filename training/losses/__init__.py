"""Supervised losses by name: a `Loss`, which needs only the density, or one network's `NetworkLoss`."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from pydantic import BaseModel, ValidationError
from torch import Tensor

from heatcount.errors import invalid_fields
from heatcount.training.data.batches import Target
from heatcount.training.losses.bayesian import BayesianLoss
from heatcount.training.losses.dacount import DacountLoss
from heatcount.training.losses.irast import IrastLoss
from heatcount.training.losses.l2 import L2Loss
from heatcount.training.losses.mtcp import MtcpLoss
from heatcount.training.losses.p3net import P3netLoss
from heatcount.training.losses.poisson import PoissonLoss
from heatcount.training.losses.sized import SizedLoss
from heatcount.training.plugins import look_up

Loss = Callable[[Tensor, Sequence[Target], int], Tensor]

LOSSES: dict[str, type[BaseModel]] = {
    "bayesian": BayesianLoss,
    "poisson": PoissonLoss,
    "sized": SizedLoss,
    "l2": L2Loss,
    "irast": IrastLoss,
    "dacount": DacountLoss,
    "mtcp": MtcpLoss,
    "p3net": P3netLoss,
}


def build_loss(name: str, options: Mapping[str, Any]) -> Any:
    """The loss `name`, with its defaults for the options that are not given."""
    kind = look_up("loss", name, LOSSES)
    try:
        return kind.model_validate(dict(options))
    except ValidationError as error:
        raise invalid_fields(f"Options of the {name} loss", error) from error
