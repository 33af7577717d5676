"""GCC, the synthetic set: scene_00_0/pngs/7.png, with scene_00_0/jsons/7.json or mats/7.mat."""

from pathlib import Path

import numpy as np

from heatcount.data.folders import files_by_stem, find_subfolder, subfolders
from heatcount.data.label_files import read_json
from heatcount.data.labels import Label, as_points
from heatcount.data.listing import Listing
from heatcount.data.matlab import matlab_variable
from heatcount.data.source import DataSource


def list_gcc(folder: Path, source: DataSource) -> Listing | None:
    """Every scene, as one split: its three published splits are lists that are downloaded apart."""
    listing = Listing("gcc")
    for scene in (folder, *(child for child in subfolders(folder) if child.name.startswith("scene_"))):
        images = files_by_stem(find_subfolder(scene, "pngs"))
        if not images:
            continue
        listing.add_visible(images, source)
        matlab_files = files_by_stem(find_subfolder(scene, "mats"), {".mat"})
        listing.also_read.update(matlab_files.values())
        listing.add_labels(matlab_files, _parse_matlab)
        listing.add_labels(files_by_stem(find_subfolder(scene, "jsons"), {".json"}), _parse_json)
    return listing


def _parse_json(path: Path) -> Label:
    return _from_rows_and_columns(read_json(path)["image_info"])


def _parse_matlab(path: Path) -> Label:
    points = matlab_variable(path, "image_info")
    while points.dtype.kind in "OV":
        points = np.ravel(points)[0]
        points = points[0] if isinstance(points, np.void) else points
    return _from_rows_and_columns(points)


def _from_rows_and_columns(points: object) -> Label:
    return Label(as_points(points)[:, ::-1].copy())
