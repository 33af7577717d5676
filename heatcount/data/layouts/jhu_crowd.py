"""JHU-Crowd++: images/0007.jpg and gt/0007.txt, with a head's x, y, width, height, occlusion and blur on each line."""

from pathlib import Path

from heatcount.data.folders import files_by_stem, find_subfolder
from heatcount.data.labels import Label, as_points, number_rows
from heatcount.data.listing import Listing
from heatcount.data.source import DataSource


def list_jhu_crowd(folder: Path, source: DataSource) -> Listing | None:
    """One split."""
    images = find_subfolder(folder, "images")
    labels = files_by_stem(find_subfolder(folder, "gt"), {".txt"})
    if images is None or not labels:
        return None
    listing = Listing("jhu-crowd", also_read={folder / "image_labels.txt"})
    listing.add_visible(files_by_stem(images), source)
    listing.add_labels(labels, _parse)
    return listing


def _parse(path: Path) -> Label:
    return Label(as_points([row[:2] for row in number_rows(path)]))
