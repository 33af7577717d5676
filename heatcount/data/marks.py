"""What the annotation tools share: shapes with classes, of which those of people become points."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from heatcount.data.labels import Label, LabelParser, as_points, point_in_box
from heatcount.data.source import DataSource
from heatcount.errors import HeatcountError


class UnnamedClassesError(HeatcountError):
    """The labels have several classes, and do not say which is people."""


@dataclass
class Marks:
    """What a tool says of one image."""

    points: list[Sequence[float]] = field(default_factory=list)
    other_classes: set[str] = field(default_factory=set)
    size: tuple[float, float] | None = None
    """Of the image as the tool saw it."""
    notes: list[str] = field(default_factory=list)
    boxes: list[Sequence[float]] = field(default_factory=list)
    point_height: float = 0
    ignored: list[np.ndarray] = field(default_factory=list)
    reviewed: bool = False
    """Something other than a mark, such as a tag, shows that somebody looked at the image."""
    exports_every_image: bool = False
    """The tool writes an entry for each image, whether or not it was labelled."""

    def add(self, name: str | None, source: DataSource, points: Sequence[Sequence[float]]) -> None:
        """Points x, y of the class `name`. None is for a tool without classes, where every mark is a person."""
        for x, y in points:
            self.add_box(name, source, (x, y, x, y))

    def add_box(self, name: str | None, source: DataSource, box: Sequence[float]) -> None:
        """Its left, top, right and bottom."""
        if name is not None and not source.is_person(name):
            self.other_classes.add(name.strip())
            return
        left, top, right, bottom = map(float, box)
        self.boxes.append((left, top, right, bottom))
        self.points.append(point_in_box(left, top, right, bottom, source.box_point))
        self.point_height = source.box_point

    def add_outline(self, name: str | None, source: DataSource, corners: Sequence[Sequence[float]]) -> None:
        """A polygon around one person counts as the box around it."""
        outline = np.array(corners, float)
        self.add_box(name, source, (*outline.min(axis=0), *outline.max(axis=0)))

    def add_group(self, parts: "Marks", source: DataSource) -> None:
        """Shapes that the tool grouped. With an outline among them they are one person, who may be partly hidden."""
        self.other_classes |= parts.other_classes
        self.notes += parts.notes
        if parts.has_outlines:
            self.add_outline(None, source, np.reshape(parts.boxes, (-1, 2)).tolist())
        else:
            self.add(None, source, parts.points)

    @property
    def has_outlines(self) -> bool:
        """Whether a person is more than a bare point."""
        return any((left, top) != (right, bottom) for left, top, right, bottom in self.boxes)

    def ignore(self, corners: Sequence[Sequence[float]] | np.ndarray) -> None:
        """A polygon whose people are not labelled one by one."""
        self.ignored.append(as_points(corners))

    def leave_out(self, shape: str, name: str | None, source: DataSource) -> None:
        """A shape that gives no person's place. It is worth a note only if it is of people."""
        if name is None or source.is_person(name):
            self.notes.append(f"a {shape} of '{name or 'person'}' gives no number of people, and is left out")

    def as_label(self) -> Label:
        """In the tool's own coordinates."""
        boxes = None
        if self.has_outlines or not self.boxes:
            boxes = np.reshape(self.boxes, (-1, 4))
        unmarked = not (self.points or self.other_classes or self.ignored or self.notes or self.reviewed)
        return Label(
            as_points(self.points),
            tuple(self.notes),
            frozenset(self.other_classes),
            drawn_size=self.size,
            boxes=boxes,
            point_height=self.point_height,
            ignored=tuple(self.ignored),
            unmarked=unmarked,
            maybe_unlabeled=unmarked and self.exports_every_image,
        )


@dataclass(frozen=True)
class ImageLabelFormat:
    """A tool that writes a file for each image, named after it."""

    name: str
    suffix: str
    folders: tuple[str, ...]
    """Where the files may be, if not beside the images."""
    recognises: Callable[[Path], bool]
    parser: Callable[[list[Path], Path, DataSource], LabelParser]
    """Made from all of a data set's files, its root and its source."""


@dataclass(frozen=True)
class SetLabelFormat:
    """A tool that writes one file for many images."""

    name: str
    recognises: Callable[[Path, bytes], bool]
    """From the file's path and its first bytes."""
    read: Callable[[Path, DataSource], dict[str, Marks]]
    """By the image's name as the file gives it."""


def first_bytes(path: Path, length: int = 2**14) -> bytes:
    """Enough to tell a label file's kind. Zero bytes are dropped, so that UTF-16 reads like ASCII."""
    with path.open("rb") as file:
        return file.read(length).replace(b"\0", b"")


def stated_size(width: Any, height: Any) -> tuple[float, float] | None:
    """Tools that did not know an image's size write nothing, or zeros."""
    size = float(width or 0), float(height or 0)
    return size if min(size) > 0 else None
