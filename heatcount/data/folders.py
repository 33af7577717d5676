"""Finding a data set's parts by name, in any letter case."""

import re
from collections.abc import Collection
from pathlib import Path, PurePath

from heatcount.errors import HeatcountError
from heatcount.imaging.pixels import PICTURE_SUFFIXES
from heatcount.sources.folders import is_camera_image, is_clutter
from heatcount.sources.pairing import pair_files

UNSPLIT = "all"
SPLITS = ("train", "val", "test")

_SPLIT_WORDS = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("val", "valid", "validation"), "val"),
    **dict.fromkeys(("test", "testing"), "test"),
}
# As in train, train_data, train2017, obj_train_data and VisDrone2019-DET-test-dev.
_SPLIT_NAME = re.compile(r"(?:obj_|visdrone.*-)?([a-z]+)(?:_data|20\d\d|-dev)?")


def split_named(name: str) -> str | None:
    """`train`, `val` or `test`, if a folder or a list of this name is that split."""
    match = _SPLIT_NAME.fullmatch(name.lower())
    return _SPLIT_WORDS.get(match[1]) if match else None


def entries(folder: Path) -> list[Path]:
    """Its files and folders, sorted and without clutter."""
    return sorted(path for path in folder.iterdir() if not is_clutter(path.name))


def subfolders(folder: Path) -> list[Path]:
    """Of its `entries`, the folders."""
    return [path for path in entries(folder) if path.is_dir()]


def find_subfolder(folder: Path | None, *names: str) -> Path | None:
    """The first of the lower-case `names` that exists."""
    if folder is None:
        return None
    present = {path.name.lower(): path for path in folder.iterdir() if path.name.lower() in names and path.is_dir()}
    return next((present[name] for name in names if name in present), None)


def files_by_stem(folder: Path | None, suffixes: Collection[str] | None = None) -> dict[str, Path]:
    """By default its pictures or, if it has none, its `.npy` frames: beside pictures, arrays are something else."""
    if folder is None:
        return {}
    if suffixes is None:
        return files_by_stem(folder, PICTURE_SUFFIXES) or files_by_stem(folder, {".npy"})
    found: dict[str, Path] = {}
    for path in entries(folder):
        if path.suffix.lower() in suffixes and not path.is_dir():
            add_once(found, path.stem, path)
    return found


def frame_files(folder: Path | None, arrays_alone: bool = True) -> list[Path]:
    """Its cameras' images. An array or a table is one if it is named as thermal, or if there is no picture."""
    images = []
    if folder:
        images = [path for path in entries(folder) if is_camera_image(path) and not path.is_dir()]
    pictures = [path for path in images if path.suffix.lower() in PICTURE_SUFFIXES]
    if arrays_alone and not pictures:
        return images
    arrays = [PurePath(path.name) for path in images if path.suffix.lower() not in PICTURE_SUFFIXES]
    thermal_names = {scene.thermal.name for scene in pair_files(arrays).scenes if scene.thermal}
    return pictures + [path for path in images if path.name in thermal_names]


def add_once(found: dict[str, Path], key: str, path: Path) -> None:
    """Refuse a second file for one sample."""
    if key in found:
        raise HeatcountError(f"{found[key]} and {path} would both belong to the sample '{key}'. Remove one.")
    found[key] = path
