"""Rounding each blob of a density map to a whole number of people."""

from typing import NamedTuple

import cv2
import numpy as np

from heatcount.inference.density import Density

# In cells, and in people to a cell.
_BLOB_BLUR = 0.7
_BLOB_EDGE = 0.003
# Below a half, for a model is shy of people who are half hidden, or unlike those that it learnt from.
ROUNDED_UP_FROM = 0.35


class Blobs(NamedTuple):
    """The connected parts of a map that hold somebody, or a share of somebody."""

    numbers: np.ndarray
    """Of each cell's blob, from 1. Cells between blobs have 0."""
    boxes: np.ndarray
    """By number: the left, top, width and height, in cells."""


def find_blobs(density: Density) -> Blobs:
    """People who stand close together share one."""
    in_blob = cv2.GaussianBlur(density, (0, 0), _BLOB_BLUR) > _BLOB_EDGE
    _, numbers, statistics, _ = cv2.connectedComponentsWithStats(in_blob.astype(np.uint8))
    return Blobs(numbers, statistics[:, :4])


def rounded_to_people(density: Density, up_from: float = ROUNDED_UP_FROM) -> Density:
    """Each blob holds a whole number of people, and nothing lies between blobs.

    A network gives 1.2 to one person, 1.7 to two who overlap and 0.1 to a lamp. Over a frame, those slips add up.
    """
    blobs = find_blobs(density).numbers
    people = np.bincount(blobs.ravel(), density.ravel())
    whole = np.floor(people + 1 - up_from)
    # Blob 0 is the background.
    whole[0] = 0
    factors = np.divide(whole, people, out=np.zeros_like(whole), where=whole > 0)
    return (density * factors[blobs]).astype(np.float32)
