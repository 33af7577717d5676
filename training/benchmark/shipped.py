"""Grids that ship with heatcount. Free of torch, so that names can be listed without it."""

from pathlib import Path

from heatcount.errors import HeatcountError


def shipped_grids() -> dict[str, Path]:
    """Their files, by name."""
    return {path.stem: path for path in sorted((Path(__file__).parent / "grids").glob("*.yaml"))}


def find_grid(name: str) -> Path:
    """A file of that name goes before a shipped grid."""
    if Path(name).is_file():
        return Path(name)
    if name in shipped_grids():
        return shipped_grids()[name]
    raise HeatcountError(f"{name} is neither a file nor a shipped grid. Those are: {', '.join(shipped_grids())}.")
