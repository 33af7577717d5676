"""Mall: frames/seq_000007.jpg, and every frame's points in mall_gt.mat."""

import re
from functools import lru_cache, partial
from pathlib import Path

import numpy as np

from heatcount.data.folders import files_by_stem, find_subfolder
from heatcount.data.labels import Label, as_points
from heatcount.data.listing import Listing
from heatcount.data.matlab import matlab_variable
from heatcount.data.source import DataSource
from heatcount.files import file_stamp

# The split that every paper uses.
_TRAINING_FRAMES = 800


def list_mall(folder: Path, source: DataSource) -> Listing | None:
    """Both of its splits."""
    labels = folder / "mall_gt.mat"
    if not labels.is_file():
        return None
    images = files_by_stem(find_subfolder(folder, "frames"))
    numbers = {}
    for stem in images:
        if digits := re.search(r"\d+$", stem):
            numbers[stem] = int(digits[0])
    if not numbers:
        return None
    listing = Listing("mall", also_read={folder / "mall_feat.mat", folder / "perspective_roi.mat"})
    listing.add_visible(images, source)
    for stem, number in numbers.items():
        listing.labels[stem] = labels, partial(parse_frame_cell, frame=number)
    if max(numbers.values()) > _TRAINING_FRAMES:
        listing.split_ids["train"] = [stem for stem, number in numbers.items() if number <= _TRAINING_FRAMES]
        listing.split_ids["test"] = [stem for stem, number in numbers.items() if number > _TRAINING_FRAMES]
    return listing


def parse_frame_cell(path: Path, frame: int) -> Label:
    """The cell array `frame` has a structure for each frame, from 1, whose `loc` has a row for each person."""
    if frame < 1:
        raise ValueError("frames are numbered from 1")
    structure = _frames(path, file_stamp(path)).ravel()[frame - 1]
    locations = structure["loc"]
    if locations.dtype == object:
        locations = np.ravel(locations)[0]
    return Label(as_points(locations))


@lru_cache(maxsize=16)
def _frames(path: Path, stamp: tuple[int, int]) -> np.ndarray:
    return matlab_variable(path, "frame")
