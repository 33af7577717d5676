"""Splits that are stated in files: Ultralytics' YAML, and text files that list images."""

import os
import re
from pathlib import Path, PurePath, PurePosixPath
from typing import Any

from heatcount.data.folders import SPLITS, entries, files_by_stem, split_named
from heatcount.data.listing import Listing
from heatcount.data.marks import first_bytes
from heatcount.data.source import YAML_SUFFIXES
from heatcount.data.tools.yolo import read_yaml
from heatcount.errors import HeatcountError
from heatcount.files import read_text
from heatcount.sources.folders import image_files
from heatcount.sources.pairing import pair_files

_SPLIT_KEY = re.compile(rb"^\W*(train|val)\W?\s*:", re.MULTILINE)


def add_split_lists(folder: Path, listing: Listing) -> None:
    """Divide a listing by files like train.txt, autosplit_val.txt and align_validation.txt in its folder."""
    lists: dict[str, Path] = {}
    for stem, path in files_by_stem(folder, {".txt"}).items():
        split = split_named(re.split(r"[_.-]", stem)[-1])
        if split and _begins_with_an_image(path, listing):
            if split in lists:
                raise HeatcountError(f"{lists[split]} and {path} both list the '{split}' split. Remove one.")
            lists[split] = path
    # CVAT calls the one list of a task without subsets train.txt.
    if lists.keys() - {"train"}:
        listing.split_lists = {split: lists[split] for split in SPLITS if split in lists}
        listing.also_read.update(lists.values())


def _begins_with_an_image(path: Path, listing: Listing) -> bool:
    lines = first_bytes(path).decode("utf-8-sig", "replace").strip().splitlines()
    return bool(lines) and listing.find(lines[0].strip()) is not None


def find_yaml(folder: Path) -> Path | None:
    """The folder's only YAML file that names splits and classes."""
    candidates = [path for path in entries(folder) if path.suffix.lower() in YAML_SUFFIXES and path.is_file()]
    found = [path for path in candidates if _SPLIT_KEY.search(first_bytes(path)) and b"names" in first_bytes(path)]
    return found[0] if len(found) == 1 else None


class YamlSplits:
    """Each split of a YAML file is a folder, a text file that lists images, or several of those."""

    def __init__(self, path: Path, may_leave_folder: bool) -> None:
        """Without `may_leave_folder`, nothing outside the file's own folder is read: it may be an upload."""
        self.path = path
        record = read_yaml(path)
        self._places = {split: _as_list(record.get(split)) for split in SPLITS if record.get(split)}
        self.root = path.parent
        stated_root = str(record.get("path") or ".")
        if may_leave_folder:
            self.root = self._root_anywhere(stated_root)
        elif (inner := self._locate(stated_root, self.root)) and inner.is_dir():
            self.root = inner

    @property
    def has_lists(self) -> bool:
        """Whether a split is a text file that is there."""
        return any(place.lower().endswith(".txt") and self._locate(place, self.root) for place in self._all_places())

    @property
    def has_separate_splits(self) -> bool:
        """Whether its splits are in two or more places that are there."""
        located = {self._locate(place, self.root) for place in self._all_places()}
        return len(located - {None}) > 1

    def listings(self) -> dict[str, tuple[Path, Listing]]:
        """By split. One that was not downloaded is left out, and so is one that only repeats `train`."""
        files = image_files(self.root)
        pairing = pair_files(files, self.root)
        found = {}
        for split, places in self._places.items():
            if split != "train" and places == self._places.get("train"):
                continue
            listing = Listing("images")
            named = {image for place in places for image in self._images(place, files, listing)}
            # A list names one camera's images, and their partners come with them.
            scenes = [scene for scene in pairing.scenes if named.intersection(scene.images)]
            images = [self.root / image for scene in scenes for image in scene.images]
            images += [self.root / image for image in sorted(named & pairing.unused.keys())]
            if images:
                listing.add_images(self.root, images)
                found[split] = images[0].parent, listing
        if not found:
            raise HeatcountError(f"{self.path} names no train, val or test images that are in {self.root}. Mend it.")
        return found

    def _root_anywhere(self, stated_root: str) -> Path:
        # Ultralytics looks in `datasets` too, and a file that was moved often names a root that is gone.
        beside = self.path.parent
        root = next(filter(os.path.isdir, [beside / stated_root, beside / "datasets" / stated_root]), beside)
        places = [(root / place).resolve() for place in self._all_places() if (root / place).is_dir()]
        if all(place.is_relative_to(root.resolve()) for place in places):
            return root
        # The splits are elsewhere, as in /data/gate/images/val, and their labels are beside `images`.
        common = Path(os.path.commonpath(places))
        return next((folder.parent for folder in (common, *common.parents) if folder.name == "images"), common)

    def _all_places(self) -> list[str]:
        return [place for own in self._places.values() for place in own]

    def _images(self, place: str, files: list[PurePath], listing: Listing) -> list[PurePath]:
        """Relative to the root."""
        path = self._locate(place, self.root)
        if path is None:
            return []
        if path.is_dir():
            folder = path.relative_to(self.root)
            return [file for file in files if file.is_relative_to(folder)]
        listing.also_read.add(path)
        lines = filter(None, map(str.strip, read_text(path).splitlines()))
        located = {line: self._locate(line, path.parent) or self._locate(line, self.root) for line in lines}
        missing = [line for line, image in located.items() if image is None]
        if 0 < len(missing) < len(located):
            raise HeatcountError(f"{path} lists '{missing[0]}', which has no image. Add the image or remove the line.")
        return [image.relative_to(self.root) for image in located.values() if image]

    @staticmethod
    def _locate(written: str, folder: Path) -> Path | None:
        """The longest end of the path that exists in `folder`. Tools write another machine's paths, or `../train`."""
        parts = [part for part in PurePosixPath(written.replace("\\", "/")).parts if part.strip("/.")]
        if not parts:
            return folder
        endings = (folder.joinpath(*parts[start:]) for start in range(len(parts)))
        inside = (path for path in endings if path.is_relative_to(folder))
        # Unlike `Path.exists`, this takes a name that is too long for an absent one.
        return next(filter(os.path.exists, inside), None)


def _as_list(value: Any) -> list[str]:
    places = value if isinstance(value, list) else [value]
    return [place for place in places if isinstance(place, str)]
