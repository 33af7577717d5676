"""A folder for each camera.

As in DroneRGBT (RGB/7.jpg, Infrared/7R.jpg, GT_/7R.xml), LLVIP (visible/train/7.jpg).
"""

from collections import defaultdict
from pathlib import Path

from heatcount.data.folders import files_by_stem, find_subfolder, frame_files, split_named, subfolders
from heatcount.data.labels import Label, as_points
from heatcount.data.listing import Listing
from heatcount.data.source import DataSource
from heatcount.data.tools.voc import read_annotation, xml_numbers
from heatcount.sources.pairing import MODALITY_OF_FOLDER


def list_modality_folders(folder: Path, source: DataSource) -> Listing | None:
    """The cameras' folders may lie under `images`, and may hold the splits."""
    parent: Path | None = folder
    if not _camera_folders(folder):
        parent = find_subfolder(folder, "images")
    cameras = _camera_folders(parent) if parent else []
    if parent is None or not cameras:
        return None
    truth = find_subfolder(folder, "gt_", "gt")
    listing = _list(parent, cameras)
    listing.add_labels(files_by_stem(truth, {".xml"}), parse_dronergbt)
    if listing.labels:
        listing.layout = "dronergbt"
    if listing.ids():
        return listing
    by_split: dict[str, list[Path]] = defaultdict(list)
    for camera in cameras:
        for child in subfolders(find_subfolder(camera, "images") or camera):
            if split := split_named(child.name):
                by_split[split].append(child)
    listing.parts = {split: (folders[0], _list(parent, folders)) for split, folders in by_split.items()}
    return listing


def parse_dronergbt(path: Path) -> Label:
    """Like Pascal VOC, with a `point` in each object."""
    points = []
    boxes = 0
    for person in read_annotation(path).findall(".//object"):
        if person.find("point") is not None:
            points.append(xml_numbers(person, "point/x", "point/y"))
        else:
            points.append(xml_numbers(person, "bndbox/xmin", "bndbox/ymin"))
            boxes += 1
    notes: tuple[str, ...] = ()
    if boxes:
        notes = (f"{boxes} objects have a bndbox in place of a point; its top-left corner is used",)
    return Label(as_points(points), notes)


def _camera_folders(folder: Path) -> list[Path]:
    found = []
    for modality in ("rgb", "thermal"):
        names = [name for name, shown in MODALITY_OF_FOLDER.items() if shown == modality]
        found.append(find_subfolder(folder, *names))
    return [camera for camera in found if camera]


def _list(parent: Path, folders: list[Path]) -> Listing:
    listing = Listing("pairs")
    images = [path for folder in folders for path in frame_files(find_subfolder(folder, "images") or folder)]
    listing.add_images(parent, images)
    return listing
