"""From points to the cells of a density map."""

from collections.abc import Sequence

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from heatcount.training.data.batches import Target

_SAMPLED_SIGMA = 3
_SAMPLED_WINDOW = (8 * _SAMPLED_SIGMA + 1,) * 2


def offsets(points: Tensor, shape: torch.Size, stride: int) -> tuple[Tensor, Tensor]:
    """From `[..., 2]` points to the cell centres, along each axis: `[..., rows]` and `[..., columns]`."""
    rows, columns = shape
    centres_y = (torch.arange(rows, device=points.device) + 0.5) * stride
    centres_x = (torch.arange(columns, device=points.device) + 0.5) * stride
    return centres_y - points[..., 1:], centres_x - points[..., :1]


def squared_offsets(points: Tensor, shape: torch.Size, stride: int) -> tuple[Tensor, Tensor]:
    """The squares of `offsets`."""
    offsets_y, offsets_x = offsets(points, shape, stride)
    return offsets_y**2, offsets_x**2


def gaussian_shares(points: Tensor, shape: torch.Size, stride: int, sigma: float) -> tuple[Tensor, Tensor]:
    """Of each row and of each column. They are normalised within the map, so that nobody is lost over an edge."""
    squared_y, squared_x = squared_offsets(points, shape, stride)
    return (-squared_y / (2 * sigma**2)).softmax(-1), (-squared_x / (2 * sigma**2)).softmax(-1)


def spread_points(
    targets: Sequence[Target], shape: torch.Size, stride: int, sigma: float, *, whole_people: bool = False
) -> Tensor:
    """`[batch, 1, rows, columns]`. All crops go at once, for a GPU would spend its time waiting for a loop."""
    points = pad_sequence([target.points for target in targets], batch_first=True)
    each = [torch.ones_like(target.weights) if whole_people else target.weights for target in targets]
    weights = pad_sequence(each, batch_first=True)
    row_shares, column_shares = gaussian_shares(points, shape, stride, sigma)
    with torch.autocast(points.device.type, enabled=False):
        return ((row_shares * weights[..., None]).mT @ column_shares)[:, None]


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
