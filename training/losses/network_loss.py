"""Supervised losses that need more of a network than its density."""

from typing import ClassVar

from pydantic import BaseModel, ConfigDict
from torch import Tensor

from heatcount.training.data.batches import LabeledBatch
from heatcount.training.models.model import CountingModel


class NetworkLoss(BaseModel):
    """A loss that runs the model itself, and so fits one `architecture` only. Its fields are its options."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    architecture: ClassVar[str]

    def labeled(self, model: CountingModel, batch: LabeledBatch, progress: float) -> dict[str, Tensor]:
        """Weighted terms by name. `progress` is the share of the stage that has passed."""
        raise NotImplementedError
