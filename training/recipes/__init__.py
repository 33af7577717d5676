"""Recipes that ship with heatcount. `--config` takes their names as well as paths."""

from pathlib import Path

from heatcount.errors import HeatcountError


def shipped_recipes() -> dict[str, Path]:
    """Each one's file, by the name that `--config` takes."""
    return {path.stem: path for path in sorted(Path(__file__).parent.glob("*.yaml"))}


def find_recipe(name: str | Path, beside: Path = Path()) -> Path:
    """The file `name`, relative to the folder `beside`. Failing that, the shipped recipe of that name."""
    if (beside / name).is_file():
        return beside / name
    if str(name) in shipped_recipes():
        return shipped_recipes()[str(name)]
    raise HeatcountError(f"{name} is neither a file nor a shipped recipe. `heatcount list` names those.")
