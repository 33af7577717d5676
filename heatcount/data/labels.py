"""Label files of every layout, read into points. A broken one is an error that names it."""

import json
import zlib
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

import numpy as np

from heatcount.errors import HeatcountError

_FAULTS = (
    *(ValueError, TypeError, LookupError, AttributeError, OverflowError),
    *(OSError, EOFError, RecursionError, MemoryError, ElementTree.ParseError),
)


@dataclass(frozen=True)
class Label:
    points: np.ndarray
    notes: tuple[str, ...] = ()
    """Oddities that `inspect` reports."""
    other_classes: frozenset[str] = frozenset()
    """Classes of the boxes that were not counted."""
    drawn_on: Path | None = None
    """The image in whose pixels the points are, if that may not be the frame."""
    drawn_size: tuple[float, float] | None = None
    """The width and height that the points take that image to have."""


def read_label(path: Path, parse: Callable[[Path], Label]) -> Label:
    with reading_label(path):
        return parse(path)


@contextmanager
def reading_label(path: Path) -> Iterator[None]:
    try:
        yield
    except _FAULTS as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise HeatcountError(
            f"{path} is a broken label file: {cause}. Mend it, or remove it to leave the image unlabelled."
        ) from error


def parse_json_points(path: Path) -> Label:
    record = json.loads(path.read_bytes())
    if not isinstance(record, dict) or not isinstance(record.get("points"), list):
        raise ValueError('it has no "points" list')
    return Label(as_points(record["points"]))


def parse_npy_points(path: Path) -> Label:
    with path.open("rb") as file:
        return Label(as_points(np.lib.format.read_array(file, allow_pickle=False)))


def parse_shanghaitech(path: Path) -> Label:
    return Label(as_points(_matlab_variable(path, "image_info")[0, 0][0, 0][0]))


def parse_ucf_qnrf(path: Path) -> Label:
    return Label(as_points(_matlab_variable(path, "annPoints")))


def _matlab_variable(path: Path, name: str) -> np.ndarray:
    from scipy.io.matlab import MatReadError, loadmat

    try:
        record = loadmat(path)
    except (MatReadError, NotImplementedError, zlib.error) as error:
        raise ValueError(error) from error
    if name not in record:
        raise ValueError(f"it has no {name}")
    return record[name]


def parse_dronergbt(path: Path) -> Label:
    points, boxes = [], 0
    for person in _xml_objects(path):
        if person.find("point") is not None:
            points.append(_numbers(person, "point/x", "point/y"))
        else:
            points.append(_numbers(person, "bndbox/xmin", "bndbox/ymin"))
            boxes += 1
    notes = (f"{boxes} objects have a bndbox in place of a point; its top-left corner is used",) if boxes else ()
    return Label(as_points(points), notes)


def parse_voc(path: Path, classes: Collection[str], point_height: float) -> Label:
    wanted = {name.strip().casefold() for name in classes}
    points, others = [], set()
    for box in _xml_objects(path):
        name = (box.findtext("name") or "").strip()
        if not name:
            raise ValueError("an object has no <name>")
        if name.casefold() not in wanted:
            others.add(name)
            continue
        left, top, right, bottom = _numbers(box, "bndbox/xmin", "bndbox/ymin", "bndbox/xmax", "bndbox/ymax")
        points.append(point_in_box(left, top, right, bottom, point_height))
    return Label(as_points(points), other_classes=frozenset(others))


def point_in_box(left: float, top: float, right: float, bottom: float, point_height: float) -> list[float]:
    return [(left + right) / 2, min(top, bottom) + point_height * abs(bottom - top)]


def _xml_objects(path: Path) -> list[ElementTree.Element]:
    root = ElementTree.parse(path).getroot()
    for element in root.iter():
        element.tag = element.tag.rpartition("}")[2].lower()
    if root.tag != "annotation":
        raise ValueError(f"its root element is <{root.tag}>, not <annotation>")
    return root.findall(".//object")


def _numbers(element: ElementTree.Element, *paths: str) -> list[float]:
    numbers = []
    for path in paths:
        text = element.findtext(path)
        if text is None:
            raise ValueError(f"an object has no {path}")
        numbers.append(float(text))
    return numbers


def as_points(rows: object) -> np.ndarray:
    """Further columns, such as the benchmark's neighbour distance, are dropped."""
    try:
        points = np.asarray(rows, dtype=np.float64)
    except (ValueError, TypeError) as error:
        raise ValueError("its points are not rows of numbers x, y") from error
    if points.ndim and len(points) == 0:
        return np.empty((0, 2))
    if points.ndim != 2 or points.shape[1] not in (2, 3):
        raise ValueError(f"its points have shape {points.shape}, not one row of x, y for each person")
    if not np.isfinite(points[:, :2]).all():
        raise ValueError("a coordinate is not a finite number")
    return points[:, :2]
