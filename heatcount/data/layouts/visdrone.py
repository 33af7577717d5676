"""VisDrone: its detection sets (images/7.jpg), and its crowd-counting set (sequences/00007/00001.jpg)."""

from collections import defaultdict
from functools import partial
from pathlib import Path

from heatcount.data.folders import files_by_stem, find_subfolder, split_named, subfolders
from heatcount.data.labels import Label, as_points, number_rows
from heatcount.data.listing import Listing
from heatcount.data.marks import Marks, first_bytes
from heatcount.data.polygons import box_corners
from heatcount.data.source import DataSource
from heatcount.files import read_text

_CLASSES = (
    *("ignored region", "pedestrian", "people", "bicycle", "car", "van", "truck"),
    *("tricycle", "awning-tricycle", "bus", "motor", "others"),
)
# Those who stand or walk, and those in any other pose.
_PEOPLE = ("pedestrian", "people")


def list_visdrone(folder: Path, source: DataSource) -> Listing | None:
    """Both kinds have a text file for each image or sequence in `annotations`."""
    labels = files_by_stem(find_subfolder(folder, "annotations"), {".txt"})
    if not labels:
        return None
    if sequences := find_subfolder(folder, "sequences"):
        return _list_sequences(folder, sequences, labels, source)
    if not any(b"," in first_bytes(path, 64) for path in labels.values()):
        return None
    if source.box_classes == ("person",):
        source = source.model_copy(update={"box_classes": _PEOPLE})
    listing = Listing("visdrone")
    listing.add_visible(files_by_stem(find_subfolder(folder, "images")), source)
    listing.add_labels(labels, partial(_parse_boxes, source=source))
    return listing


def _parse_boxes(path: Path, source: DataSource) -> Label:
    marks = Marks()
    for left, top, width, height, _, number, *_ in number_rows(path):
        box = (left, top, left + width, top + height)
        if number == 0:
            marks.ignore(box_corners(box))
        else:
            marks.add_box(_CLASSES[int(number)], source, box)
    return marks.as_label()


def _list_sequences(folder: Path, sequences: Path, labels: dict[str, Path], source: DataSource) -> Listing:
    listing = Listing("visdrone-cc")
    ids: dict[str, list[str]] = defaultdict(list)
    for sequence in subfolders(sequences):
        for stem, image in files_by_stem(sequence).items():
            key = f"{sequence.name}-{stem}"
            ids[sequence.name].append(key)
            listing.add_visible({key: image}, source)
            if sequence.name in labels and stem.isdecimal():
                listing.labels[key] = labels[sequence.name], partial(_parse_frame, frame=int(stem))
    for name, path in files_by_stem(folder, {".txt"}).items():
        if split := split_named(name.removesuffix("list")):
            listing.split_ids[split] = [key for sequence_name in read_text(path).split() for key in ids[sequence_name]]
            listing.also_read.add(path)
    return listing


def _parse_frame(path: Path, frame: int) -> Label:
    """Each line is a frame's number, x and y."""
    rows = number_rows(path)
    if any(len(row) != 3 for row in rows):
        raise ValueError("its lines are not a frame, x and y. Of VisDrone's videos, only the counting set is read")
    return Label(as_points([point for number, *point in rows if number == frame]))
