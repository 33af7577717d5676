"""The folder layouts that heatcount recognises. A reader returns None for a folder that is not its own."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from heatcount.data import labels
from heatcount.data.folders import add_once, entries, files_by_stem, find_subfolder, lone_modality
from heatcount.data.label_tools import tool_of
from heatcount.data.sample import Sample
from heatcount.data.source import DataSource
from heatcount.errors import HeatcountError
from heatcount.files import read_text
from heatcount.images import IMAGE_SUFFIXES

LabelParser = Callable[[Path], labels.Label]

_TAGGED_NAME = re.compile(r"(.+)_(rgb|t|gt)", re.IGNORECASE)
_POINT_PARSERS: dict[str, LabelParser] = {".json": labels.parse_json_points, ".npy": labels.parse_npy_points}


@dataclass
class Listing:
    """The files of one folder by sample id."""

    layout: str
    rgb: dict[str, Path] = field(default_factory=dict)
    thermal: dict[str, Path] = field(default_factory=dict)
    lone: dict[str, Path] = field(default_factory=dict)
    """Images whose name and place do not say what they show."""
    labels: dict[str, tuple[Path, LabelParser]] = field(default_factory=dict)
    split_lists: dict[str, Path] = field(default_factory=dict)

    def ids(self) -> set[str]:
        return {*self.rgb, *self.thermal, *self.lone}

    def add_labels(self, paths: dict[str, Path], parser: LabelParser) -> None:
        self.labels |= {key: (path, parser) for key, path in paths.items()}


def make_samples(listings: dict[str, Listing], source: DataSource) -> dict[str, dict[str, Sample]]:
    lone = source.lone or lone_modality(path for listing in listings.values() for path in listing.lone.values())
    splits, camera = dict[str, dict[str, Sample]](), source.camera()
    for name, listing in listings.items():
        images = {"rgb": dict(listing.rgb), "thermal": dict(listing.thermal)}
        for key, path in listing.lone.items():
            # Beside 7_T.jpg, 7.jpg can only be the visible image, and the other way round.
            add_once(images["rgb" if key in listing.thermal else "thermal" if key in listing.rgb else lone], key, path)
        samples = {
            key: Sample(key, images["rgb"].get(key), images["thermal"].get(key), *listing.labels.get(key, (None, None)))
            for key in listing.ids()
        }
        samples = {key: replace(sample, camera=camera) for key, sample in samples.items()}
        if listing.split_lists:
            splits |= {split: _listed(path, samples) for split, path in listing.split_lists.items()}
        else:
            splits[name] = samples
    return splits


def _listed(path: Path, samples: dict[str, Sample]) -> dict[str, Sample]:
    chosen = {}
    for line in filter(None, map(str.strip, read_text(path).splitlines())):
        key = line if line in samples else Path(line.replace("\\", "/")).stem
        if key not in samples:
            raise HeatcountError(f"{path} lists '{line}', which has no image. Add the image or remove the line.")
        chosen[key] = samples[key]
    return chosen


def _read_voc(folder: Path, source: DataSource) -> Listing | None:
    annotations = find_subfolder(folder, "annotations")
    images = find_subfolder(folder, "jpegimages") or (annotations and find_subfolder(folder, "images"))
    if images is None:
        return None
    boxes = {stem: path for stem, path in files_by_stem(annotations, {".xml"}).items() if not tool_of(path)}
    if not boxes and images.name.lower() == "images" and any(map(tool_of, entries(annotations or images))):
        return None
    listing = Listing("voc", lone=files_by_stem(images))
    listing.add_labels(boxes, _voc_parser(source))
    lists = files_by_stem(find_subfolder(find_subfolder(folder, "imagesets"), "main"), {".txt"})
    lists = {name.lower(): path for name, path in lists.items()}
    listing.split_lists = {name: lists[name] for name in ("train", "val", "test") if name in lists}
    if "trainval" in lists and not {"train", "val"} & set(lists):
        listing.split_lists["train"] = lists["trainval"]
    return listing


def _voc_parser(source: DataSource) -> LabelParser:
    return partial(labels.parse_voc, classes=source.box_classes, point_height=source.box_point)


def _read_shanghaitech(folder: Path, source: DataSource) -> Listing | None:
    images = find_subfolder(folder, "images")
    if images is None:
        return None
    # Part A has some greyscale photographs, so the images are never left to the single-channel rule.
    truth = find_subfolder(folder, "ground_truth", "ground-truth")
    if truth is None:
        return _read_flat(images, source)
    listing = Listing("shanghaitech")
    (listing.thermal if source.lone == "thermal" else listing.rgb).update(files_by_stem(images))
    found = files_by_stem(truth, {".mat"})
    listing.add_labels({stem.removeprefix("GT_"): path for stem, path in found.items()}, labels.parse_shanghaitech)
    return listing


def _read_ucf_qnrf(folder: Path, source: DataSource) -> Listing | None:
    """img_0007.jpg beside img_0007_ann.mat."""
    found = {stem[:-4]: path for stem, path in files_by_stem(folder, {".mat"}).items() if stem.lower().endswith("_ann")}
    if not found:
        return None
    listing = Listing("ucf-qnrf")
    (listing.thermal if source.lone == "thermal" else listing.rgb).update(files_by_stem(folder))
    listing.add_labels(found, labels.parse_ucf_qnrf)
    return listing


def _read_modality_folders(folder: Path, source: DataSource) -> Listing | None:
    """DroneRGBT (RGB/7.jpg, Infrared/7R.jpg, GT_/7R.xml), and any pair of folders like it."""
    rgb_folder = find_subfolder(folder, "rgb", "visible")
    thermal_folder = find_subfolder(folder, "infrared", "thermal")
    if rgb_folder is None and thermal_folder is None:
        return None
    rgb = files_by_stem(rgb_folder)

    def by_id(paths: dict[str, Path]) -> dict[str, Path]:
        found: dict[str, Path] = {}
        for stem, path in paths.items():
            marked = stem.endswith("R") and stem not in rgb and (stem[:-1] in rgb or stem[:-1].isdigit())
            add_once(found, stem[:-1] if marked else stem, path)
        return found

    truth = find_subfolder(folder, "gt_", "gt")
    listing = Listing("dronergbt" if truth else "pairs", rgb=rgb, thermal=by_id(files_by_stem(thermal_folder)))
    listing.add_labels(by_id(files_by_stem(truth, {".xml"})), labels.parse_dronergbt)
    boxes = files_by_stem(find_subfolder(folder, "annotations"), {".xml"})
    listing.add_labels(by_id({stem: path for stem, path in boxes.items() if not tool_of(path)}), _voc_parser(source))
    return listing


def _read_flat(folder: Path, source: DataSource) -> Listing | None:
    """RGBT-CC (7_RGB.jpg, 7_T.jpg, 7_GT.json or .npy); also plain images, with any Pascal VOC files beside them."""
    listing = Listing("images")
    for path in entries(folder):
        tagged, suffix = _TAGGED_NAME.fullmatch(path.stem), path.suffix.lower()
        key, tag = (tagged[1], tagged[2].lower()) if tagged else (path.stem, "")
        # An array with no tag is as likely a density map.
        if (suffix in IMAGE_SUFFIXES and tag != "gt") or (suffix == ".npy" and tag == "t"):
            add_once({"rgb": listing.rgb, "t": listing.thermal, "": listing.lone}[tag], key, path)
        elif tag == "gt" and suffix in _POINT_PARSERS:
            # Converted copies hold both forms; the JSON is the original.
            if suffix == ".json" or key not in listing.labels:
                listing.labels[key] = (path, _POINT_PARSERS[suffix])
        elif suffix == ".xml" and not tool_of(path):
            listing.labels.setdefault(key, (path, _voc_parser(source)))
    if listing.rgb or listing.thermal:
        listing.layout = "rgbt-cc" if listing.labels else "pairs"
    return listing if listing.ids() else None


_READERS = (_read_voc, _read_modality_folders, _read_shanghaitech, _read_ucf_qnrf, _read_flat)


def list_folder(folder: Path, source: DataSource) -> Listing | None:
    return next((listing for read in _READERS if (listing := read(folder, source)) and listing.ids()), None)
