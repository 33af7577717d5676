"""A Gaussian process over single cells: from a cell's latent vector to the people that a network misses there."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

# Of the kernel, in cosine distance between centred latents.
_LENGTH = 0.3
_NOISE = 1.0
# In people. Cells with fewer are background.
_FOREGROUND = 0.01


class CellPosterior(NamedTuple):
    """The correction to each queried cell, and how unsure it is."""

    mean: Tensor
    """`[cells]`: the people to add."""
    variance: Tensor
    """`[cells]`: from 0 at a stored latent to 1 far from all of them."""


def choose_cells(latent: Tensor, predicted: Tensor, errors: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """From `[batch, channels, rows, columns]` and two maps: `[count, channels]` latents and their `[count]` errors.

    Half come from the foreground, which is a small part of most crops. Choosing that by the truth, and not by the
    prediction, would keep the hits among doubtful cells and drop the misses, and the process would overcount.
    """
    latents = latent.permute(0, 2, 3, 1).flatten(0, 2)
    foreground = predicted.flatten() > _FOREGROUND
    chances = torch.where(foreground, 1 / foreground.sum().clamp_min(1), 1 / (~foreground).sum().clamp_min(1))
    chosen = torch.multinomial(chances, count, replacement=True)
    return latents[chosen], errors.flatten()[chosen]


def cell_posterior(queries: Tensor, latents: Tensor, errors: Tensor) -> CellPosterior:
    """`[cells, channels]` queries, against `[stored, channels]` latents at which a network missed `[stored]` people.

    The targets are thus centred on the network's own map, and weights that add up to less than 1 lose nobody.
    """
    with torch.autocast(queries.device.type, enabled=False):
        centre = latents.mean(0)
        queries = functional.normalize(queries - centre, dim=1)
        latents = functional.normalize(latents - centre, dim=1)
        covariance = _kernel(latents, latents) + _NOISE * torch.eye(len(latents), device=latents.device)
        similarity = _kernel(queries, latents)
        weights = similarity @ torch.linalg.inv(covariance)
        return CellPosterior(weights @ errors, 1 - (weights * similarity).sum(1))


def _kernel(first: Tensor, second: Tensor) -> Tensor:
    return ((first @ second.T - 1) / _LENGTH).exp()
