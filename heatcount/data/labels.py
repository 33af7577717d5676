"""One image's label, whichever file it came from. A broken file is an error that names it."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from heatcount.data.label_files import check_size, reading_label
from heatcount.data.polygons import polygon_mask
from heatcount.files import read_text
from heatcount.imaging.pixels import Size

MOST_POINTS = 100_000
"""In one image."""


@dataclass(frozen=True)
class Label:
    """The people in one image."""

    points: np.ndarray
    """`[people, 2]`: x to the right and y down."""
    notes: tuple[str, ...] = ()
    """Oddities that `inspect` reports."""
    other_classes: frozenset[str] = frozenset()
    """Classes of the boxes that were not counted."""
    drawn_on: Path | None = None
    """The image in whose pixels the points are, if that may not be the frame."""
    drawn_size: tuple[float, float] | None = None
    """The width and height that the points take that image to have."""
    boxes: np.ndarray | None = None
    """`[people, 4]`: the left, top, right and bottom that each point was taken from, or None if all are bare points.

    Among boxes, a bare point has a box of no size.
    """
    point_height: float = 0
    """How far down its box each point lies."""
    ignored: tuple[np.ndarray, ...] = ()
    """Areas whose people are not labelled, each a `[corners, 2]` polygon of x, y. They may reach past the frame.

    The outside of a region of interest is one polygon with a hole: see `polygons.outside_of`.
    """
    unmarked: bool = False
    """A labelling tool gave the image no mark of any class."""
    maybe_unlabeled: bool = False
    """It is `unmarked`, and an image that nobody labelled would look the same."""

    def ignored_mask(self, size: Size) -> np.ndarray:
        """Bool `[height, width]` for a frame of `size` (width, height): true in the `ignored` areas."""
        width, height = size
        mask = np.zeros((height, width), bool)
        for polygon in self.ignored:
            mask |= polygon_mask(polygon, size)
        return mask


LabelParser = Callable[[Path], Label]


@dataclass(frozen=True, eq=False)
class ParsedLabel:
    """The parser of a label that was read already, as those of a file for many images are."""

    label: Label

    def __call__(self, _: Path) -> Label:
        return self.label


def read_label(path: Path, parse: LabelParser) -> Label:
    """Parse the file, with any failure as one message."""
    with reading_label(path):
        if not isinstance(parse, ParsedLabel):
            check_size(path)
        return parse(path)


def number_rows(path: Path) -> list[list[float]]:
    """A text file with numbers on each line, between spaces or commas."""
    rows = (line.replace(",", " ").split() for line in read_text(path).splitlines())
    return [[float(cell) for cell in row] for row in rows if row]


def point_in_box(left: float, top: float, right: float, bottom: float, point_height: float) -> list[float]:
    """x, y: `point_height` of the way down the box's middle."""
    return [(left + right) / 2, min(top, bottom) + point_height * abs(bottom - top)]


def as_points(rows: object) -> np.ndarray:
    """`[people, 2]`. A third column, such as the benchmark's neighbour distance, is dropped."""
    try:
        points = np.asarray(rows, dtype=np.float64)
    except (ValueError, TypeError) as error:
        raise ValueError("its points are not rows of numbers x, y") from error
    if points.ndim and len(points) == 0:
        return np.empty((0, 2))
    if points.ndim != 2 or points.shape[1] not in (2, 3):
        raise ValueError(f"its points have shape {points.shape}, not one row of x, y for each person")
    if len(points) > MOST_POINTS:
        raise ValueError(f"it has more than the limit of {MOST_POINTS:,} points in an image")
    if not np.isfinite(points[:, :2]).all():
        raise ValueError("a coordinate is not a finite number")
    return points[:, :2]
