"""Finding an annotation tool's labels for the listed images, and the image that each was drawn on."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import cache, partial
from pathlib import Path, PurePosixPath
from typing import NamedTuple
from urllib.parse import unquote

from heatcount.data.discovery import Found
from heatcount.data.folders import UNSPLIT, entries, files_by_stem, find_subfolder, split_named
from heatcount.data.label_files import MOST_VALUES, VALUES_PER_IMAGE, has_more_values, reading_label
from heatcount.data.labels import Label, LabelParser, ParsedLabel
from heatcount.data.listing import Listing
from heatcount.data.marks import ImageLabelFormat, first_bytes
from heatcount.data.registry import IMAGE_LABELS, SET_LABELS
from heatcount.data.source import DataSource
from heatcount.data.split_lists import find_yaml
from heatcount.data.tools.yolo import YOLO
from heatcount.errors import HeatcountError
from heatcount.sources.pairing import MODALITY_OF_FOLDER

# Label Studio puts this before the name of each upload.
_UPLOAD_PREFIX = re.compile(r"^[0-9a-f]{8}-")


class _Image(NamedTuple):
    listing: Listing
    key: str
    path: Path


def attach_tool_labels(found: Found, root: Path, source: DataSource) -> list[Path]:
    """Label the listings. Returns the labels that have no image."""
    listings = [listing for _, listing in found.values()]
    orphans = []
    for tool in IMAGE_LABELS:
        orphans += _attach_image_labels(tool, listings, root, source)
    for split, (_, listing) in found.items():
        if listing.layout == YOLO.name:
            listing.is_ultralytics = _is_ultralytics(split, listing, root, source)
    bare = {split: (folder, listing) for split, (folder, listing) in found.items() if not listing.labels}
    if not bare:
        return orphans
    bare_folders = [folder for folder, _ in bare.values()]
    folders = [*bare_folders, root, *(find_subfolder(folder, "annotations") for folder in (root, *bare_folders))]
    for folder in filter(None, dict.fromkeys(folders)):
        for path in entries(folder):
            tool_name = tool_of(path)
            if not tool_name:
                continue
            if scope := _scope(path, bare):
                orphans += _attach_set_labels(path, tool_name, scope, source)
    return orphans


def tool_of(path: Path) -> str | None:
    """Which tool's file for many images this is, if any: a data set's folder may hold other JSON, XML and CSV."""
    if path.suffix.lower() not in (".json", ".xml", ".csv") or path.stem.lower().endswith("_gt") or not path.is_file():
        return None
    start = first_bytes(path)
    return next((tool.name for tool in SET_LABELS if tool.recognises(path, start)), None)


def read_tool_file(path: Path, tool: str, source: DataSource) -> dict[str, Label]:
    """By the image's name as the file gives it."""
    read = next(each.read for each in SET_LABELS if each.name == tool)
    with reading_label(path):
        return {name: marks.as_label() for name, marks in read(path, source).items()}


def _is_ultralytics(split: str, listing: Listing, root: Path, source: DataSource) -> bool:
    """Its labels are in a folder `labels`, and it has splits or the YAML file."""
    first_label, _ = next(iter(listing.labels.values()))
    if "labels" not in (part.lower() for part in first_label.relative_to(root).parts):
        return False
    return split != UNSPLIT or bool(listing.split_lists) or source.is_yaml or find_yaml(root) is not None


def _attach_image_labels(tool: ImageLabelFormat, listings: list[Listing], root: Path, source: DataSource) -> list[Path]:
    @cache
    def files_in(folder: Path) -> dict[str, Path]:
        files = files_by_stem(folder, {tool.suffix})
        # Label Studio names a label after the image's address, with percent signs. An exact name comes first.
        return {_composed(unquote(stem)): path for stem, path in files.items()} | files

    @cache
    def places_for(image_folder: Path) -> list[Path]:
        return [folder for folder in _label_folders(image_folder, root, tool.folders) if files_in(folder)]

    found: list[tuple[_Image, Path]] = []
    claimed = set()
    for listing in listings:
        for key, image in listing.images():
            # A file that is named after the sample is in the frame's pixels.
            names = [image.stem]
            if image == listing.thermal.get(key, image):
                names.append(key)
            names += [_composed(name) for name in names]
            paths = (files_in(place).get(name) for place in places_for(image.parent) for name in names)
            if path := next(filter(None, paths), None):
                claimed.add(path)
                if key not in listing.labels and tool.recognises(path):
                    found.append((_Image(listing, key, image), path))
    if not found:
        return []
    parse = tool.parser([path for _, path in found], root, source)
    for (listing, key, image), path in found:
        # Where both images of a pair have a file, the frame's comes last and stays.
        listing.labels[key] = path, partial(_drawn_on, parse, image)
        listing.also_read.add(path)
        if listing.layout in ("images", "pairs"):
            listing.layout = tool.name
    folders = {path.parent for _, path in found if path.parent != root or tool.suffix == ".xml"}
    unclaimed = sorted({path for folder in folders for path in files_in(folder).values()} - claimed)
    return [path for path in unclaimed if tool.recognises(path) and first_bytes(path).strip()]


def _label_folders(image_folder: Path, root: Path, names: tuple[str, ...]) -> Iterator[Path]:
    """Nearest first. For images/visible/train they are labels/visible/train, labels/train and labels, or itself."""
    for parent in (image_folder, *image_folder.parents):
        if not parent.is_relative_to(root):
            break
        if labels := find_subfolder(parent, *names):
            below = image_folder.relative_to(parent).parts
            mirrored = [part.lower() for part in below if part.lower() != "images"]
            shared = [part for part in mirrored if part not in MODALITY_OF_FOLDER]
            for parts in (mirrored, shared, []):
                folder: Path | None = labels
                for part in parts:
                    folder = find_subfolder(folder, part)
                if folder:
                    yield folder
    yield image_folder


def _scope(path: Path, found: Found) -> list[Listing]:
    """The split that a file lies in or is named after, else all of them. None if its split was not downloaded."""
    inside = [listing for folder, listing in found.values() if folder in (path.parent, path.parent.parent)]
    split = split_named(re.split(r"[_.-]", path.stem)[-1])
    if inside or not split or UNSPLIT in found:
        return inside or [listing for _, listing in found.values()]
    return [found[split][1]] if split in found else []


def _attach_set_labels(path: Path, tool: str, listings: list[Listing], source: DataSource) -> list[Path]:
    images = _by_name(listings)
    _check_values(path, sum(len(listing.ids()) for listing in listings), source)
    labels = read_tool_file(path, tool, source)
    orphans = []
    drawn: dict[tuple[int, str], Label] = {}
    listings[0].also_read.add(path)
    for name, label in labels.items():
        image = _find_image(name, images, path)
        if image is None:
            orphans.append(path / name)
            continue
        listing, key, _ = image
        partner = drawn.get((id(listing), key))
        if key in listing.labels and (partner is None or partner.drawn_on == image.path):
            other = listing.labels[key][0]
            raise HeatcountError(f"{path} labels '{name}', and {other} labels that scene too. Keep one.")
        # Where both images of a pair have marks, the frame's stay.
        is_frame = image.path == listing.thermal.get(key)
        if partner is None or partner.unmarked or (is_frame and not label.unmarked):
            drawn[id(listing), key] = replace(label, drawn_on=image.path)
            listing.layout = tool
            listing.labels[key] = path, ParsedLabel(drawn[id(listing), key])
    if labels and len(orphans) == len(labels):
        first = next(iter(labels))
        raise HeatcountError(f"{path} labels none of the images here; its first is '{first}'. Rename them.")
    return orphans


def _check_values(path: Path, images: int, source: DataSource) -> None:
    limit = source.max_values or MOST_VALUES + VALUES_PER_IMAGE * images
    if has_more_values(path, limit):
        raise HeatcountError(
            f"{path} has more than the limit of {limit:,} values for {images} images. Export only these images' "
            "labels or, on the command line, raise the data set's option max_values."
        )


def _by_name(listings: list[Listing]) -> dict[str, list[_Image]]:
    images: dict[str, list[_Image]] = defaultdict(list)
    for listing in listings:
        for key, path in listing.images():
            names = {path.name, path.stem}
            if path == listing.thermal.get(key, path):
                names.add(key)
            for name in names:
                images[_folded(name)].append(_Image(listing, key, path))
    return images


def _find_image(name: str, images: dict[str, list[_Image]], label_file: Path) -> _Image | None:
    return _named_image(name, images, label_file) or _named_image(unquote(name), images, label_file)


def _named_image(name: str, images: dict[str, list[_Image]], label_file: Path) -> _Image | None:
    given = PurePosixPath(_folded(name.replace("\\", "/")))
    matches = images.get(given.name) or images.get(given.stem) or images.get(_UPLOAD_PREFIX.sub("", given.name), [])
    # A folder in the name tells splits and modalities apart; else it is the frame, in which points belong.
    for depth in range(len(given.parts) - 1):
        ending = "/".join(("", *given.parts[depth:]))
        narrowed = [image for image in matches if _folded(image.path.as_posix()).endswith(ending)]
        if narrowed:
            matches = narrowed
            break
    if len({(id(image.listing), image.key) for image in matches}) > 1:
        raise HeatcountError(f"{label_file} labels '{name}', which could be {matches[0].path} or {matches[-1].path}.")
    return matches[-1] if matches else None


def _composed(name: str) -> str:
    """macOS stores an accent apart from its letter."""
    return unicodedata.normalize("NFC", name)


def _folded(name: str) -> str:
    """Windows ignores case."""
    return _composed(name).casefold()


def _drawn_on(parse: LabelParser, image: Path, path: Path) -> Label:
    return replace(parse(path), drawn_on=image)
