"""A teacher's density maps: several opinions of one image combined, stored, and cut to a student's crops."""

import io
import zipfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from heatcount.density import Density
from heatcount.errors import HeatcountError
from heatcount.files import write_bytes
from heatcount.training.augment.geometry import scaled_from, warp

# In cells. A person's density lies within this square.
_PERSON = (5, 5)
# In people. Opinions that differ by less agree, however little they count.
_NEGLIGIBLE = 0.25


@dataclass(frozen=True)
class TeacherMap:
    cells: np.ndarray
    """`[rows, columns, 2]`: the people in each cell, and the confidence in that from 0 to 1."""
    size: tuple[int, int]
    """The width and height of the frame, which the cells cover."""

    def in_crop(self, transform: np.ndarray | None, side: int) -> np.ndarray:
        """`[2, side, side]`: people per pixel, and confidence. Outside the frame there is surely nobody."""
        people = np.zeros((side, side), np.float32)
        doubt = np.zeros((side, side), np.float32)
        if transform is not None:
            cell_size = np.divide(self.size, self.cells.shape[1::-1])
            from_cells = transform @ scaled_from((0, 0), cell_size)
            pixels_in_cell = abs(float(np.linalg.det(from_cells)))
            people = warp(self.cells[..., 0] / pixels_in_cell, from_cells, (side, side), cv2.INTER_NEAREST)
            doubt = warp(1 - self.cells[..., 1], from_cells, (side, side), cv2.INTER_NEAREST)
        return np.stack([people, 1 - doubt])


def combine(opinions: Sequence[Density], size: tuple[int, int], floor: float) -> TeacherMap:
    """Their mean, cleared wherever no square nearby holds `floor` people. Confidence falls where they disagree."""
    maps = np.stack(opinions).clip(0)
    nearby = np.stack([_people_nearby(each) for each in maps])
    mean_nearby = nearby.mean(0)
    disagreement = nearby.std(0) / (mean_nearby + _NEGLIGIBLE)
    kept = cv2.dilate(mean_nearby, np.ones((3, 3))) >= floor
    cells = np.stack([maps.mean(0) * kept, (1 - disagreement).clip(0, 1)], axis=2)
    return TeacherMap(cells.astype(np.float32), size)


def _people_nearby(density: Density) -> np.ndarray:
    return cv2.boxFilter(density, -1, _PERSON, normalize=False, borderType=cv2.BORDER_CONSTANT)


def save_maps(maps: Sequence[TeacherMap], path: Path) -> None:
    content = io.BytesIO()
    np.savez(content, *(each.cells for each in maps), sizes=[each.size for each in maps])
    write_bytes(path, content.getvalue())


def load_maps(path: Path) -> list[TeacherMap]:
    try:
        with np.load(path) as arrays:
            sizes = arrays["sizes"].tolist()
            return [TeacherMap(arrays[f"arr_{index}"], tuple(size)) for index, size in enumerate(sizes)]
    except (ValueError, KeyError, EOFError, zipfile.BadZipFile) as error:
        raise HeatcountError(f"{path} is damaged. Remove it, and the teacher will make it again.") from error
