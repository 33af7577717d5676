"""The unsquared distance between a map and blurred points, as in Sindagi et al. (ECCV 2020)."""

from collections.abc import Sequence

from pydantic import BaseModel, ConfigDict, PositiveFloat
from torch import Tensor

from heatcount.training.data.batches import Target
from heatcount.training.losses.grid import spread_points


class L2Loss(BaseModel):
    """Each crop's Euclidean distance to Gaussians of `sigma` pixels, averaged over the batch."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    sigma: PositiveFloat = 4.0

    def __call__(self, density: Tensor, targets: Sequence[Target], stride: int) -> Tensor:
        error = density.float() - spread_points(targets, density.shape[2:], stride, self.sigma)
        return error.flatten(1).norm(dim=1).mean()
