"""WorldExpo'10: train_frame/7.jpg and train_label/<scene>/7.mat; test_frame/<scene>/7.jpg and test_label likewise."""

from functools import partial
from pathlib import Path

import numpy as np

from heatcount.data.folders import files_by_stem, find_subfolder, subfolders
from heatcount.data.label_files import reading_label
from heatcount.data.labels import Label, as_points
from heatcount.data.listing import Listing
from heatcount.data.matlab import matlab_variable
from heatcount.data.polygons import outside_of
from heatcount.data.source import DataSource

_NO_REGION = "only people inside the scene's region of interest are labelled, and its roi.mat is missing"


def list_worldexpo(folder: Path, source: DataSource) -> Listing | None:
    """Both of its splits."""
    listing = Listing("worldexpo")
    for split in ("train", "test"):
        if frames := find_subfolder(folder, f"{split}_frame"):
            listing.parts[split] = frames, _list_split(frames, find_subfolder(folder, f"{split}_label"), source)
    return listing


def _list_split(frames: Path, labels: Path | None, source: DataSource) -> Listing:
    listing = Listing("worldexpo")
    for scene in (frames, *subfolders(frames)):
        listing.add_visible(files_by_stem(scene), source)
    if labels is None:
        return listing
    for scene in (labels, *subfolders(labels)):
        files = files_by_stem(scene, {".mat"})
        region = files.pop("roi", None)
        if region:
            listing.also_read.add(region)
        listing.add_labels(files, partial(_parse, region=region))
    return listing


def _parse(path: Path, region: Path | None) -> Label:
    points = as_points(matlab_variable(path, "point_position"))
    if region is None:
        return Label(points, (_NO_REGION,))
    with reading_label(region):
        x = matlab_variable(region, "maskVerticesXCoordinates")
        y = matlab_variable(region, "maskVerticesYCoordinates")
        corners = as_points(np.column_stack([x.ravel(), y.ravel()]))
    return Label(points, ignored=(outside_of(corners),))
