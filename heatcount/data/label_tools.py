"""Labels as annotation tools export them: COCO, CVAT and CSV, with one file for many images, and YOLO."""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from xml.etree import ElementTree

import numpy as np

from heatcount.data.folders import entries
from heatcount.data.labels import Label, as_points, point_in_box, reading_label
from heatcount.data.source import DataSource
from heatcount.errors import HeatcountError
from heatcount.files import read_text
from heatcount.spreadsheet import has_columns, read_table

_CSV_COLUMNS = {
    "image": ("image", "file", "filename", "file_name", "image_name", "image_id", "name", "id"),
    "x": ("x",),
    "y": ("y",),
}
_CLASS_FILES = ("data.yaml", "dataset.yaml", "data.yml", "classes.txt", "obj.names", "classes.names", "labels.txt")
_SNIFFED_BYTES = 2**14


@dataclass
class Marks:
    """What a tool says of one image."""

    points: list[Sequence[float]] = field(default_factory=list)
    other_classes: set[str] = field(default_factory=set)
    size: tuple[float, float] | None = None
    """Of the image as the tool saw it."""
    notes: list[str] = field(default_factory=list)

    def add(self, name: str, source: DataSource, points: Sequence[Sequence[float]]) -> None:
        if name.strip().casefold() in {each.strip().casefold() for each in source.box_classes}:
            self.points += points
        else:
            self.other_classes.add(name.strip())

    def as_label(self) -> Label:
        return Label(as_points(self.points), tuple(self.notes), frozenset(self.other_classes), drawn_size=self.size)


def tool_of(path: Path) -> str | None:
    """Which tool's file this is, if any: a data set's folder may hold other JSON, XML and CSV."""
    suffix = path.suffix.lower()
    if suffix not in (".json", ".xml", ".csv") or path.stem.lower().endswith("_gt") or not path.is_file():
        return None
    if suffix == ".csv":
        return "csv" if path.stem.lower() == "points" or has_columns(path, _CSV_COLUMNS) else None
    with path.open("rb") as file:
        start = file.read(_SNIFFED_BYTES).replace(b"\0", b"")
    if suffix == ".xml":
        return "cvat" if b"<annotations" in start else None
    return "coco" if any(key in start for key in (b'"images"', b'"annotations"', b'"categories"')) else None


def read_tool_file(path: Path, tool: str, source: DataSource) -> dict[str, Label]:
    """By the image's name as the file gives it."""
    with reading_label(path):
        marks = {"coco": _coco, "cvat": _cvat, "csv": _csv}[tool](path, source)
        return {name: each.as_label() for name, each in marks.items()}


def parse_yolo(path: Path, names: tuple[str, ...], source: DataSource) -> Label:
    marks = Marks(size=(1, 1))
    for number, line in enumerate(read_text(path).splitlines(), 1):
        if not line.strip():
            continue
        kind, *values = map(float, line.split())
        if len(values) < 4 or kind != int(kind) or kind < 0 or max(values[:4]) > 1.5:
            raise ValueError(f"line {number} is not a class and x, y, width and height from 0 to 1")
        if len(values) > 5 and len(values) % 2 == 0 and max(values) <= 1.5:
            (left, top), (right, bottom) = (reduce(np.reshape(values, (-1, 2)), 0) for reduce in (np.min, np.max))
        else:
            x, y, width, height = values[:4]
            left, top, right, bottom = x - width / 2, y - height / 2, x + width / 2, y + height / 2
        # With no list of names, class 0 is people, as in COCO.
        known = names or (("person",) if "0" not in source.box_classes else ())
        name = known[int(kind)] if kind < len(known) else str(int(kind))
        marks.add(name, source, [point_in_box(left, top, right, bottom, source.box_point)])
    return marks.as_label()


def yolo_class_names(folders: Sequence[Path]) -> tuple[str, ...]:
    for path in (path for folder in folders for path in entries(folder) if path.name.lower() in _CLASS_FILES):
        if path.suffix.lower() not in (".yaml", ".yml"):
            return tuple(line.strip() for line in read_text(path).strip().splitlines())
        import yaml

        try:
            names = yaml.load(read_text(path), yaml.BaseLoader)["names"]
            if isinstance(names, dict):
                names = [names.get(str(number), str(number)) for number in range(min(1 + max(map(int, names)), 10**5))]
            if not isinstance(names, list) or not all(isinstance(name, str) for name in names):
                raise TypeError
        except (yaml.YAMLError, KeyError, TypeError, ValueError, RecursionError) as error:
            raise HeatcountError(f"{path} has no list of class names under `names`. Mend it.") from error
        return tuple(names)
    return ()


def _coco(path: Path, source: DataSource) -> dict[str, Marks]:
    record = json.loads(path.read_bytes())
    classes = {category["id"]: str(category["name"]) for category in record["categories"]}
    marks: dict[str, Marks] = {}
    by_id = {}
    for image in record["images"]:
        size = (float(image["width"]), float(image["height"])) if image.get("width") and image.get("height") else None
        by_id[image["id"]] = marks.setdefault(str(image["file_name"]), Marks(size=size))
    for mark in record["annotations"]:
        own, name = by_id[mark["image_id"]], classes[mark["category_id"]]
        if mark.get("iscrowd"):
            own.notes.append(f"an iscrowd region of '{name}' gives no number of people, and is left out")
        elif len(mark.get("keypoints") or ()) == 3 or not mark.get("bbox"):
            own.add(name, source, [mark["keypoints"][:2]])
        else:
            left, top, width, height = map(float, mark["bbox"])
            own.add(name, source, [point_in_box(left, top, left + width, top + height, source.box_point)])
    return marks


def _cvat(path: Path, source: DataSource) -> dict[str, Marks]:
    root, marks = ElementTree.parse(path).getroot(), dict[str, Marks]()
    if root.find("track") is not None:
        raise ValueError("it is in CVAT's video format, not 'CVAT for images'")
    for image in root.iter("image"):
        size = (float(image.attrib["width"]), float(image.attrib["height"])) if "width" in image.attrib else None
        own = marks.setdefault(image.attrib["name"], Marks(size=size))
        for name, points in _cvat_shapes(image, source, own.notes):
            own.add(name, source, points)
    return marks


def _cvat_shapes(image: ElementTree.Element, source: DataSource, notes: list[str]) -> Iterator[tuple[str, list]]:
    for shape in image:
        if shape.tag == "points":
            # One shape holds all the clicks of a run.
            clicks = shape.attrib["points"].split(";")
            yield shape.attrib["label"], [list(map(float, click.split(","))) for click in clicks]
        elif shape.tag == "box":
            left, top, right, bottom = (float(shape.attrib[corner]) for corner in ("xtl", "ytl", "xbr", "ybr"))
            yield shape.attrib["label"], [point_in_box(left, top, right, bottom, source.box_point)]
        elif shape.tag != "tag":
            notes.append(f"a {shape.tag} of '{shape.get('label')}' is left out; only points and boxes are read")


def _csv(path: Path, source: DataSource) -> dict[str, Marks]:
    marks: dict[str, Marks] = defaultdict(Marks)
    for row in read_table(path, _CSV_COLUMNS):
        if not row.cells["image"]:
            raise HeatcountError(f"{row.place} names no image. Repeat the name on every row.")
        own = marks[row.cells["image"]]
        if row.cells["x"] or row.cells["y"]:
            own.points.append([row.number("x"), row.number("y")])
    return marks
