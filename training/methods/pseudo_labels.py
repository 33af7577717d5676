"""Pseudo-labels for a batch, made from a model's own maps."""

import numpy as np
import torch
from torch import Tensor

from heatcount.inference.whole_people import rounded_to_people


def whole_people(density: Tensor) -> Tensor:
    """`[batch, 1, rows, columns]`, with each blob rounded. A network learns nothing from its own maps as they are."""
    maps = density[:, 0].clamp_min(0).float().cpu().numpy()
    rounded = np.stack([rounded_to_people(each) for each in maps])
    return torch.from_numpy(rounded)[:, None].to(density.device)
