"""Which files show one scene, from their names and places. Folders, data sets and videos all pair by this."""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import PurePath
from typing import NamedTuple

from heatcount.imaging.pixels import Modality

_MODALITY_OF_TAG: dict[str, Modality] = {
    **dict.fromkeys(("rgb", "visible", "vis", "w", "v", "z"), "rgb"),
    **dict.fromkeys(("t", "thermal", "infrared", "ir"), "thermal"),
}
MODALITY_OF_FOLDER: dict[str, Modality] = {
    **dict.fromkeys(("rgb", "visible", "vis", "vi"), "rgb"),
    **dict.fromkeys(("infrared", "thermal", "ir", "t", "lwir"), "thermal"),
}
_TAG_LAST = re.compile(rf"(?P<key>.+)[_.-](?P<tag>{'|'.join(_MODALITY_OF_TAG)})", re.IGNORECASE)
_TAG_FIRST = re.compile(r"(?P<tag>rgb|visible|thermal|infrared)(?:[_-](?P<key>.+))?", re.IGNORECASE)
_DJI = re.compile(r"DJI_(?P<time>\d{14})_(?P<number>\d+)_(?P<tag>[WVZT])(_.*)?", re.IGNORECASE)
_AUTEL = re.compile(r"(?P<camera>MAX|IRX)_(?P<number>\d+)", re.IGNORECASE)
_HIKMICRO_THERMAL = re.compile(r"HM\d{14}")
_DJI_SECONDS = 2
_RAW_SUFFIXES = (".tif", ".tiff", ".npy", ".rjpg")


@dataclass(frozen=True)
class Shot:
    """What is counted as one scene. Paths are as they were given."""

    name: str
    rgb: PurePath | None = None
    thermal: PurePath | None = None
    unknown: PurePath | None = None
    """An image whose name and place do not say which kind it is."""


@dataclass
class Pairing:
    """Every file is in one shot, or else in `unused`."""

    shots: list[Shot] = field(default_factory=list)
    unpaired: list[PurePath] = field(default_factory=list)
    """Named as one half of a pair, and counted alone."""
    unused: dict[PurePath, str] = field(default_factory=dict)
    """With the reason."""


class _Named(NamedTuple):
    path: PurePath
    key: PurePath
    """What it shares with its partner."""
    modality: Modality | None
    is_second_choice: bool
    seconds: float


def pair_files(paths: Iterable[PurePath]) -> Pairing:
    """No file is opened."""
    files = [_read_name(path) for path in sorted(paths)]
    visible_keys = {file.key for file in files if file.modality == "rgb"}
    groups: dict[PurePath, list[_Named]] = defaultdict(list)
    for file in files:
        # DroneRGBT marks a thermal image with an R.
        unmarked = file.key.parent / file.key.name.removesuffix("R")
        if file.modality == "thermal" and file.key not in visible_keys and unmarked in visible_keys:
            file = file._replace(key=unmarked)
        groups[file.key].append(file)
    pairing = Pairing()
    for key in sorted(groups):
        for together in _split_by_time(groups[key]):
            _add_scene(pairing, together)
    return pairing


def _read_name(path: PurePath) -> _Named:
    folder, modality = _without_modality_folder(path.parent)
    stem = path.stem
    tag = ""
    seconds = 0.0
    if dji := _DJI.fullmatch(stem):
        stem = f"DJI_{dji['number']}"
        tag = dji["tag"]
        seconds = _seconds(dji["time"])
    elif autel := _AUTEL.fullmatch(stem):
        stem = f"IRX_{autel['number']}"
        tag = "t" if autel["camera"].upper() == "IRX" else "rgb"
    elif tagged := _TAG_LAST.fullmatch(stem) or _TAG_FIRST.fullmatch(stem):
        stem = tagged["key"] or "pair"
        tag = tagged["tag"]
    elif _HIKMICRO_THERMAL.fullmatch(stem) or path.suffix.lower() == ".rjpg":
        tag = "t"
    elif modality == "thermal" and re.fullmatch(r"\d+R", stem):
        stem = stem.removesuffix("R")
    modality = _MODALITY_OF_TAG.get(tag.lower(), modality)
    # DJI's zoom camera sees least of the thermal view, and a thermal picture holds less than its raw frame.
    is_second_choice = tag.lower() == "z" or (modality == "thermal" and path.suffix.lower() not in _RAW_SUFFIXES)
    return _Named(path, folder / stem, modality, is_second_choice, seconds)


def _without_modality_folder(folder: PurePath) -> tuple[PurePath, Modality | None]:
    parts = folder.parts
    for depth in reversed(range(len(parts))):
        if modality := MODALITY_OF_FOLDER.get(parts[depth].lower()):
            return PurePath(*parts[:depth], *parts[depth + 1 :]), modality
    return PurePath(folder), None


def _seconds(digits: str) -> float:
    try:
        return (datetime.strptime(digits, "%Y%m%d%H%M%S") - datetime.min).total_seconds()
    except ValueError:
        return float(digits)


def _split_by_time(files: list[_Named]) -> list[list[_Named]]:
    """DJI's numbers start again with each flight."""
    groups: list[list[_Named]] = []
    for file in sorted(files, key=lambda each: each.seconds):
        if not groups or file.seconds - groups[-1][0].seconds > _DJI_SECONDS:
            groups.append([])
        groups[-1].append(file)
    return groups


def _add_scene(pairing: Pairing, files: list[_Named]) -> None:
    files = _without_exported_tables(pairing, files)
    visible = [file for file in files if file.modality == "rgb"]
    thermal = [file for file in files if file.modality == "thermal"]
    unknown = [file for file in files if file.modality is None]
    if len(unknown) == 1 and bool(visible) != bool(thermal):
        # Beside 7_T.jpg, 7.jpg can only be the visible image, and the other way round.
        if thermal:
            visible.append(unknown.pop())
        else:
            thermal.append(unknown.pop())
    pairing.shots.extend(Shot(file.path.as_posix(), unknown=file.path) for file in unknown)
    rgb_path = _choose(pairing, visible, "rgb")
    thermal_path = _choose(pairing, thermal, "thermal")
    frame = thermal_path or rgb_path
    if frame is None:
        return
    name = files[0].key
    if _DJI.fullmatch(frame.stem) or _AUTEL.fullmatch(frame.stem):
        name = name.with_name(frame.stem)
    pairing.shots.append(Shot(name.as_posix(), rgb_path, thermal_path))
    if not (rgb_path and thermal_path):
        pairing.unpaired.append(frame)


def _without_exported_tables(pairing: Pairing, files: list[_Named]) -> list[_Named]:
    """IR_7.csv beside IR_7.jpg is the same frame again."""
    pictures = {file.path.with_suffix(""): file.path for file in files if file.path.suffix.lower() != ".csv"}
    kept = []
    for file in files:
        picture = pictures.get(file.path.with_suffix(""))
        if picture and file.path.suffix.lower() == ".csv":
            pairing.unused[file.path] = f"{picture.name} is the same frame"
        else:
            kept.append(file)
    return kept


def _choose(pairing: Pairing, candidates: list[_Named], modality: Modality) -> PurePath | None:
    if not candidates:
        return None
    chosen, *others = sorted(candidates, key=lambda file: file.is_second_choice)
    for other in others:
        pairing.unused[other.path] = f"{chosen.path.name} is that scene's {modality} image"
    return chosen.path
