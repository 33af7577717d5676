"""Label Studio's JSON and JSON-MIN: a list of tasks, with places in percent of the image's sides."""

import re
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path, PurePath
from typing import Any
from urllib.parse import unquote

import numpy as np

from heatcount.data.label_files import read_json
from heatcount.data.marks import Marks, SetLabelFormat
from heatcount.data.source import DataSource
from heatcount.imaging.pixels import PICTURE_SUFFIXES
from heatcount.sources.pairing import MODALITY_OF_FOLDER

Shape = dict[str, Any]

_GEOMETRY = ("x", "y", "width", "height", "radiusX", "radiusY", "points", "rle")


def _read(path: Path, source: DataSource) -> dict[str, Marks]:
    marks = {}
    for task in read_json(path):
        images = _images(task.get("data", task))
        notes = []
        if "data" in task:
            finished = [each for each in task.get("annotations", ()) if not each.get("was_cancelled")]
            if not finished:
                continue
            if len(finished) > 1:
                notes.append(f"{len(finished)} people labelled it, and the last one's labels are used")
            results = [result | result.get("value", {}) for result in finished[-1]["result"]]
        else:
            results = _results_of_json_min(task)
        by_image = defaultdict(list)
        # The others are choices and texts about the whole image.
        for result in filter(lambda each: "original_width" in each, results):
            by_image[_image_of(result.get("to_name"), images)].append(result)
        for name in by_image or [_image_of(None, images)]:
            # Somebody submitted the task, so an image without marks has nobody in it.
            marks[name] = Marks(notes=list(notes), reviewed=True)
            for shape in _regions(by_image.get(name, ())):
                _add(marks[name], shape, source)
    return marks


def _images(data: dict[str, Any]) -> dict[str, str]:
    """By the keys that the project's own template gives them. Local files are addressed as `…/?d=folder/7.jpg`."""
    images = {}
    for key, value in data.items():
        if isinstance(value, str):
            name = unquote(value.rpartition("?d=")[2].partition("?")[0])
            if PurePath(name).suffix.lower() in PICTURE_SUFFIXES:
                images[key] = name
    if not images:
        raise ValueError("a task names no image")
    return images


def _results_of_json_min(task: dict[str, Any]) -> list[Shape]:
    """It keeps the name of each labelling tag, and not of the image that the tag is for."""
    results = []
    for tag, value in task.items():
        if isinstance(value, list):
            results += [shape | {"to_name": tag} for shape in value if isinstance(shape, dict)]
    return results


def _regions(results: Iterable[Shape]) -> list[Shape]:
    """A region's labels and attributes are further results, which repeat its id and its place. Adds `classes`."""
    regions: dict[str, Shape] = defaultdict(dict)
    for result in results:
        region = regions[result.get("id") or repr([result.get(key) for key in _GEOMETRY])]
        classes = [name for key, names in result.items() if key.endswith("labels") for name in names]
        region |= result | {"classes": region.get("classes", []) + classes}
    ids = {region["id"] for region in regions.values() if "id" in region}
    # A keypoint inside another region is a part of it, such as a joint.
    return [region for region in regions.values() if not (_is_keypoint(region) and region.get("parentID") in ids)]


def _is_keypoint(shape: Shape) -> bool:
    return "x" in shape and "height" not in shape


def _image_of(tag: str | None, images: dict[str, str]) -> str:
    """The export lacks the template, so a tag finds its image by name: the same, of the same camera, or number."""
    if tag is None or len(set(images.values())) == 1:
        return next(iter(images.values()))
    for feature in (str.casefold, _cameras_in, _numbers_in):
        matches = [name for key, name in images.items() if feature(tag) and feature(key) == feature(tag)]
        if len(matches) == 1:
            return matches[0]
    raise ValueError(
        f"the marks of '{tag}' may be on any of the images {', '.join(images)}. "
        "Export it as JSON, and make each mark's to_name one of those"
    )


def _cameras_in(name: str) -> set[str]:
    words = re.findall(r"[a-z]+", name.lower())
    return {MODALITY_OF_FOLDER[word] for word in words if word in MODALITY_OF_FOLDER}


def _numbers_in(name: str) -> list[str]:
    return re.findall(r"\d+", name)


def _add(marks: Marks, shape: Shape, source: DataSource) -> None:
    width = float(shape["original_width"])
    height = float(shape["original_height"])
    marks.size = (width, height)
    to_pixels = np.array([width, height]) / 100
    classes = shape["classes"]
    name = next(filter(source.is_person, classes), classes[0]) if classes else None
    if "points" in shape:
        marks.add_outline(name, source, (np.array(shape["points"], float) * to_pixels).tolist())
    elif "height" in shape:
        # A box turns about its top left corner.
        sides = np.array([shape["width"], shape["height"]], float) * to_pixels
        corners = np.array([0, sides[0], 1j * sides[1], sides @ (1, 1j)]) * np.exp(
            1j * np.radians(float(shape.get("rotation", 0)))
        )
        origin = np.array([shape["x"], shape["y"]], float) * to_pixels
        marks.add_outline(name, source, (origin + np.column_stack([corners.real, corners.imag])).tolist())
    elif "x" in shape:
        marks.add(name, source, [(np.array([shape["x"], shape["y"]], float) * to_pixels).tolist()])
    else:
        marks.leave_out("brush stroke", name, source)


def _is_label_studio(path: Path, start: bytes) -> bool:
    is_list = path.suffix.lower() == ".json" and start.lstrip(b"\xef\xbb\xbf\xff\xfe \t\r\n").startswith(b"[")
    return is_list and any(key in start for key in (b'"annotations"', b'"annotation_id"', b'"original_width"'))


LABEL_STUDIO = SetLabelFormat("label-studio", _is_label_studio, _read)
