"""Finding an annotation tool's labels for the listed images, and the image that each was drawn on."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import cache, partial
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from heatcount.data.folders import entries, files_by_stem, find_subfolder, split_named
from heatcount.data.labels import Label, LabelParser, reading_label
from heatcount.data.listing import Listing
from heatcount.data.marks import ImageLabelFormat, first_bytes
from heatcount.data.registry import IMAGE_LABELS, SET_LABELS
from heatcount.data.source import DataSource
from heatcount.errors import HeatcountError
from heatcount.sources.pairing import MODALITY_OF_FOLDER

# Label Studio puts this before the name of each upload.
_UPLOAD_PREFIX = re.compile(r"^[0-9a-f]{8}-")


class _Image(NamedTuple):
    listing: Listing
    key: str
    path: Path


def attach_tool_labels(listings: dict[Path, Listing], root: Path, source: DataSource) -> list[Path]:
    """Label the listings, which are keyed by their folders. Returns the labels that have no image."""
    orphans = []
    for tool in IMAGE_LABELS:
        orphans += _attach_image_labels(tool, list(listings.values()), root, source)
    bare = {folder: listing for folder, listing in listings.items() if not listing.labels}
    if not bare:
        return orphans
    folders = [*bare, root, *(find_subfolder(folder, "annotations") for folder in (root, *bare))]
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


def _attach_image_labels(tool: ImageLabelFormat, listings: list[Listing], root: Path, source: DataSource) -> list[Path]:
    @cache
    def files_in(folder: Path) -> dict[str, Path]:
        return files_by_stem(folder, {tool.suffix})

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
    unclaimed = (path for folder in sorted(folders) for path in files_in(folder).values() if path not in claimed)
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


def _scope(path: Path, listings: dict[Path, Listing]) -> list[Listing]:
    """The split that a file lies in or is named after, else all of them. None if its split was not downloaded."""
    inside = [listing for folder, listing in listings.items() if folder in (path.parent, path.parent.parent)]
    split = split_named(re.split(r"[_.-]", path.stem)[-1])
    by_split = {split_named(folder.name): listing for folder, listing in listings.items()}
    if inside or not split or None in by_split:
        return inside or list(listings.values())
    return [by_split[split]] if split in by_split else []


def _attach_set_labels(path: Path, tool: str, listings: list[Listing], source: DataSource) -> list[Path]:
    images = _by_name(listings)
    labels = read_tool_file(path, tool, source)
    orphans = []
    drawn: dict[tuple[int, str], Path] = {}
    listings[0].also_read.add(path)
    for name, label in labels.items():
        image = _find_image(name, images, path)
        if image is None:
            orphans.append(path / name)
            continue
        listing, key, _ = image
        partner = drawn.get((id(listing), key))
        if key in listing.labels and partner in (None, image.path):
            other = listing.labels[key][0]
            raise HeatcountError(f"{path} labels '{name}', and {other} labels that scene too. Keep one.")
        # Where both images of a pair are labelled, the frame's label stays.
        if partner is None or image.path == listing.thermal.get(key):
            drawn[id(listing), key] = image.path
            listing.layout = tool
            listing.labels[key] = path, _Parsed(replace(label, drawn_on=image.path))
    if labels and len(orphans) == len(labels):
        first = next(iter(labels))
        raise HeatcountError(f"{path} labels none of the images here; its first is '{first}'. Rename them.")
    return orphans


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


def _folded(name: str) -> str:
    """macOS stores an accent apart from its letter, and Windows ignores case."""
    return unicodedata.normalize("NFC", name).casefold()


class _Parsed:
    def __init__(self, label: Label) -> None:
        self._label = label

    def __call__(self, _: Path) -> Label:
        return self._label


def _drawn_on(parse: LabelParser, image: Path, path: Path) -> Label:
    return replace(parse(path), drawn_on=image)
