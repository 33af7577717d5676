"""From points to the cells of a density map."""

from collections.abc import Sequence

import cv2
import numpy as np
import torch
from torch import Tensor

from heatcount.training.data.batches import Target

_SAMPLED_SIGMA = 3
_SAMPLED_WINDOW = (8 * _SAMPLED_SIGMA + 1,) * 2


def squared_offsets(points: Tensor, shape: torch.Size, stride: int) -> tuple[Tensor, Tensor]:
    """From `[people, 2]` points to the cell centres, along each axis: `[people, rows]` and `[people, columns]`."""
    rows, columns = shape
    centres_y = (torch.arange(rows, device=points.device) + 0.5) * stride
    centres_x = (torch.arange(columns, device=points.device) + 0.5) * stride
    return (centres_y - points[:, 1:]) ** 2, (centres_x - points[:, :1]) ** 2


def spread_points(
    targets: Sequence[Target], shape: torch.Size, stride: int, sigma: float, *, whole_people: bool = False
) -> Tensor:
    """`[batch, 1, rows, columns]`. Each Gaussian is normalised within the map, so that none is lost over an edge."""
    maps = []
    for target in targets:
        squared_y, squared_x = squared_offsets(target.points, shape, stride)
        row_shares = (-squared_y / (2 * sigma**2)).softmax(1)
        column_shares = (-squared_x / (2 * sigma**2)).softmax(1)
        if not whole_people:
            row_shares = row_shares * target.weights[:, None]
        with torch.autocast(row_shares.device.type, enabled=False):
            maps.append(row_shares.T @ column_shares)
    return torch.stack(maps)[:, None]


def sample_points(targets: Sequence[Target], shape: torch.Size, stride: int) -> Tensor:
    """IRAST's target: blurred dots of finite reach, sampled and not summed, so a person weighs 0.78 to 1.25."""
    rows, columns = shape
    maps = []
    for target in targets:
        dots = np.zeros((rows * stride, columns * stride), np.float32)
        x, y = target.points.cpu().numpy().astype(int).clip(0, np.array(dots.shape[::-1]) - 1).T
        np.add.at(dots, (y, x), target.weights.cpu().numpy())
        blurred = cv2.GaussianBlur(dots, _SAMPLED_WINDOW, _SAMPLED_SIGMA, borderType=cv2.BORDER_REFLECT)
        maps.append(cv2.resize(blurred, (columns, rows), interpolation=cv2.INTER_CUBIC).clip(0) * stride**2)
    return torch.from_numpy(np.stack(maps))[:, None].to(targets[0].points.device)


def crop_sum(cells: Tensor) -> Tensor:
    """Summed within each crop, and averaged over the batch."""
    return cells.sum() / len(cells)
