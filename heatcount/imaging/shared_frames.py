"""Pictures that hold two views: side by side, as DJI's drones show them, or stacked, as USB thermal cameras do."""

from dataclasses import dataclass, replace

import numpy as np

from heatcount.imaging.appearance import GREY_CHROMA, Appearance
from heatcount.imaging.black_bars import bar_height
from heatcount.imaging.edges import edge_agreement
from heatcount.imaging.pixels import Image, Modality, Size, size_of
from heatcount.imaging.reading import Decoded, InputWarning

_STACKED_ASPECT = 2 / 3
# In grey levels. Temperatures, when they are taken for colours, are this much greener than red or blue.
_LEAST_GREEN = 25
_LEAST_GREEN_SHARE = 0.95

# Of each of two views side by side: from 5:4 to 16:9.
_VIEW_ASPECTS = (1.2, 1.85)
_LEAST_VIEW_HEIGHT = 120
# The picture changes this many times more across the seam than beside it.
_SEAM_CONTRAST = 3
# In pixels, to either side. Compression smears the seam.
_SEAM_REACH = 2
# Of edges, from 0 to 1. Two views of one scene agree by more.
_LEAST_AGREEMENT = 0.085

_TWO_VIEWS = InputWarning(
    "two_views",
    "The picture seems to hold two views side by side, so people may be counted twice. "
    "Give each sensor's own file, or cover one view with an ignored region in --regions.",
)


@dataclass(frozen=True)
class View:
    """One sensor's part of a picture."""

    rows: slice
    columns: slice
    place: str


@dataclass(frozen=True)
class Layout:
    """Where the sensors' views are in pictures of one `size`."""

    size: Size
    views: dict[Modality, View]

    def split(self, picture: Decoded) -> dict[str, Decoded]:
        """The views, by their sensors."""
        parts: dict[str, Decoded] = {}
        for modality, view in self.views.items():
            image = np.ascontiguousarray(picture.image[view.rows, view.columns])
            width, height = size_of(image)
            reading = replace(picture.reading.adding(f"cut to {view.place}"), width=width, height=height)
            # The file's warnings are given once.
            parts[modality] = Decoded(image, reading, warnings=() if parts else picture.warnings)
        return parts


def find_layout(image: Image) -> Layout | InputWarning | None:
    """The layout where it is certain, a warning where it is likely, and None for an ordinary picture."""
    return _stacked(image) or _side_by_side(image)


def _stacked(image: Image) -> Layout | None:
    """InfiRay's and Topdon's cameras send a grey picture, and below it 16-bit temperatures in place of colours."""
    width, height = size_of(image)
    if width / height != _STACKED_ASPECT or height < 2 * _LEAST_VIEW_HEIGHT:
        return None
    half = height // 2
    step = max(1, half // 48)
    red, green, blue = np.moveaxis(image[half::step, ::step].astype(int), 2, 0)
    is_green = green - np.maximum(red, blue) > _LEAST_GREEN
    if is_green.mean() < _LEAST_GREEN_SHARE or Appearance(image[:half]).chroma > GREY_CHROMA:
        return None
    return Layout((width, height), {"thermal": View(slice(half), slice(None), "the upper half of a stacked frame")})


def _side_by_side(image: Image) -> Layout | InputWarning | None:
    width, height = size_of(image)
    if width < height:
        return None
    half = width // 2
    bar = bar_height(image)
    view_height = height - 2 * bar
    if view_height < _LEAST_VIEW_HEIGHT or not _VIEW_ASPECTS[0] <= half / view_height <= _VIEW_ASPECTS[1]:
        return None
    rows = slice(bar, height - bar)
    if not _has_seam(image[rows], half):
        return None
    left = View(rows, slice(half), "the left of two views")
    right = View(rows, slice(width - half, None), "the right of two views")
    left_look = Appearance(image[rows, left.columns])
    right_look = Appearance(image[rows, right.columns])
    if left_look.blank or right_look.blank:
        return None
    show_one_scene = edge_agreement(left_look.small_grey, right_look.small_grey) >= _LEAST_AGREEMENT
    differ_in_kind = left_look.has_natural_colour != right_look.has_natural_colour
    if show_one_scene and differ_in_kind:
        rgb, thermal = (left, right) if left_look.has_natural_colour else (right, left)
        return Layout((width, height), {"rgb": rgb, "thermal": thermal})
    return _TWO_VIEWS if show_one_scene or differ_in_kind else None


def _has_seam(image: Image, column: int) -> bool:
    def change_across(middle: int) -> float:
        before = image[:, middle - _SEAM_REACH].astype(int)
        after = image[:, middle + _SEAM_REACH - 1]
        return float(np.abs(after - before).mean())

    beside = [change_across(column + steps * 2 * _SEAM_REACH) for steps in (-3, -2, 2, 3)]
    return change_across(column) > _SEAM_CONTRAST * max(1.0, float(np.mean(beside)))
