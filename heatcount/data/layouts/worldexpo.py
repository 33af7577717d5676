"""WorldExpo'10: train_frame/7.jpg and train_label/<scene>/7.mat; test_frame/<scene>/7.jpg and test_label likewise."""

from pathlib import Path

from heatcount.data.folders import files_by_stem, find_subfolder, subfolders
from heatcount.data.labels import Label, as_points, matlab_variable
from heatcount.data.listing import Listing
from heatcount.data.source import DataSource

_NOTE = "only people inside the scene's region of interest are labelled, and that region is not applied"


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
        listing.also_read.add(files.pop("roi", scene))
        listing.add_labels(files, _parse)
    return listing


def _parse(path: Path) -> Label:
    return Label(as_points(matlab_variable(path, "point_position")), (_NOTE,))
