"""A table with a row for each point or box, as a spreadsheet or Roboflow writes it."""

from collections import defaultdict
from pathlib import Path

import numpy as np

from heatcount.data.marks import Marks, SetLabelFormat, stated_size
from heatcount.data.source import DataSource
from heatcount.data.tables import Row, has_columns, read_table
from heatcount.errors import HeatcountError

_IMAGE = {"image": ("image", "file", "filename", "file_name", "image_name", "image_id", "name", "id")}
_POINT_COLUMNS = _IMAGE | {"x": ("x",), "y": ("y",)}
_CORNERS = {
    "xmin": ("xmin", "x_min", "x1", "left"),
    "ymin": ("ymin", "y_min", "y1", "top"),
    "xmax": ("xmax", "x_max", "x2", "right"),
    "ymax": ("ymax", "y_max", "y2", "bottom"),
}
_BOX_COLUMNS = _IMAGE | _CORNERS
_OPTIONAL_COLUMNS = {
    "class": ("class", "label", "category", "class_name", "category_name", "class_id", "category_id", "type"),
    "width": ("width", "w"),
    "height": ("height", "h"),
}


def _read(path: Path, source: DataSource) -> dict[str, Marks]:
    has_boxes = has_columns(path, _BOX_COLUMNS)
    marks: dict[str, Marks] = defaultdict(Marks)
    columns = _BOX_COLUMNS if has_boxes else _POINT_COLUMNS
    for row in read_table(path, columns, _OPTIONAL_COLUMNS):
        if not row.cells["image"]:
            raise HeatcountError(f"{row.place} names no image. Repeat the name on every row.")
        own = marks[row.cells["image"]]
        if has_boxes:
            _add_box(own, row, source)
        elif row.cells["x"] or row.cells["y"]:
            own.add(_class(row), source, [(row.number("x"), row.number("y"))])
            if row.cells.get("width") and row.cells.get("height") and not own.notes:
                own.notes.append("the columns width and height are not read: x, y is taken to be the head")
    return marks


def _add_box(marks: Marks, row: Row, source: DataSource) -> None:
    if any(row.cells[corner] for corner in _CORNERS):
        marks.add_box(_class(row), source, [row.number(corner) for corner in _CORNERS])
    # Beside corners, these are the image's.
    if row.cells.get("width") and row.cells.get("height"):
        size = stated_size(row.number("width"), row.number("height"))
        box_size = [0.0, 0.0]
        if row.cells["xmin"]:
            box_size = [row.number(f"{axis}max") - row.number(f"{axis}min") for axis in "xy"]
        if size and not np.allclose(size, box_size, atol=1):
            marks.size = size


def _class(row: Row) -> str | None:
    if row.cells.get("class") == "":
        raise HeatcountError(f"{row.place} has no class. Repeat it on every row.")
    return row.cells.get("class")


def _is_table_of_labels(path: Path, start: bytes) -> bool:
    if path.suffix.lower() != ".csv":
        return False
    return path.stem.lower() == "points" or has_columns(path, _POINT_COLUMNS) or has_columns(path, _BOX_COLUMNS)


CSV = SetLabelFormat("csv", _is_table_of_labels, _read)
