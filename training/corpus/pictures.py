"""One picture of the corpus, and writing a set of them in COCO's layout."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from heatcount.errors import HeatcountError
from heatcount.files import read_bytes, write_bytes, write_json
from heatcount.imaging.pixels import Modality, Size, resize

_GREY = (114, 114, 114)
_JPEG_QUALITY = 95
# In a file that names heatcount, an image without boxes is known to have nobody in it.
_HEADER: dict[str, Any] = {
    "info": {"description": "Written by heatcount corpus"},
    "categories": [{"id": 1, "name": "person"}],
}
_TAGS = {"rgb": "RGB", "thermal": "T"}


def no_boxes() -> np.ndarray:
    return np.empty((0, 4))


@dataclass(frozen=True)
class Picture:
    """Boxes are `[count, 4]`: left, top, right and bottom, as shares of the picture's sides."""

    name: str
    path: Path
    split: str = "train"
    people: np.ndarray = field(default_factory=no_boxes)
    unlabeled: np.ndarray = field(default_factory=no_boxes)
    """Boxes in which people have no labels. They are painted grey."""
    labeled_outline: np.ndarray | None = None
    """`[corners, 2]` in shares. All that lies outside is painted grey."""
    labeled: bool = True
    """If not, it is unknown who is in it, and only a teacher can say."""


def write_set(
    pictures: Iterable[Picture], folder: Path, modality: Modality, size: Size | None, longest_side: int | None
) -> dict[str, int]:
    """Returns how many pictures each split has. They are resized to `size`, or else down to `longest_side`."""
    images: dict[str, list[dict[str, Any]]] = defaultdict(list)
    annotations: dict[str, list[dict[str, Any]]] = defaultdict(list)
    written: Counter[str] = Counter()
    for number, picture in enumerate(pictures):
        pixels = _pixels(picture, size, longest_side)
        height, width = pixels.shape[:2]
        # heatcount reads an image's modality from the end of its name.
        file_name = f"{picture.name}_{_TAGS[modality]}.jpg"
        _, encoded = cv2.imencode(".jpg", pixels, [cv2.IMWRITE_JPEG_QUALITY, _JPEG_QUALITY])
        write_bytes(folder / picture.split / file_name, encoded.tobytes())
        written[picture.split] += 1
        if not picture.labeled:
            continue
        images[picture.split].append({"id": number, "file_name": file_name, "width": width, "height": height})
        for left, top, right, bottom in picture.people * (width, height, width, height):
            box = np.round([left, top, right - left, bottom - top], 1).tolist()
            annotation = {"id": len(annotations[picture.split]), "image_id": number, "category_id": 1, "bbox": box}
            annotations[picture.split].append(annotation)
    for split, listed in images.items():
        record = _HEADER | {"images": listed, "annotations": annotations[split]}
        write_json(folder / split / "annotations.json", record)
    return dict(written)


def _pixels(picture: Picture, size: Size | None, longest_side: int | None) -> np.ndarray:
    """In OpenCV's channel order, and as stored: the sets' boxes take no account of an EXIF rotation."""
    content = np.frombuffer(read_bytes(picture.path), np.uint8)
    pixels = cv2.imdecode(content, cv2.IMREAD_COLOR | cv2.IMREAD_IGNORE_ORIENTATION)
    if pixels is None:
        raise HeatcountError(f"{picture.path} is not a readable image. Clone its repository again.")
    height, width = pixels.shape[:2]
    if size:
        width, height = size
    elif longest_side and max(width, height) > longest_side:
        scale = longest_side / max(width, height)
        width = round(width * scale)
        height = round(height * scale)
    pixels = resize(np.asarray(pixels, np.uint8), width, height)
    for left, top, right, bottom in np.rint(picture.unlabeled.clip(0, 1) * (width, height, width, height)).astype(int):
        pixels[top:bottom, left:right] = _GREY
    if picture.labeled_outline is not None:
        inside = np.zeros((height, width), np.uint8)
        cv2.fillConvexPoly(inside, np.rint(picture.labeled_outline * (width, height)).astype(np.int32), 1)
        pixels[inside == 0] = _GREY
    return pixels
