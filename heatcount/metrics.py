"""GAME(0–3) and RMSE, under our protocol and under the RGB-T benchmark's."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, get_args

import cv2
import numpy as np

from heatcount.density import Density, sum_cells
from heatcount.errors import unknown_choice

Protocol = Literal["exact", "paper"]
GAME_LEVELS = 4
_FINEST = 2 ** (GAME_LEVELS - 1)


@dataclass(frozen=True)
class ImageScore:
    predicted: float
    actual: float
    game: tuple[float, ...]


def score_image(
    density: Density, points: np.ndarray, size: tuple[int, int], protocol: Protocol = "exact"
) -> ImageScore:
    """Compare a map that covers a frame of `size` (width, height) with `[people, 2]` points (x, y) in its pixels."""
    if protocol not in get_args(Protocol):
        raise unknown_choice("protocol", protocol, get_args(Protocol))
    # floor(i·H/p) at a coarse level is also an edge of the finest grid, so one grid serves every level.
    column_edges, row_edges = (np.arange(_FINEST + 1) * side // _FINEST for side in size)
    if protocol == "paper":
        density, pixels = _enlarge_as_benchmark(density, size), _pixels_as_benchmark(points, size)
    else:
        pixels = np.floor(points).clip(0, np.array(size) - 1)
    predicted = sum_cells(density, row_edges, column_edges)
    actual = np.histogram2d(pixels[:, 1], pixels[:, 0], bins=(row_edges, column_edges))[0]
    error = predicted - actual
    game = []
    for level in range(GAME_LEVELS):
        side = 2**level
        game.append(float(np.abs(error.reshape(side, _FINEST // side, side, -1).sum(axis=(1, 3))).sum()))
    return ImageScore(float(predicted.sum()), float(len(pixels)), tuple(game))


def mean_game(scores: Sequence[ImageScore]) -> list[float]:
    return np.mean([score.game for score in scores], axis=0).tolist()


def rmse(scores: Sequence[ImageScore]) -> float:
    return float(np.sqrt(np.mean([(score.predicted - score.actual) ** 2 for score in scores])))


def _enlarge_as_benchmark(density: Density, size: tuple[int, int]) -> Density:
    """Bicubic, divided by the squared height ratio and not renormalised, so the total shifts a little."""
    enlarged = cv2.resize(density, size, interpolation=cv2.INTER_CUBIC)
    return (enlarged / (size[1] / density.shape[0]) ** 2).astype(np.float32)


def _pixels_as_benchmark(points: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """A 0/1 dot image: people who share a pixel count once, and those outside the frame not at all."""
    pixels = np.trunc(points)
    return np.unique(pixels[((pixels >= 0) & (pixels < size)).all(axis=1)], axis=0)
