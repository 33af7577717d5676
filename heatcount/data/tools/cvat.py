"""CVAT's own XML: for images, where each has its shapes, and for video, where each person has a track."""

import re
from collections import defaultdict
from pathlib import Path

from heatcount.data.label_files import XmlElement, read_xml
from heatcount.data.marks import Marks, SetLabelFormat, stated_size
from heatcount.data.source import DataSource

_MOST_FRAMES = 1_000_000
_NO_GROUP = "0"

_Shape = tuple[XmlElement, XmlElement]
"""The element with the class, which is a track or the shape itself, and the shape."""


def _read(path: Path, source: DataSource) -> dict[str, Marks]:
    root = read_xml(path)
    if root.find("track") is not None:
        return _read_tracks(root, source)
    marks: dict[str, Marks] = {}
    for image in root.iter("image"):
        # In a project, each subset is a folder, and names may repeat between them.
        name = "/".join(filter(None, (image.get("subset"), image.attrib["name"])))
        size = stated_size(image.get("width"), image.get("height"))
        own = marks.setdefault(name, Marks(size=size, exports_every_image=True))
        _add_shapes(own, [(shape, shape) for shape in image], source)
    return marks


def _read_tracks(root: XmlElement, source: DataSource) -> dict[str, Marks]:
    """CVAT writes out every frame of a track. A frame of the task that no track reaches has no marks."""
    task = root.find("meta/*[stop_frame]")
    if task is None:
        raise ValueError("its tracks are not of one task. Export each task by itself, or as 'CVAT for images'")
    size = stated_size(root.findtext(".//original_size/width"), root.findtext(".//original_size/height"))
    step = re.search(r"step=(\d+)", task.findtext("frame_filter") or "")
    first = int(task.findtext("start_frame") or 0)
    last = int(task.findtext("stop_frame") or 0)
    if last - first > _MOST_FRAMES:
        raise ValueError(f"it has more than {_MOST_FRAMES} frames")
    frame_step = int(step[1]) if step else 1
    shapes: dict[int, list[_Shape]] = {frame: [] for frame in range(first, last + 1, frame_step)}
    for track in root.iter("track"):
        for shape in track:
            shapes.setdefault(int(shape.attrib["frame"]), []).append((track, shape))
    marks = {}
    for frame, in_frame in shapes.items():
        own = Marks(size=size, exports_every_image=True)
        _add_shapes(own, in_frame, source)
        marks[f"frame_{frame:06}"] = own
    return marks


def _add_shapes(marks: Marks, shapes: list[_Shape], source: DataSource) -> None:
    groups: dict[str, Marks] = defaultdict(Marks)
    for owner, shape in shapes:
        marks.reviewed = True
        if shape.get("outside") == "1":
            continue
        group = shape.get("group_id") or owner.get("group_id") or _NO_GROUP
        _add(marks if group == _NO_GROUP else groups[group], owner.attrib["label"], shape, source)
    for parts in groups.values():
        marks.add_group(parts, source)


def _add(marks: Marks, name: str, shape: XmlElement, source: DataSource) -> None:
    def numbers(*attributes: str) -> list[float]:
        return [float(shape.attrib[attribute]) for attribute in attributes]

    def corners() -> list[list[float]]:
        return [[float(value) for value in corner.split(",")] for corner in shape.attrib["points"].split(";")]

    if shape.tag == "points":
        # One shape holds all the clicks of a run.
        marks.add(name, source, corners())
    elif shape.tag == "polygon":
        marks.add_outline(name, source, corners())
    elif shape.tag == "box":
        marks.add_box(name, source, numbers("xtl", "ytl", "xbr", "ybr"))
    elif shape.tag == "ellipse":
        x, y, across, down = numbers("cx", "cy", "rx", "ry")
        marks.add_box(name, source, (x - across, y - down, x + across, y + down))
    elif shape.tag == "mask":
        left, top, width, height = numbers("left", "top", "width", "height")
        marks.add_box(name, source, (left, top, left + width, top + height))
    elif shape.tag != "tag":
        marks.leave_out(shape.tag, name, source)


def _is_cvat(path: Path, start: bytes) -> bool:
    return path.suffix.lower() == ".xml" and b"<annotations" in start


CVAT = SetLabelFormat("cvat", _is_cvat, _read)
