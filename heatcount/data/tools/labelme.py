"""LabelMe: a JSON file of `shapes` for each image."""

from collections import defaultdict
from functools import partial
from pathlib import Path
from typing import Any

from heatcount.data.label_files import read_json
from heatcount.data.labels import Label, LabelParser
from heatcount.data.marks import ImageLabelFormat, Marks, first_bytes, stated_size
from heatcount.data.source import DataSource


def _parse(path: Path, source: DataSource) -> Label:
    record = read_json(path)
    marks = Marks(size=stated_size(record.get("imageWidth"), record.get("imageHeight")))
    groups: dict[Any, Marks] = defaultdict(Marks)
    for shape in record["shapes"]:
        name = str(shape["label"])
        kind = shape.get("shape_type") or "polygon"
        own = marks if shape.get("group_id") is None else groups[shape["group_id"]]
        if kind in ("point", "points"):
            own.add(name, source, shape["points"])
        elif kind == "circle":
            own.add(name, source, shape["points"][:1])
        elif kind in ("rectangle", "polygon", "rotation", "mask"):
            own.add_outline(name, source, shape["points"])
        else:
            own.leave_out(kind, name, source)
    for parts in groups.values():
        marks.add_group(parts, source)
    return marks.as_label()


def _is_labelme(path: Path) -> bool:
    start = first_bytes(path)
    return b'"shapes"' in start or b'"imageData"' in start


def _parser(paths: list[Path], root: Path, source: DataSource) -> LabelParser:
    return partial(_parse, source=source)


LABELME = ImageLabelFormat("labelme", ".json", ("annotations", "labels", "jsons"), _is_labelme, _parser)
