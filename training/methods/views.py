"""Random views of a batch for consistency training: colour jitter, flip and blur, or for features lost channels."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torchvision.transforms.v2 import ColorJitter, GaussianBlur

from heatcount.training.data.batches import Images
from heatcount.training.models.frozen import channel_factors, is_features, is_present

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


def varied_density(model: nn.Module, images: Images) -> Tensor:
    """The model's map of a random view, lined up with the original crops."""
    view = random_view(images)
    with statistics_kept(model):
        return view.unflip(model(*view.images))
