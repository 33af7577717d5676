"""UCSD: vidf/vidf1_33_000.y/vidf1_33_000_f001.png, and each clip's points in vidf1_33_000_frame_full.mat."""

import re
from functools import partial
from pathlib import Path

from heatcount.data.folders import find_subfolder
from heatcount.data.layouts.mall import parse_frame_cell
from heatcount.data.listing import Listing
from heatcount.data.source import DataSource
from heatcount.imaging.pixels import PICTURE_SUFFIXES
from heatcount.sources.folders import all_files

_FRAME = re.compile(r"(?P<clip>vid[fd]\d_\d+_(?P<number>\d{3}))_f(?P<frame>\d{3})")
_LABEL_TAG = "_frame_full.mat"
# Frames 601 to 1400 train in every paper, and the rest of the first 2000 test.
_TRAINING_CLIPS = range(3, 7)
_TOP_FOLDERS = ("ucsdpeds", "vidf", "vidf-cvpr", "ucsdpeds_vidf", "video")


def list_ucsd(folder: Path, source: DataSource) -> Listing | None:
    """The frames and the labels are two downloads, which may be unpacked anywhere below `folder`."""
    if not find_subfolder(folder, *_TOP_FOLDERS):
        return None
    files = [folder / path for path in all_files(folder)]
    labels = {path.name.removesuffix(_LABEL_TAG): path for path in files if path.name.endswith(_LABEL_TAG)}
    listing = Listing("ucsd", also_read={path for path in files if path.match("vid[fd]*.mat")})
    by_split: dict[str, list[str]] = {"train": [], "test": []}
    for path in files:
        name = _FRAME.fullmatch(path.stem)
        if not name or path.suffix.lower() not in PICTURE_SUFFIXES or "segm" in path.parent.name:
            continue
        listing.add_visible({path.stem: path}, source)
        is_labeled = name["clip"] in labels
        if is_labeled:
            listing.labels[path.stem] = labels[name["clip"]], partial(parse_frame_cell, frame=int(name["frame"]))
        is_test = is_labeled and int(name["number"]) not in _TRAINING_CLIPS
        split = "test" if is_test else "train"
        by_split[split].append(path.stem)
    listing.split_ids = by_split
    return listing
