"""Ranking (Liu et al., CVPR 2018): a square cannot hold more people than a square around it."""

import math

import torch
from pydantic import NonNegativeFloat
from torch import Tensor
from torchvision.transforms.v2.functional import resized_crop

from heatcount.training.data.batches import Images, Step
from heatcount.training.methods.method import Method, PublishedFormOptions
from heatcount.training.methods.views import statistics_kept

_SQUARES = 5
_SHRINK = 0.75
_ANCHOR_AREA = 1 / 8


class RankingOptions(PublishedFormOptions):
    """`weight` is that of the ranking term against the supervised loss."""

    weight: NonNegativeFloat = 1.0


class Ranking(Method):
    """Ranks nested squares, each resized to a crop."""

    Options = RankingOptions
    uses_unlabeled = True
    unlabeled_loss = "ranking"
    options: RankingOptions

    def forward(self, step: Step) -> dict[str, Tensor]:
        assert step.unlabeled is not None
        ranking = self._rank_resized_squares(step.unlabeled)
        return self.supervised_losses(step) | {"ranking": self.options.weight * ranking}

    def _rank_resized_squares(self, unlabeled: Images) -> Tensor:
        # A fifth of the crops, five times each: a batch about as large as the labelled one.
        chosen = Images(*(images[::_SQUARES] for images in unlabeled))
        with statistics_kept(self.student):
            counts = square_counts(self.student(*nested_squares(chosen)))
        excess = excess_over_enclosing(counts)
        self.observations = {"violated_pairs": (excess > 0).float().mean().item()}
        return excess.mean()


def square_counts(density: Tensor) -> Tensor:
    """Cells at zero get no gradient: a reviving ReLU would pass only its upward half, and fill the background."""
    return (density * (density != 0)).sum((1, 2, 3)).view(-1, _SQUARES)


def excess_over_enclosing(counts: Tensor) -> Tensor:
    """From `[images, squares]` counts, largest square first, to `[images, pairs]`."""
    outer, inner = torch.triu_indices(counts.shape[1], counts.shape[1], 1)
    return (counts[:, inner] - counts[:, outer]).relu()


def nested_sides(width: int, height: int, x: float, y: float) -> list[float]:
    """Sides in pixels of squares centred on (x, y), from the largest that fits in the frame to the smallest."""
    largest = 2 * min(x, y, width - x, height - y)
    return [largest * _SHRINK**level for level in range(_SQUARES)]


def nested_squares(images: Images) -> Images:
    """Each is resized to the crop's size: read from one map, the counts would always be in order."""
    side = images.rgb.shape[1]
    squares = []
    for pair in torch.stack(images, 1).permute(0, 1, 4, 2, 3).float():
        centre_as_shares = 0.5 + (torch.rand(2) - 0.5) * math.sqrt(_ANCHOR_AREA)
        x, y = (side * centre_as_shares).tolist()
        for length in nested_sides(side, side, x, y):
            top = int(y - length / 2)
            left = int(x - length / 2)
            squares.append(resized_crop(pair, top, left, int(length), int(length), [side, side]))
    return Images(*torch.stack(squares, 1).permute(0, 1, 3, 4, 2).contiguous())
