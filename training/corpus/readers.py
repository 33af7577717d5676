"""Each public set's pictures, from its folder in a clone. Only the files named here are read."""

import json
import re
from collections.abc import Container, Iterator
from pathlib import Path, PurePosixPath
from xml.etree import ElementTree

import cv2
import numpy as np

from heatcount.data.labels import number_rows
from heatcount.files import read_text
from heatcount.imaging.headers import read_header
from heatcount.training.corpus.pictures import Picture

# COCO draws no boxes in a crowd, and this copy lacks the crowds' outlines.
_MOST_IN_COCO_PHOTO = 9
_PETS_SIZE = (768, 576)


def aerial(folder: Path) -> Iterator[Picture]:
    """The one picture without boxes does have people, and is left out."""
    record = json.loads(read_text(folder / "annotation/result.json"))
    for image in record["images"]:
        boxes = [each["bbox"] for each in record["annotations"] if each["image_id"] == image["id"]]
        if boxes:
            path = folder / "images" / PurePosixPath(image["file_name"]).name
            people = _shares(_corners(np.array(boxes)), image["width"], image["height"])
            yield Picture(f"aerial{image['id']}", path, _split_of(image["id"]), people)


def straight_down(folder: Path) -> Iterator[Picture]:
    for name, path in _roboflow_images(folder, r"DJI_.*").items():
        yield Picture(name, path, people=_yolo_boxes(path, {0}))


def coco_people(folder: Path) -> Iterator[Picture]:
    for name, path in _roboflow_images(folder, r"\d{12}_jpg").items():
        people = _yolo_boxes(path, {0})
        if 0 < len(people) <= _MOST_IN_COCO_PHOTO:
            yield Picture(name, path, people=people)


def open_images(folder: Path) -> Iterator[Picture]:
    """Without their boxes, which take a whole group for one."""
    for name, path in _roboflow_images(folder, r"[0-9a-f]{16}_jpg").items():
        yield Picture(name, path, labeled=False)


def crossings(folder: Path) -> Iterator[Picture]:
    """Without their boxes, which miss people."""
    for name, path in _roboflow_images(folder, r".*_all_data.*|crossing_people.*").items():
        yield Picture(name, path, labeled=False)


def street_from_above(folder: Path) -> Iterator[Picture]:
    """Every fifth, for all show one street. Its few people have no labels."""
    for number, path in enumerate(sorted(folder.glob("*.jpg"))[::5]):
        yield Picture(f"street{number:03}", path, labeled=False)


def voc_people(folder: Path) -> Iterator[Picture]:
    return (picture for picture in _voc(folder) if len(picture.people))


def voc_nobody(folder: Path) -> Iterator[Picture]:
    return (picture for picture in _voc(folder) if not len(picture.people))


def football(folder: Path) -> Iterator[Picture]:
    """Spectators and staff have no boxes, so only the part of the pitch between the players is kept."""
    for name, path in _roboflow_images(folder, r".*").items():
        people = _yolo_boxes(path, {1, 2, 3})
        # Grass beside and below each player, but little above, where the stands begin.
        widened = people + np.array([-0.02, -0.004, 0.02, 0.02])
        corners = widened[:, [0, 1, 2, 1, 2, 3, 0, 3]].reshape(-1, 2)
        outline = cv2.convexHull(corners.astype(np.float32))[:, 0]
        yield Picture(name, path, people=people, labeled_outline=outline)


def houses(folder: Path) -> Iterator[Picture]:
    """A house's four pictures stay in one split."""
    for path in sorted(folder.glob("*.jpg")):
        house = int(path.stem.partition("_")[0])
        yield Picture(path.stem, path, _split_of(house))


def mapping_flight(folder: Path) -> Iterator[Picture]:
    for path in sorted(folder.glob("*.jpg")):
        yield Picture(path.stem, path)


def hit_uav(folder: Path) -> Iterator[Picture]:
    """Its training list only: the other lists measure the models."""
    for name in read_text(folder / "ImageSets/Main/train.txt").split():
        label = folder / "Annotations" / f"{name}.xml"
        path = folder / "JPEGImages" / f"{name}.jpg"
        yield Picture(name, path, people=_voc_boxes(label, "Person"), unlabeled=_voc_boxes(label, "DontCare"))


def roboflow_people(folder: Path) -> Iterator[Picture]:
    """Of sets whose class 0 is people."""
    for name, path in _roboflow_images(folder, r".*").items():
        yield Picture(name, path, people=_yolo_boxes(path, {0}))


def cheetahs(folder: Path) -> Iterator[Picture]:
    for name, path in _roboflow_images(folder, r".*").items():
        yield Picture(name, path, people=_yolo_boxes(path, {1}))


def unicamp(folder: Path) -> Iterator[Picture]:
    """One flight validates, and the other tests."""
    for path in sorted((folder / "Test Images - Sample").glob("*.jpg")):
        people = _yolo_file(folder / "Test Labels - Sample" / f"{path.stem}.txt", {0})
        yield Picture(path.stem, path, "val" if path.stem.startswith("DJI_0083") else "test", people)


def visdrone_district(folder: Path) -> Iterator[Picture]:
    """The flight's first half validates, and its second tests."""
    paths = sorted((folder / "images").glob("*.jpg"))
    for position, path in enumerate(paths):
        header = read_header(path)
        rows = np.array([row[:6] for row in number_rows(folder / "annotations" / f"{path.stem}.txt")])
        boxes = _shares(_corners(rows[:, :4]), header.width, header.height)
        classes = rows[:, 5]
        people = boxes[np.isin(classes, (1, 2))]
        yield Picture(path.stem, path, _half_of(position, len(paths)), people, unlabeled=boxes[classes == 0])


def low_drone(folder: Path) -> Iterator[Picture]:
    """By their numbers, the first half validates and the second tests."""
    images = _roboflow_images(folder, r"-\d+-_jpg")
    by_number = {int(name.split("-")[1]): path for name, path in images.items()}
    for position, number in enumerate(sorted(by_number)):
        path = by_number[number]
        yield Picture(f"low{number:03}", path, _half_of(position, len(by_number)), _yolo_boxes(path, {0}))


def pets(folder: Path) -> Iterator[Picture]:
    """Every seventh frame, which is one a second. The first half validates, and the second tests."""
    tracks = np.array(number_rows(folder / "PutTheGroundTruthHere/gt.txt"))
    paths = sorted((folder / "PutImageDatasetHere/View_001").glob("*.jpg"))
    for position in range(0, len(paths), 7):
        boxes = tracks[tracks[:, 0] == position + 1, 2:6]
        people = _shares(_corners(boxes), *_PETS_SIZE)
        yield Picture(paths[position].stem, paths[position], _half_of(position, len(paths)), people)


def _voc(folder: Path) -> Iterator[Picture]:
    for label in sorted((folder / "Annotations").glob("*.xml")):
        path = folder / "JPEGImages" / f"{label.stem}.jpg"
        if label.stem.isdigit() and path.exists():
            yield Picture(f"voc{label.stem}", path, _split_of(int(label.stem)), _voc_boxes(label, "person"))


def _voc_boxes(label: Path, class_name: str) -> np.ndarray:
    root = ElementTree.parse(label).getroot()
    boxes = [
        [float(each.findtext(f"bndbox/{edge}", "")) for edge in ("xmin", "ymin", "xmax", "ymax")]
        for each in root.findall("object")
        if each.findtext("name") == class_name
    ]
    return _shares(np.array(boxes), float(root.findtext("size/width", "")), float(root.findtext("size/height", "")))


def _roboflow_images(folder: Path, pattern: str) -> dict[str, Path]:
    """One copy of each image whose name fits. Those in `train` are altered, so any other is preferred."""
    images: dict[str, Path] = {}
    for split in ("valid", "test", "train"):
        for path in sorted((folder / split / "images").glob("*.jpg")):
            name = path.name.partition(".rf.")[0]
            if re.fullmatch(pattern, name):
                images.setdefault(name, path)
    return images


def _yolo_boxes(image: Path, classes: Container[int]) -> np.ndarray:
    return _yolo_file(image.parent.parent / "labels" / f"{image.stem}.txt", classes)


def _yolo_file(label: Path, classes: Container[int]) -> np.ndarray:
    rows = np.reshape([row[1:5] for row in number_rows(label) if row[0] in classes], (-1, 4))
    centres, sides = np.hsplit(rows, 2)
    return np.hstack([centres - sides / 2, centres + sides / 2])


def _corners(boxes: np.ndarray) -> np.ndarray:
    """From left, top, width and height."""
    top_left, sides = np.hsplit(boxes.reshape(-1, 4), 2)
    return np.hstack([top_left, top_left + sides])


def _shares(boxes: np.ndarray, width: float, height: float) -> np.ndarray:
    return (boxes.reshape(-1, 4) / (width, height, width, height)).clip(0, 1)


def _split_of(number: int) -> str:
    """Of every forty, one validates and one tests."""
    return {0: "val", 20: "test"}.get(number % 40, "train")


def _half_of(position: int, count: int) -> str:
    return "val" if position < count / 2 else "test"
