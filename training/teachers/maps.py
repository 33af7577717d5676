"""A teacher's density maps: several opinions of one image combined, stored, and cut to a student's crops."""

import io
import zipfile
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import cv2
import numpy as np

from heatcount.errors import HeatcountError
from heatcount.files import write_bytes
from heatcount.inference.density import Density
from heatcount.inference.whole_people import ROUNDED_UP_FROM, rounded_to_people
from heatcount.training.augment.geometry import scaled_from, warp

# In cells. A person's density lies within this square.
_PERSON = (5, 5)
# In people. Opinions that differ by less agree, however little they count.
_NEGLIGIBLE = 0.25
_LIKELY = 0.3


@dataclass(frozen=True)
class TeacherMap:
    """What the teachers make of one whole frame."""

    cells: np.ndarray
    """`[rows, columns, 2]`: the people in each cell, and the confidence in that from 0 to 1."""
    size: tuple[int, int]
    """The width and height of the frame, which the cells cover."""

    @cached_property
    def peaks(self) -> np.ndarray:
        """`[peaks, 2]` x, y in the frame's pixels: where somebody probably is."""
        nearby = _people_nearby(np.ascontiguousarray(self.cells[..., 0]))
        rows, columns = np.nonzero((nearby >= _LIKELY) & (nearby == cv2.dilate(nearby, np.ones(_PERSON))))
        return (np.column_stack([columns, rows]) + 0.5) * self._cell_size

    @property
    def _cell_size(self) -> np.ndarray:
        return np.divide(self.size, self.cells.shape[1::-1])

    def in_crop(self, transform: np.ndarray | None, side: int) -> np.ndarray:
        """`[2, side, side]`: people per pixel, and confidence. Outside the frame there is surely nobody."""
        people = np.zeros((side, side), np.float32)
        doubt = np.zeros((side, side), np.float32)
        if transform is not None:
            from_cells = transform @ scaled_from((0, 0), self._cell_size)
            pixels_in_cell = abs(float(np.linalg.det(from_cells)))
            people = warp(self.cells[..., 0] / pixels_in_cell, from_cells, (side, side), cv2.INTER_NEAREST)
            doubt = warp(1 - self.cells[..., 1], from_cells, (side, side), cv2.INTER_NEAREST)
        return np.stack([people, 1 - doubt])


def combine(
    opinions: Sequence[Density], size: tuple[int, int], whole_people: bool, rounded_up_from: float = ROUNDED_UP_FROM
) -> TeacherMap:
    """The mean of several maps of one frame. Confidence falls where they disagree."""
    maps = np.stack(opinions).clip(0)
    nearby = np.stack([_people_nearby(each) for each in maps])
    disagreement = nearby.std(0) / (nearby.mean(0) + _NEGLIGIBLE)
    confidence = (1 - disagreement).clip(0, 1)
    density = maps.mean(0)
    if whole_people:
        density = rounded_to_people(density, rounded_up_from)
    return TeacherMap(np.stack([density, confidence], axis=2).astype(np.float32), size)


def _people_nearby(density: Density) -> np.ndarray:
    return cv2.boxFilter(density, -1, _PERSON, normalize=False, borderType=cv2.BORDER_CONSTANT)


def save_maps(maps: Sequence[TeacherMap], path: Path) -> None:
    """Write one `.npz` file, atomically."""
    content = io.BytesIO()
    np.savez(content, *(each.cells for each in maps), sizes=[each.size for each in maps])
    write_bytes(path, content.getvalue())


def load_maps(path: Path) -> list[TeacherMap]:
    """The maps that `save_maps` wrote, in the same order."""
    try:
        with np.load(path) as arrays:
            sizes = arrays["sizes"].tolist()
            return [TeacherMap(arrays[f"arr_{index}"], tuple(size)) for index, size in enumerate(sizes)]
    except (ValueError, KeyError, EOFError, zipfile.BadZipFile) as error:
        raise HeatcountError(f"{path} is damaged. Remove it, and the teacher will make it again.") from error
