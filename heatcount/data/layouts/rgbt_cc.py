"""RGBT-CC (7_RGB.jpg, 7_T.jpg, and 7_GT.json or .npy), and so any flat folder of images, or its `images`."""

from pathlib import Path

import numpy as np

from heatcount.data.folders import files_by_stem, find_subfolder, frame_files
from heatcount.data.label_files import read_json
from heatcount.data.labels import Label, as_points
from heatcount.data.listing import Listing
from heatcount.data.source import DataSource


def list_flat(folder: Path, source: DataSource) -> Listing | None:
    """An array with no tag is left out, for it is as likely a density map."""
    images = find_subfolder(folder, "images")
    listing = _list(images) if images else None
    return listing or _list(folder)


def parse_json_points(path: Path) -> Label:
    """`{"points": [[x, y], …]}`."""
    record = read_json(path)
    if not isinstance(record, dict) or not isinstance(record.get("points"), list):
        raise ValueError('it has no "points" list')
    return Label(as_points(record["points"]))


def parse_npy_points(path: Path) -> Label:
    """An array with a row of x, y for each person."""
    with path.open("rb") as file:
        return Label(as_points(np.lib.format.read_array(file, allow_pickle=False)))


def _list(folder: Path) -> Listing | None:
    listing = Listing("images")
    listing.add_images(folder, frame_files(folder, arrays_alone=False))
    # Converted copies hold both forms. The JSON is the original, so it comes last and stays.
    for suffix, parser in ((".npy", parse_npy_points), (".json", parse_json_points)):
        labels = {
            stem[:-3]: path for stem, path in files_by_stem(folder, {suffix}).items() if stem.lower().endswith("_gt")
        }
        listing.add_labels(labels, parser)
        listing.also_read.update(labels.values())
    if listing.rgb or listing.thermal:
        listing.layout = "rgbt-cc" if listing.labels else "pairs"
    return listing if listing.ids() else None
