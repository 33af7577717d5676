"""Finding the pairs in a camera's folder from the files' names and places."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path, PurePath
from typing import NamedTuple

from heatcount.errors import HeatcountError
from heatcount.images import READABLE_SUFFIXES, Modality

# In order of preference: DJI's zoom camera sees least of the thermal view.
_VISIBLE_TAGS = ("rgb", "visible", "vis", "w", "v", "z")
_THERMAL_TAGS = ("t", "thermal", "infrared", "ir")
_FOLDERS: dict[str, Modality] = {
    **dict.fromkeys(("rgb", "visible", "vis", "vi"), "rgb"),
    **dict.fromkeys(("thermal", "infrared", "ir", "t"), "thermal"),
}
_TAGS = "|".join(_VISIBLE_TAGS + _THERMAL_TAGS)
_TAGGED = re.compile(rf"(?P<key>.+)[_-](?P<tag>{_TAGS})|(?P<tag_first>rgb|thermal)(?:[_-](?P<rest>.+))?", re.IGNORECASE)
_DJI = re.compile(r"DJI_(\d{14})_(\d+)_([WVZT])(_.*)?", re.IGNORECASE)
_DJI_SECONDS = 2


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
    shots: list[Shot] = field(default_factory=list)
    unpaired: list[PurePath] = field(default_factory=list)
    """Named as one half of a pair, and counted alone."""
    unused: dict[PurePath, str] = field(default_factory=dict)
    """With the reason."""


class _Named(NamedTuple):
    path: PurePath
    modality: Modality | None
    rank: int = 0
    seconds: float = 0


def image_files(folder: Path, leaving_out: Iterable[Path] = ()) -> list[PurePath]:
    """Relative paths, through every subfolder, without the clutter of archives and file managers."""

    def fail(error: OSError) -> None:
        raise HeatcountError(f"{error.filename} cannot be listed: {error.strerror}.")

    found, seen = [], {path.resolve() for path in leaving_out} | {folder.resolve()}
    for parent, folders, files in os.walk(folder, onerror=fail, followlinks=True):
        fresh = {Path(parent, name).resolve(): name for name in sorted(folders) if not _is_clutter(name)}
        folders[:] = [name for place, name in fresh.items() if place not in seen]
        seen |= fresh.keys()
        found += [Path(parent, name).relative_to(folder) for name in files if is_image_name(name)]
    return sorted(found)


def is_image_name(name: str) -> bool:
    path = PurePath(name)
    return path.suffix.lower() in READABLE_SUFFIXES and not _is_clutter(name) and not path.stem.lower().endswith("_gt")


def pair_files(paths: Iterable[PurePath]) -> Pairing:
    groups: dict[PurePath, list[_Named]] = defaultdict(list)
    for path in sorted(paths):
        key, named = _read_name(path)
        groups[key].append(named)
    pairing = Pairing()
    for key in sorted(groups):
        for together in _by_time(groups[key]):
            _add(pairing, key, together)
    return pairing


def _is_clutter(name: str) -> bool:
    return name.startswith((".", "__MACOSX", "@eaDir", "$RECYCLE"))


def _read_name(path: PurePath) -> tuple[PurePath, _Named]:
    """The key that a file shares with its partner, and what it is."""
    folders, stem, modality = list(path.parent.parts), path.stem, None
    for depth in reversed(range(len(folders))):
        if modality := _FOLDERS.get(folders[depth].lower()):
            del folders[depth]
            break
    tag, seconds = "", 0.0
    if dji := _DJI.fullmatch(stem):
        stem, tag, seconds = f"DJI_{dji[2]}", dji[3], _seconds(dji[1])
    elif tagged := _TAGGED.fullmatch(stem):
        stem, tag = tagged["key"] or tagged["rest"] or "pair", tagged["tag"] or tagged["tag_first"]
    elif stem.lower() in ("visible", "infrared"):
        stem, tag = "pair", stem
    elif modality == "thermal" and re.fullmatch(r"\d+R", stem):
        stem = stem[:-1]
    if tag.lower() in _VISIBLE_TAGS:
        return PurePath(*folders, stem), _Named(path, "rgb", int(tag.lower() == "z"), seconds)
    return PurePath(*folders, stem), _Named(path, "thermal" if tag else modality, 0, seconds)


def _seconds(digits: str) -> float:
    try:
        return (datetime.strptime(digits, "%Y%m%d%H%M%S") - datetime.min).total_seconds()
    except ValueError:
        return float(digits)


def _by_time(files: list[_Named]) -> list[list[_Named]]:
    """DJI's numbers start again with each flight."""
    groups: list[list[_Named]] = []
    for file in sorted(files, key=lambda each: each.seconds):
        if not groups or file.seconds - groups[-1][0].seconds > _DJI_SECONDS:
            groups.append([])
        groups[-1].append(file)
    return groups


def _add(pairing: Pairing, key: PurePath, files: list[_Named]) -> None:
    kinds = {kind: [file for file in files if file.modality == kind] for kind in ("rgb", "thermal", None)}
    if len(kinds[None]) == 1 and bool(kinds["rgb"]) != bool(kinds["thermal"]):
        # Beside 7_T.jpg, 7.jpg can only be the visible image, and the other way round.
        kinds["rgb" if kinds["thermal"] else "thermal"], kinds[None] = kinds[None], []
    pairing.shots += [Shot(file.path.as_posix(), unknown=file.path) for file in kinds[None]]
    chosen: dict[str, PurePath] = {}
    for kind in ("rgb", "thermal"):
        for file in sorted(kinds[kind], key=lambda each: each.rank):
            if chosen.setdefault(kind, file.path) != file.path:
                pairing.unused[file.path] = f"{chosen[kind].name} is that scene's {kind} image"
    if chosen:
        frame = chosen.get("thermal") or chosen["rgb"]
        name = key.with_name(frame.stem) if _DJI.fullmatch(frame.stem) else key
        pairing.shots.append(Shot(name.as_posix(), chosen.get("rgb"), chosen.get("thermal")))
        pairing.unpaired += [frame] if len(chosen) == 1 else []
