"""YOLO and Darknet: a text file for each image, with a class number and shares of the image's sides on each line."""

import os
import re
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from heatcount.data.folders import entries
from heatcount.data.labels import Label
from heatcount.data.marks import ImageLabelFormat, Marks, UnnamedClassesError, first_bytes
from heatcount.data.source import YAML_SUFFIXES, DataSource
from heatcount.errors import HeatcountError
from heatcount.files import read_text

_NAME_LISTS = ("classes.txt", "obj.names", "classes.names", "labels.txt", "_darknet.labels", "_classes.txt")
_CVAT_FOLDER = re.compile(r"obj_.+_data")
_USUAL_YAMLS = ("data.yaml", "dataset.yaml", "data.yml")
# A box may reach a little past the image.
_LARGEST_SHARE = 1.5
_MOST_CLASSES = 10**5
_YAML_LEVELS_ABOVE = 2


def _parse(path: Path, names: tuple[str, ...], source: DataSource, has_keypoints: bool) -> Label:
    """`names` are the classes' by number. With `has_keypoints`, each line is a box and a pose, not a polygon."""
    marks = Marks(size=(1, 1), exports_every_image=bool(_CVAT_FOLDER.fullmatch(path.parent.name)))
    for number, line in enumerate(read_text(path).splitlines(), 1):
        if not line.strip():
            continue
        kind, *values = map(float, line.split())
        if len(values) < 4 or kind != int(kind) or kind < 0 or max(values[:4]) > _LARGEST_SHARE:
            raise ValueError(f"line {number} is not a class and x, y, width and height from 0 to 1")
        name = _class_name(int(kind), names, source)
        if not has_keypoints and len(values) > 5 and len(values) % 2 == 0 and max(values) <= _LARGEST_SHARE:
            marks.add_outline(name, source, np.reshape(values, (-1, 2)).tolist())
        else:
            x, y, width, height = values[:4]
            marks.add_box(name, source, (x - width / 2, y - height / 2, x + width / 2, y + height / 2))
    return marks.as_label()


def _class_name(number: int, names: tuple[str, ...], source: DataSource) -> str:
    if source.is_person(str(number)) or number >= len(names):
        return str(number)
    return names[number]


def _describe(folders: Iterable[Path], about: Path | None = None) -> tuple[tuple[str, ...], bool]:
    """The classes' names, and whether lines have keypoints. With `about`, only a YAML that names that folder counts."""
    for folder in folders:
        files = [path for path in entries(folder) if path.is_file()]
        yamls = [path for path in files if path.suffix.lower() in YAML_SUFFIXES]
        usual = [path for path in yamls if path.name.lower() in _USUAL_YAMLS]
        found = {}
        for path in usual or yamls:
            text = read_text(path) if path in usual else _first_megabyte(path)
            is_wanted = path in usual or re.search(r"^names\s*:", text, re.MULTILINE)
            if is_wanted and (about is None or re.search(rf"[\s/\\'\"]{re.escape(about.name)}(?![\w.-])", text)):
                found[_described_by(path)] = path
        if len(found) > 1:
            raise HeatcountError(f"{' and '.join(map(str, found.values()))} name different classes. Keep one.")
        if found:
            return next(iter(found))
        if about is not None:
            continue
        for path in files:
            if path.name.lower() in _NAME_LISTS or path.suffix.lower() == ".names":
                return tuple(line.strip() for line in read_text(path).strip().splitlines()), False
    return (), False


def _first_megabyte(path: Path) -> str:
    return first_bytes(path, 2**20).decode(errors="replace")


def read_yaml(path: Path) -> dict[str, Any]:
    """Ultralytics' description of a data set. Every value stays text, so that a class called `no` is not False."""
    import yaml

    try:
        return dict(yaml.load(read_text(path), yaml.BaseLoader))
    except (yaml.YAMLError, TypeError, ValueError, RecursionError) as error:
        raise HeatcountError(f"{path} is not YAML with `train`, `val` and class `names`. Mend it.") from error


def _described_by(path: Path) -> tuple[tuple[str, ...], bool]:
    record = read_yaml(path)
    try:
        names = record["names"]
        if isinstance(names, dict):
            classes = min(1 + max(map(int, names)), _MOST_CLASSES)
            names = [names.get(str(number), str(number)) for number in range(classes)]
        if not isinstance(names, list) or not all(isinstance(name, str) for name in names):
            raise TypeError
    except (KeyError, TypeError, ValueError) as error:
        raise HeatcountError(f"{path} has no list of class names under `names`. Mend it.") from error
    return tuple(names), "kpt_shape" in record


class _Parser:
    """Knows all of a data set's files, for unnamed classes can only be judged together."""

    def __init__(self, paths: list[Path], root: Path, source: DataSource) -> None:
        self._paths = paths
        self._source = source
        if source.is_yaml:
            self._names, self._has_keypoints = _described_by(source.path)
            return
        inside = [folder for folder in paths[0].parents if folder.is_relative_to(source.path)]
        self._names, self._has_keypoints = _describe(inside)
        if not self._names:
            above = [
                folder for folder in source.path.resolve().parents[:_YAML_LEVELS_ABOVE] if os.access(folder, os.R_OK)
            ]
            self._names, self._has_keypoints = _describe(above, about=root.resolve())

    def __call__(self, path: Path) -> Label:
        return _parse(path, self._names or self._assumed_names, self._source, self._has_keypoints)

    @cached_property
    def _assumed_names(self) -> tuple[str, ...]:
        """Of a single class, every box is a person."""
        if all(name.strip().isdecimal() for name in self._source.box_classes):
            return ()
        text = (first_bytes(path, 2**24) for path in self._paths)
        used = sorted({int(number) for each in text for number in re.findall(rb"^\W*(\d{1,5})\b", each, re.MULTILINE)})
        if len(used) > 1:
            raise UnnamedClassesError(
                f"The labels in {self._paths[0].parent} have the classes {', '.join(map(str, used[:20]))}, and no file "
                f"names them. Say which is people, with --person-class N or as in {self._source.path}::class=N"
            )
        return (self._source.box_classes[0],) * (1 + max(used, default=0))


def _is_numbers(path: Path) -> bool:
    """A text file beside an image may as well be a caption."""
    in_labels_folder = any(folder.name.lower() == "labels" for folder in path.parents[:3])
    return path.name.lower() not in _NAME_LISTS and (in_labels_folder or not is_prose(path))


def is_prose(path: Path) -> bool:
    """Whether a text file begins with words, not with rows of numbers."""
    return bool(re.search(rb"[A-Za-z]{3}", first_bytes(path, 256)))


YOLO = ImageLabelFormat("yolo", ".txt", ("labels",), _is_numbers, _Parser)
