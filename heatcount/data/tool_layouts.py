"""Finding an annotation tool's labels for a folder of images, and the image that each was drawn on."""

import re
import unicodedata
from collections import defaultdict
from dataclasses import replace
from functools import partial
from pathlib import Path, PurePosixPath

from heatcount.data.folders import entries, files_by_stem, find_subfolder
from heatcount.data.label_tools import parse_yolo, read_tool_file, tool_of, yolo_class_names
from heatcount.data.labels import Label
from heatcount.data.layouts import LabelParser, Listing
from heatcount.data.source import DataSource
from heatcount.errors import HeatcountError


def attach_tool_labels(listings: dict[Path, Listing], root: Path, source: DataSource) -> list[Path]:
    """Labels the listings, keyed by their folders, that have none. Returns the images that a file names in vain."""
    bare = {folder: listing for folder, listing in listings.items() if not listing.labels}
    for folder, listing in bare.items():
        _attach_yolo(listing, folder, root, source)
    bare = {folder: listing for folder, listing in bare.items() if not listing.labels}
    orphans = []
    places = [*bare, root, find_subfolder(root, "annotations"), *(find_subfolder(each, "annotations") for each in bare)]
    for path in (path for place in dict.fromkeys(places) if bare and place for path in entries(place)):
        if tool := tool_of(path):
            orphans += _attach_file(path, tool, _scope(path, bare), source)
    return orphans


def _images(listing: Listing) -> list[tuple[str, Path]]:
    return [(key, path) for images in (listing.rgb, listing.lone, listing.thermal) for key, path in images.items()]


def _attach_yolo(listing: Listing, folder: Path, root: Path, source: DataSource) -> None:
    """labels/7.txt beside the images' folder, labels/train/7.txt for images/train/7.jpg, or 7.txt beside 7.jpg."""
    mirrored = find_subfolder(find_subfolder(root, "labels"), folder.name.lower())
    place = find_subfolder(folder, "labels") or mirrored or folder
    texts = files_by_stem(place, {".txt"})
    found = {key: (texts[path.stem], path) for key, path in _images(listing) if path.stem in texts}
    # Text files beside images may as well be captions.
    if found and not (place == folder and all(_is_prose(text) for text, _ in found.values())):
        parse = partial(parse_yolo, names=yolo_class_names([place, folder, root]), source=source)
        listing.layout = "yolo"
        listing.labels = {key: (text, partial(_drawn_on, parse, image)) for key, (text, image) in found.items()}


def _scope(path: Path, listings: dict[Path, Listing]) -> list[Listing]:
    """The split that a file lies in or is named after, else all of them."""
    own = [listing for folder, listing in listings.items() if folder in (path.parent, path.parent.parent)]
    named = [listing for folder, listing in listings.items() if path.stem.lower().endswith(folder.name.lower())]
    return own or named or list(listings.values())


def _attach_file(path: Path, tool: str, listings: list[Listing], source: DataSource) -> list[Path]:
    known: dict[str, list[tuple[Listing, str, Path]]] = defaultdict(list)
    for listing in listings:
        for key, image in _images(listing):
            is_frame = image == listing.thermal.get(key, image)
            for name in {image.name, image.stem} | ({key} if is_frame else set()):
                known[_folded(name)].append((listing, key, image))
    labels, orphans = read_tool_file(path, tool, source), []
    for name, label in labels.items():
        given = PurePosixPath(_folded(name.replace("\\", "/")))
        matches = known.get(given.name) or known.get(given.stem, [])
        # A folder in the name tells splits and modalities apart; else it is the frame, in which points belong.
        matches = [each for each in matches if _folded(each[2].as_posix()).endswith(f"/{given}")] or matches
        if len({(id(listing), key) for listing, key, _ in matches}) > 1:
            raise HeatcountError(f"{path} labels '{name}', which could be {matches[0][2]} or {matches[-1][2]}.")
        if not matches:
            orphans.append(path / name)
            continue
        listing, key, image = matches[-1]
        if key in listing.labels:
            raise HeatcountError(
                f"{path} labels '{name}', and {listing.labels[key][0]} labels that scene too. Keep one."
            )
        listing.layout, listing.labels[key] = tool, (path, _Parsed(replace(label, drawn_on=image)))
    if labels and len(orphans) == len(labels):
        raise HeatcountError(
            f"{path} labels none of the images here; its first is '{next(iter(labels))}'. Rename them."
        )
    return orphans


def _folded(name: str) -> str:
    """macOS stores an accent apart from its letter, and Windows ignores case."""
    return unicodedata.normalize("NFC", name).casefold()


def _is_prose(path: Path) -> bool:
    with path.open("rb") as file:
        return bool(re.search(rb"[A-Za-z]{3}", file.read(256)))


class _Parsed:
    def __init__(self, label: Label) -> None:
        self._label = label

    def __call__(self, _: Path) -> Label:
        return self._label


def _drawn_on(parse: LabelParser, image: Path, path: Path) -> Label:
    return replace(parse(path), drawn_on=image)
