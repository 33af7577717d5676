"""Listing folders as users have them: any letter case, and clutter from archives and file managers."""

from collections.abc import Collection, Iterable
from pathlib import Path

from heatcount.errors import HeatcountError
from heatcount.images import IMAGE_SUFFIXES, Modality, read_header


def entries(folder: Path) -> list[Path]:
    return sorted(path for path in folder.iterdir() if not path.name.startswith((".", "__MACOSX")))


def subfolders(folder: Path) -> list[Path]:
    return [path for path in entries(folder) if path.is_dir()]


def find_subfolder(folder: Path | None, *names: str) -> Path | None:
    """The first of the lower-case `names` that exists."""
    present = {path.name.lower(): path for path in subfolders(folder)} if folder else {}
    return next((present[name] for name in names if name in present), None)


def files_by_stem(folder: Path | None, suffixes: Collection[str] | None = None) -> dict[str, Path]:
    """By default its pictures or, if it has none, its `.npy` frames: beside pictures, arrays are something else."""
    if suffixes is None:
        return files_by_stem(folder, IMAGE_SUFFIXES) or files_by_stem(folder, {".npy"})
    found: dict[str, Path] = {}
    for path in entries(folder) if folder else ():
        if path.suffix.lower() in suffixes and not path.is_dir():
            add_once(found, path.stem, path)
    return found


def add_once(found: dict[str, Path], key: str, path: Path) -> None:
    if key in found:
        raise HeatcountError(f"{found[key]} and {path} would both belong to the sample '{key}'. Remove one.")
    found[key] = path


def lone_modality(images: Iterable[Path]) -> Modality:
    """Thermal if the whole set is single-channel or radiometric, else visible."""
    return "thermal" if all(each.single_channel or each.radiometric for each in map(read_header, images)) else "rgb"
