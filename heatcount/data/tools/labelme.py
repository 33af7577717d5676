"""LabelMe: a JSON file of `shapes` for each image."""

import json
from collections import defaultdict
from functools import partial
from pathlib import Path
from typing import Any

from heatcount.data.labels import Label, LabelParser
from heatcount.data.marks import ImageLabelFormat, Marks, first_bytes, stated_size
from heatcount.data.source import DataSource


def _parse(path: Path, source: DataSource) -> Label:
    record = json.loads(path.read_bytes())
    marks = Marks(size=stated_size(record.get("imageWidth"), record.get("imageHeight")))
    groups: dict[tuple[str, Any], list[list[float]]] = defaultdict(list)
    for number, shape in enumerate(record["shapes"]):
        name = str(shape["label"])
        kind = shape.get("shape_type") or "polygon"
        if kind in ("point", "points"):
            marks.add(name, source, shape["points"])
        elif kind == "circle":
            marks.add(name, source, shape["points"][:1])
        elif kind in ("rectangle", "polygon", "rotation", "mask"):
            # A person who is partly hidden is drawn as several polygons of one group.
            group = shape.get("group_id") if kind == "polygon" else None
            if group is None:
                group = f"shape {number}"
            groups[name, group] += shape["points"]
        else:
            marks.leave_out(kind, name, source)
    for (name, _), corners in groups.items():
        marks.add_outline(name, source, corners)
    return marks.as_label()


def _is_labelme(path: Path) -> bool:
    start = first_bytes(path)
    return b'"shapes"' in start or b'"imageData"' in start


def _parser(paths: list[Path], root: Path, source: DataSource) -> LabelParser:
    return partial(_parse, source=source)


LABELME = ImageLabelFormat("labelme", ".json", ("annotations", "labels", "jsons"), _is_labelme, _parser)
