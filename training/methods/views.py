"""Random views of a batch for consistency training: colour jitter, flip, blur, blanked squares and a smaller size.

Cached features lose channels instead.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torchvision.transforms.v2 import ColorJitter, GaussianBlur

from heatcount.training.data.batches import Images
from heatcount.training.models.frozen import PATCH, channel_factors, is_features, is_present
from heatcount.training.models.model import CountingModel

# Hue and saturation carry the temperature in a false-colour image, so thermal keeps them.
_JITTERS = (ColorJitter(0.4, 0.4, 0.4, 0.1), ColorJitter(0.2, 0.2))
_LOST_CHANNELS = 0.2
_BLUR = GaussianBlur(7, sigma=(0.1, 1.5))


class View(NamedTuple):
    """An augmented batch, and `[batch]` flags for the crops that it mirrors."""

    images: Images
    flipped: Tensor

    def unflip(self, density: Tensor) -> Tensor:
        """A density predicted from this view, lined up with the original crops."""
        return torch.where(self.flipped.view(-1, 1, 1, 1), density.flip(3), density)


def random_view(images: Images) -> View:
    """Both modalities of a crop share its flip. An absent modality stays all zero."""
    if is_features(images.rgb):
        unflipped = torch.zeros(len(images.rgb), dtype=torch.bool, device=images.rgb.device)
        return View(Images(*map(_without_some_channels, images)), unflipped)
    flipped = (torch.rand(len(images.rgb)) < 0.5).to(images.rgb.device)
    views = []
    for batch, jitter in zip(images, _JITTERS, strict=True):
        with torch.autocast(batch.device.type, enabled=False):
            crops = batch.permute(0, 3, 1, 2) / 255
            jittered = [_sometimes(jitter, crop, chance=0.8) for crop in crops]
            varied = torch.stack([_sometimes(_BLUR, crop, chance=0.5) for crop in jittered])
        varied = torch.where(flipped.view(-1, 1, 1, 1), varied.flip(3), varied)
        views.append((255 * varied).permute(0, 2, 3, 1).contiguous())
    return View(Images(*views), flipped)


def _sometimes(transform: nn.Module, crop: Tensor, chance: float) -> Tensor:
    if torch.rand(()) < chance:
        return transform(crop)
    return crop


def _without_some_channels(features: Tensor) -> Tensor:
    """Cached features cannot be recoloured or mirrored, so they lose a share of their channels instead."""
    if not is_present(features.permute(0, 3, 1, 2)).any():
        return features
    draws = torch.rand(len(features), 1, 1, features.shape[3])
    return features * channel_factors(draws, _LOST_CHANNELS).to(features)


@contextmanager
def statistics_kept(model: nn.Module) -> Iterator[None]:
    """Keep a view that no camera gives out of the running statistics that the model will count with."""
    norms = [layer for layer in model.modules() if isinstance(layer, nn.BatchNorm2d) and layer.track_running_stats]
    for norm in norms:
        norm.track_running_stats = False
    try:
        yield
    finally:
        for norm in norms:
            norm.track_running_stats = True


def hidden_blocks(like: Tensor, share: float, block: int) -> Tensor:
    """`[batch, side, side]` flags that cover about that share of the squares of `block` pixels."""
    batch, side = like.shape[:2]
    if is_features(like):
        block = max(1, round(block / PATCH))
    blocks = torch.rand(batch, side // block + 1, side // block + 1) < share
    index = torch.arange(side) // block
    return blocks[:, index][:, :, index].to(like.device)


def blanked(images: Images, hidden: Tensor, model: CountingModel) -> Images:
    """The `hidden` pixels take the colour that the model normalises to zero. An absent image stays black."""
    greys = (model.normalize_rgb.mean.flatten(), model.normalize_thermal.mean.flatten())
    if is_features(images.rgb):
        greys = (images.rgb.new_zeros(()), images.thermal.new_zeros(()))
    views = []
    for batch, grey in zip(images, greys, strict=True):
        present = batch.flatten(1).any(1)
        views.append(torch.where(hidden[..., None], grey, batch) * present[:, None, None, None])
    return Images(*views)


def shrunk(images: Images, side: int) -> Images:
    """The same square crops, as from further away."""
    smaller = (resampled(batch.permute(0, 3, 1, 2), side).permute(0, 2, 3, 1).contiguous() for batch in images)
    return Images(*smaller)


def shrunk_density(density: Tensor, cells: int) -> Tensor:
    """A square map with fewer cells, and as many people."""
    return resampled(density, cells) * (density.shape[2] / cells) ** 2


def resampled(maps: Tensor, side: int) -> Tensor:
    """`[batch, channels, side, side]` local means."""
    return nn.functional.interpolate(maps.float(), side, mode="bilinear", antialias=True)
