"""A stored set as the files of a data set. Only confirmed frames get a label."""

import json
import re
import shutil
import zipfile
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO, Literal

from heatcount.data.folders import UNSPLIT
from heatcount.files import write_bytes
from heatcount.imaging.pixels import Modality
from heatcount.serve.sets.frame_sets import FrameRecord, FrameSets, FrameSummaryRecord

SetFormat = Literal["heatcount", "coco"]
SetFiles = Iterator[tuple[str, Path | bytes]]
"""Each file's relative path, and its content or the file that holds that."""

_TAGS = {"rgb": "RGB", "thermal": "T"}
# COCO's tools want a box. The head's point is its one keypoint, and lies a tenth of the way down it.
_BOX_SIDE = 10
# By this the reader knows that a frame without points was confirmed as empty.
_COCO_INFO = {"description": "Labelled in heatcount"}


def set_files(sets: FrameSets, set_id: str, form: SetFormat) -> SetFiles:
    """The frames lie in their splits' folders if any was uploaded as validation or test data."""
    frames = sets.frames(set_id)
    has_splits = any(frame.split in ("val", "test") for frame in frames)
    by_folder: dict[str, list[FrameSummaryRecord]] = defaultdict(list)
    for frame in frames:
        split = "train" if frame.split == UNSPLIT else frame.split
        by_folder[f"{split}/" if has_splits else ""].append(frame)
    for folder, own in by_folder.items():
        for frame in own:
            for modality, path in sets.image_paths(set_id, frame).items():
                yield f"{folder}{_image_name(frame, modality)}", path
        confirmed = [each for frame in own if (each := sets.frame(set_id, frame.id)).confirmed]
        if form == "coco":
            yield f"{folder}_annotations.coco.json", json.dumps(_coco(confirmed)).encode()
            continue
        for labeled in confirmed:
            label = {"points": labeled.points, "count": len(labeled.points)}
            yield f"{folder}{file_stem(labeled)}_GT.json", json.dumps(label).encode()


def file_stem(frame: FrameSummaryRecord) -> str:
    """Its number, which keeps the frames apart and in order, and what is safe of its name."""
    return f"{frame.id:06}-{re.sub(r'[^A-Za-z0-9]+', '-', frame.name)[-60:].strip('-')}".rstrip("-")


def write_zip(files: SetFiles, target: BinaryIO) -> None:
    """Pictures are compressed already, so they are only stored."""
    with zipfile.ZipFile(target, "w") as archive:
        for name, content in files:
            archive.writestr(name, content if isinstance(content, bytes) else content.read_bytes())


def write_folder(files: SetFiles, folder: Path) -> None:
    """It appears only once it is whole."""
    partial = folder.with_name(f".{folder.name}")
    shutil.rmtree(partial, ignore_errors=True)
    for name, content in files:
        write_bytes(partial / name, content if isinstance(content, bytes) else content.read_bytes())
    partial.rename(folder)


def _image_name(frame: FrameSummaryRecord, modality: Modality) -> str:
    return f"{file_stem(frame)}_{_TAGS[modality]}.png"


def _coco(frames: list[FrameRecord]) -> dict[str, Any]:
    images = []
    annotations: list[dict[str, Any]] = []
    for frame in frames:
        name = _image_name(frame, frame.images[-1])
        images.append({"id": frame.id, "file_name": name, "width": frame.width, "height": frame.height})
        for x, y in frame.points:
            annotations.append(
                {
                    "id": len(annotations) + 1,
                    "image_id": frame.id,
                    "category_id": 1,
                    "keypoints": [x, y, 2],
                    "num_keypoints": 1,
                    "bbox": [x - _BOX_SIDE / 2, y - _BOX_SIDE / 10, _BOX_SIDE, _BOX_SIDE],
                    "area": _BOX_SIDE**2,
                    "iscrowd": 0,
                }
            )
    categories = [{"id": 1, "name": "person", "keypoints": ["head"], "skeleton": []}]
    return {"info": _COCO_INFO, "images": images, "annotations": annotations, "categories": categories}
