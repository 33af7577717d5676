"""What a benchmark's folder says of its grid, so that a report needs only the folder."""

from collections.abc import Sequence
from pathlib import Path

from filelock import FileLock
from pydantic import BaseModel, ValidationError

from heatcount.errors import HeatcountError
from heatcount.files import check_format_version, read_text, write_json
from heatcount.training.benchmark.grid import Cell, Figures, Grid

MANIFEST_NAME = "benchmark.json"
MANIFEST_FORMAT_VERSION = 1


class Manifest(BaseModel):
    """It grows when another grid, or another row, is run into the same folder."""

    format_version: int
    cells: list[str]
    """Their names, in the grid's order."""
    baselines: dict[str, str | None] = {}
    published: dict[str, dict[str, dict[str, Figures]]] = {}
    notes: list[str] = []


def read_manifest(folder: Path) -> Manifest:
    """Empty where there is none, as in the folders of an earlier release."""
    path = folder / MANIFEST_NAME
    if not path.exists():
        return Manifest(format_version=MANIFEST_FORMAT_VERSION, cells=[])
    try:
        manifest = Manifest.model_validate_json(read_text(path))
    except ValidationError as error:
        raise HeatcountError(f"{path} is damaged, or is not a benchmark's. Move it, or use another folder.") from error
    check_format_version(manifest.format_version, MANIFEST_FORMAT_VERSION, path)
    return manifest


def record_grid(grid: Grid, cells: Sequence[Cell], folder: Path) -> None:
    """Add the grid to the folder's manifest."""
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / ".lock"):
        manifest = read_manifest(folder)
        manifest.cells = list(dict.fromkeys([*manifest.cells, *(cell.name for cell in cells)]))
        manifest.baselines |= {name: row.baseline for name, row in grid.rows.items()}
        manifest.published |= grid.published
        manifest.notes = list(dict.fromkeys([*manifest.notes, *grid.notes]))
        write_json(folder / MANIFEST_NAME, manifest.model_dump(mode="json"))
