"""The VGG Image Annotator: a project or an export in JSON, or an export in CSV."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from heatcount.data.label_files import read_json
from heatcount.data.marks import Marks, SetLabelFormat
from heatcount.data.source import DataSource
from heatcount.data.tables import read_table

_CLASS_ATTRIBUTES = ("class", "label", "type", "name", "category", "object")
_COLUMNS = {name: (name,) for name in ("filename", "region_shape_attributes", "region_attributes")}


def _read(path: Path, source: DataSource) -> dict[str, Marks]:
    marks: dict[str, Marks] = defaultdict(lambda: Marks(exports_every_image=True))
    is_csv = path.suffix.lower() == ".csv"
    read_regions = _csv_regions if is_csv else _json_regions
    for name, regions in read_regions(path):
        own = marks[name]
        for region in regions:
            _add(own, _class(region.get("region_attributes") or {}), region["shape_attributes"], source)
    return marks


def _json_regions(path: Path) -> Iterator[tuple[str, Iterable[dict[str, Any]]]]:
    record = read_json(path)
    for image in record.get("_via_img_metadata", record).values():
        regions = image["regions"]
        if isinstance(regions, dict):
            # VIA 1 numbers them.
            regions = regions.values()
        yield image["filename"], regions


def _csv_regions(path: Path) -> Iterator[tuple[str, Iterable[dict[str, Any]]]]:
    for row in read_table(path, _COLUMNS):
        shape = json.loads(row.cells["region_shape_attributes"])
        region = {"shape_attributes": shape, "region_attributes": json.loads(row.cells["region_attributes"])}
        regions = [region] if shape else []
        yield row.cells["filename"], regions


def _class(attributes: dict[str, Any]) -> str | None:
    """Each project names its own attributes. One that has none marks only people."""
    given = {name.lower(): value for name, value in attributes.items() if value}
    value = next((given[name] for name in _CLASS_ATTRIBUTES if name in given), None)
    if value is None and len(given) == 1:
        (value,) = given.values()
    if isinstance(value, dict):
        # Checkboxes.
        value = next((option for option, ticked in value.items() if ticked), None)
    if value is None and len(given) > 1:
        raise ValueError(f"it is unclear which of {', '.join(given)} is the class. Call that attribute 'class'")
    return None if value is None else str(value)


def _add(marks: Marks, name: str | None, shape: dict[str, Any], source: DataSource) -> None:
    if shape["name"] in ("point", "circle", "ellipse"):
        marks.add(name, source, [(shape["cx"], shape["cy"])])
    elif shape["name"] == "rect":
        marks.add_box(name, source, (shape["x"], shape["y"], shape["x"] + shape["width"], shape["y"] + shape["height"]))
    elif shape["name"] == "polygon":
        marks.add_outline(name, source, list(zip(shape["all_points_x"], shape["all_points_y"], strict=True)))
    else:
        marks.leave_out(shape["name"], name, source)


def _is_via(path: Path, start: bytes) -> bool:
    if path.suffix.lower() == ".csv":
        return b"region_shape_attributes" in start
    return path.suffix.lower() == ".json" and (b'"_via_' in start or (b'"regions"' in start and b'"filename"' in start))


VIA = SetLabelFormat("via", _is_via, _read)
