"""COCO: one JSON file of images, categories and annotations."""

import re
from pathlib import Path
from typing import Any

import numpy as np

from heatcount.data.label_files import read_json
from heatcount.data.marks import Marks, SetLabelFormat, stated_size
from heatcount.data.polygons import box_corners
from heatcount.data.source import DataSource

# COCO's own download has these beside its `instances` files, for the same images.
_OTHER_TASKS = ("captions_", "person_keypoints_", "stuff_", "panoptic_", "image_info_")
# In the `info` of COCO itself, of Roboflow's exports and of the Teach page's, whose empty images were all looked at.
_LISTS_ONLY_LABELED = re.compile(r"cocodataset\.org|roboflow|heatcount", re.IGNORECASE)


def _read(path: Path, source: DataSource) -> dict[str, Marks]:
    if _is_for_another_task(path):
        return {}
    record = read_json(path)
    classes = {category["id"]: str(category["name"]) for category in record["categories"]}
    marks: dict[str, Marks] = {}
    by_id = {}
    exports_every_image = not _LISTS_ONLY_LABELED.search(str(record.get("info")))
    for image in record["images"]:
        size = stated_size(image.get("width"), image.get("height"))
        own = Marks(size=size, exports_every_image=exports_every_image)
        by_id[image["id"]] = marks.setdefault(str(image["file_name"]), own)
    for annotation in record["annotations"]:
        _add(by_id[annotation["image_id"]], classes[annotation["category_id"]], annotation, source)
    return marks


def _is_for_another_task(path: Path) -> bool:
    task = next((prefix for prefix in _OTHER_TASKS if path.name.lower().startswith(prefix)), None)
    if task == "person_keypoints_":
        return path.with_name(f"instances_{path.name[len(task) :]}").exists()
    return task is not None


def _add(marks: Marks, name: str, annotation: dict[str, Any], source: DataSource) -> None:
    keypoints = annotation.get("keypoints") or ()
    if annotation.get("iscrowd"):
        if source.is_person(name):
            marks.ignore(box_corners(_box(annotation)))
        marks.reviewed = True
    elif annotation.get("bbox") and len(keypoints) != 3:
        marks.add_box(name, source, _box(annotation))
    elif keypoints:
        marks.add(name, source, [keypoints[:2]])
    else:
        marks.add_box(name, source, _box(annotation))


def _box(annotation: dict[str, Any]) -> tuple[float, ...]:
    """Left, top, right and bottom."""
    if annotation.get("bbox"):
        left, top, width, height = map(float, annotation["bbox"])
        return left, top, left + width, top + height
    outline = np.concatenate(annotation["segmentation"]).reshape(-1, 2)
    return (*outline.min(axis=0), *outline.max(axis=0))


def _is_coco(path: Path, start: bytes) -> bool:
    return path.suffix.lower() == ".json" and any(
        key in start for key in (b'"images"', b'"annotations"', b'"categories"')
    )


COCO = SetLabelFormat("coco", _is_coco, _read)
