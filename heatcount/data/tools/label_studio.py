"""Label Studio's JSON and JSON-MIN: a list of tasks, with places in percent of the image's sides."""

import json
from pathlib import Path, PurePath
from typing import Any
from urllib.parse import unquote

import numpy as np

from heatcount.data.marks import Marks, SetLabelFormat
from heatcount.data.source import DataSource
from heatcount.imaging.pixels import PICTURE_SUFFIXES


def _read(path: Path, source: DataSource) -> dict[str, Marks]:
    marks = {}
    for task in json.loads(path.read_bytes()):
        own = Marks()
        if "data" in task:
            finished = [each for each in task.get("annotations", ()) if not each.get("was_cancelled")]
            if not finished:
                continue
            if len(finished) > 1:
                own.notes.append(f"{len(finished)} people labelled it, and the last one's labels are used")
            shapes = [result | result.get("value", {}) for result in finished[-1]["result"]]
        else:
            lists = [value for value in task.values() if isinstance(value, list)]
            shapes = [shape for each in lists for shape in each if isinstance(shape, dict)]
        for shape in shapes:
            _add(own, shape, source)
        marks[_image_name(task.get("data", task))] = own
    return marks


def _image_name(data: dict[str, Any]) -> str:
    """The project's own template names the key. Local files are addressed as `…/?d=folder/7.jpg`."""
    for value in data.values():
        if isinstance(value, str):
            name = unquote(value.rpartition("?d=")[2].partition("?")[0])
            if PurePath(name).suffix.lower() in PICTURE_SUFFIXES:
                return name
    raise ValueError("a task names no image")


def _add(marks: Marks, shape: dict[str, Any], source: DataSource) -> None:
    if "original_width" not in shape:
        # A choice or a text, about the whole image.
        return
    width = float(shape["original_width"])
    height = float(shape["original_height"])
    marks.size = (width, height)
    to_pixels = np.array([width, height]) / 100
    kind = next((key for key in shape if key.endswith("labels")), "")
    name = shape[kind][0] if shape.get(kind) else None
    if "points" in shape:
        marks.add_outline(name, source, (np.array(shape["points"]) * to_pixels).tolist())
    elif "height" in shape:
        # A box turns about its top left corner.
        sides = np.array([shape["width"], shape["height"]]) * to_pixels
        corners = np.array([0, sides[0], 1j * sides[1], sides @ (1, 1j)]) * np.exp(
            1j * np.radians(shape.get("rotation", 0))
        )
        origin = np.array([shape["x"], shape["y"]]) * to_pixels
        marks.add_outline(name, source, (origin + np.column_stack([corners.real, corners.imag])).tolist())
    elif "x" in shape:
        marks.add(name, source, [(np.array([shape["x"], shape["y"]]) * to_pixels).tolist()])
    else:
        marks.leave_out("brush stroke", name, source)


def _is_label_studio(path: Path, start: bytes) -> bool:
    is_list = path.suffix.lower() == ".json" and start.lstrip(b"\xef\xbb\xbf\xff\xfe \t\r\n").startswith(b"[")
    return is_list and any(key in start for key in (b'"annotations"', b'"annotation_id"', b'"original_width"'))


LABEL_STUDIO = SetLabelFormat("label-studio", _is_label_studio, _read)
