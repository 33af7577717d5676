"""The base of a researcher's own supervised loss."""

from collections.abc import Sequence

from pydantic import BaseModel, ConfigDict
from torch import Tensor

from heatcount.training.data.batches import Target


class DensityLoss(BaseModel):
    """Its fields are its options, which `--set loss_options.NAME=VALUE` changes."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    def __call__(self, density: Tensor, targets: Sequence[Target], stride: int) -> Tensor:
        """One number, from a `[batch, 1, rows, columns]` map with cells of `stride` pixels and each crop's points."""
        raise NotImplementedError
