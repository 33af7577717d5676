"""ShanghaiTech: images/IMG_7.jpg and ground_truth/GT_IMG_7.mat."""

from pathlib import Path

from heatcount.data.folders import files_by_stem, find_subfolder
from heatcount.data.labels import Label, as_points
from heatcount.data.listing import Listing
from heatcount.data.matlab import matlab_variable
from heatcount.data.source import DataSource


def list_shanghaitech(folder: Path, source: DataSource) -> Listing | None:
    """One split of one part."""
    images = find_subfolder(folder, "images")
    truth = find_subfolder(folder, "ground_truth", "ground-truth")
    if images is None or truth is None:
        return None
    listing = Listing("shanghaitech")
    listing.add_visible(files_by_stem(images), source)
    labels = {stem.removeprefix("GT_"): path for stem, path in files_by_stem(truth, {".mat"}).items()}
    listing.add_labels(labels, parse_shanghaitech)
    return listing


def parse_shanghaitech(path: Path) -> Label:
    """The points are the first field of the structure in the cell `image_info`."""
    structure = matlab_variable(path, "image_info")[0, 0][0, 0]
    return Label(as_points(structure[0]))
