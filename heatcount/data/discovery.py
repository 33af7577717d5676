"""Finding the splits of a data set in the folder that it was unpacked into."""

import os
import re
from pathlib import Path

from heatcount.data.folders import SPLITS, UNSPLIT, entries, files_by_stem, find_subfolder, split_named, subfolders
from heatcount.data.listing import Listing
from heatcount.data.marks import first_bytes
from heatcount.data.registry import list_folder
from heatcount.data.source import DataSource
from heatcount.data.split_lists import YamlSplits, add_split_lists, find_yaml
from heatcount.errors import HeatcountError
from heatcount.sources.folders import why_unread

Found = dict[str, tuple[Path, Listing]]
"""By split: its folder and its listing."""

_WRAPPER_DEPTH = 4
_NAMED_FOLDERS = 8
_CVAT_FOLDER = "obj_train_data"


def find_listings(source: DataSource) -> tuple[Path, Found]:
    """The data's root, inside any folders that an archive added, and its splits."""
    if source.is_yaml:
        stated = YamlSplits(source.path, may_leave_folder=True)
        return stated.root, stated.listings()
    folder = source.path
    for _ in range(_WRAPPER_DEPTH):
        description = find_yaml(folder)
        in_folder = YamlSplits(description, may_leave_folder=False) if description else None
        if in_folder and in_folder.has_lists:
            return in_folder.root, in_folder.listings()
        found = _listings_in(folder, source)
        if in_folder and found.keys() <= {UNSPLIT} and in_folder.has_separate_splits:
            return in_folder.root, in_folder.listings()
        if found:
            return folder, found
        inner = _wrapped_folder(folder)
        if inner is None:
            break
        folder = inner
    raise _nothing_found(folder)


def _listings_in(folder: Path, source: DataSource) -> Found:
    if found := _split_folders(folder, source):
        only_folder = next(iter(found.values()))[0]
        # CVAT calls a task without subsets by this name too.
        if len(found) == 1 and only_folder.name.lower() == _CVAT_FOLDER:
            return {UNSPLIT: found["train"]}
        return found
    # YOLO's and COCO's splits lie under images/.
    images = find_subfolder(folder, "images")
    if images and (found := _split_folders(images, source)):
        return found
    if listing := list_folder(folder, source):
        if listing.parts:
            return {split: listing.parts[split] for split in SPLITS if split in listing.parts}
        if not (listing.split_lists or listing.split_ids):
            add_split_lists(folder, listing)
        return {split_named(folder.resolve().name) or UNSPLIT: (folder, listing)}
    default = find_subfolder(images, "default")
    if default and (listing := list_folder(default, source)):
        return {UNSPLIT: (default, listing)}
    return {}


def _split_folders(folder: Path, source: DataSource) -> Found:
    found: Found = {}
    for child in subfolders(folder):
        split = split_named(child.name)
        if not split:
            continue
        # An archive of one split often unpacks into a folder of the same name.
        split_folder = find_subfolder(child, child.name.lower()) or child
        listing = list_folder(split_folder, source)
        if listing and listing.ids():
            if split in found:
                raise HeatcountError(f"{folder} has two folders for the '{split}' split. Rename or remove one.")
            found[split] = split_folder, listing
    return {split: found[split] for split in SPLITS if split in found}


def _wrapped_folder(folder: Path) -> Path | None:
    """Its only subfolder, or the one that its YAML file gives as YOLO's `path`."""
    children = subfolders(folder)
    if len(children) == 1:
        return children[0]
    for description in files_by_stem(folder, {".yaml"}).values():
        given = re.search(rb"^path:\s*['\"]?([^'\"#\r\n]+)", first_bytes(description), re.MULTILINE)
        inner = folder / os.fsdecode(given[1].strip()) if given else folder
        if inner.is_dir() and folder.resolve() in inner.resolve().parents:
            return folder / inner.resolve().relative_to(folder.resolve())
    return None


def _nothing_found(folder: Path) -> HeatcountError:
    message = (
        f"{folder} holds no data set in a layout that heatcount reads, such as RGBT-CC, COCO, YOLO or plain images."
    )
    for path in entries(folder):
        if reason := why_unread(path):
            return HeatcountError(f"{message} It holds {path.name}: {reason}.")
    if children := subfolders(folder):
        message += f" Give one of the folders in it: {', '.join(child.name for child in children[:_NAMED_FOLDERS])}."
    return HeatcountError(message)
