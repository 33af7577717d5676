"""DACount's losses: a Bayesian count loss that discounts large errors, a mask loss, and the agents' three terms."""

from typing import Literal

import torch
from pydantic import NonNegativeFloat, PositiveFloat
from torch import Tensor

from heatcount.training.data.batches import LabeledBatch, Target
from heatcount.training.losses.bayesian import BayesianLoss
from heatcount.training.losses.grid import crop_sum, spread_points
from heatcount.training.losses.network_loss import NetworkLoss
from heatcount.training.models.dacount import DacountOutputs
from heatcount.training.models.density_levels import COARSE_BORDERS, density_level
from heatcount.training.models.model import CountingModel

_TEMPERATURE = 0.1


class DacountLoss(NetworkLoss):
    """Returns the terms `supervised`, `mask` and `agents`, each summed over a crop and averaged over the batch."""

    architecture = "dacount"

    sigma: PositiveFloat = 8.0
    background_ratio: PositiveFloat = 0.15
    mask_weight: NonNegativeFloat = 0.1
    agent_weight: NonNegativeFloat = 0.01
    unlabeled_weight: NonNegativeFloat = 0.05
    """On top of `agent_weight`."""
    pull: Literal["intended", "released"] = "intended"
    """The released code pulls a crop's first foreground cell towards every cell's agent, by an indexing fault."""

    def labeled(self, model: CountingModel, batch: LabeledBatch, progress: float) -> dict[str, Tensor]:
        return self.compare(model.outputs(*batch.images), batch.targets, model.stride)

    def compare(self, outputs: DacountOutputs, targets: list[Target], stride: int) -> dict[str, Tensor]:
        reference = spread_points(targets, outputs.density.shape[2:], stride, self.sigma, whole_people=True)
        levels = density_level(reference, COARSE_BORDERS)
        counts = [self._count(*crop, stride) for crop in zip(outputs.density[:, 0], targets, strict=True)]
        return {
            "supervised": torch.stack(counts).mean(),
            "mask": self.mask_weight * crop_sum((outputs.mask - (levels > 0).float()) ** 2),
            "agents": self.agent_weight * self.agent_loss(outputs.features, outputs.agents, levels),
        }

    def unlabeled(self, outputs: DacountOutputs) -> Tensor:
        levels = density_level(outputs.density.detach(), COARSE_BORDERS)
        return self.unlabeled_weight * self.agent_weight * self.agent_loss(outputs.features, outputs.agents, levels)

    def _count(self, cells: Tensor, target: Target, stride: int) -> Tensor:
        shares = BayesianLoss(sigma=self.sigma, background="margin", background_ratio=self.background_ratio)
        collected = shares.expected_counts(cells, target, stride)
        errors = (target.weights - collected[:-1]).abs()
        # The discount is a constant, or errors above 1 would be pushed to grow.
        return collected[-1] + (errors * (-errors.detach()).exp()).sum()

    def agent_loss(self, features: Tensor, agents: Tensor, levels: Tensor) -> Tensor:
        """Pull each foreground cell's features to its level's agent, and push background cells from all agents.

        `features` are `[batch, channels, rows, columns]`, `agents` `[level, channels]`, and `levels`
        `[batch, 1, rows, columns]`, where 0 is background.
        """
        cells = _unit(features.flatten(2).transpose(1, 2))
        agents = _unit(agents)
        with torch.autocast(cells.device.type, enabled=False):
            similarity = cells @ agents.T
            to_fixed_agents = cells @ agents.detach().T
        foreground = levels.flatten(1) > 0
        own_agent = (levels.flatten(1)[..., None] - 1).clamp_min(0)
        pulled = similarity
        if self.pull == "released":
            first_foreground = foreground.int().argmax(1)[:, None, None]
            pulled = similarity.take_along_dim(first_foreground, 1).expand_as(similarity)
        levels_apart = (torch.arange(len(agents), device=own_agent.device) - own_agent).abs()
        weights = (2 * (-2 * levels_apart).exp() - 1).abs()
        scores = (to_fixed_agents / _TEMPERATURE).exp()
        own_share = scores.gather(2, own_agent)[..., 0] / (weights * scores).sum(2)
        contrast = -(own_share + 1e-6).log()
        pull = 1 - pulled.gather(2, own_agent)[..., 0]
        push = 1 + similarity.mean(2)
        return crop_sum(torch.where(foreground, pull + contrast, push))


def _unit(vectors: Tensor) -> Tensor:
    return vectors / (vectors.norm(dim=-1, keepdim=True) + 1e-5)
