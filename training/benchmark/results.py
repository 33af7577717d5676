"""What a cell leaves in its folder, beside the files of its training run."""

import io
import json
import zipfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from heatcount.errors import HeatcountError
from heatcount.files import check_format_version, read_text, write_bytes, write_json
from heatcount.training.benchmark.grid import Cell
from heatcount.training.engine.run_folder import identity

RESULT_FORMAT_VERSION = 1


@dataclass(frozen=True)
class CellFolder:
    """`root` is the benchmark's folder."""

    cell: Cell
    root: Path

    @property
    def path(self) -> Path:
        """Also that of the cell's training run."""
        return self.root / self.cell.name

    def read(self) -> dict[str, Any] | None:
        """None until training has ended. `scores` then has an entry for each split that was scored."""
        path = self.path / "result.json"
        if not path.exists():
            return None
        try:
            result = json.loads(read_text(path))
            check_format_version(result["format_version"], RESULT_FORMAT_VERSION, path)
            before = result["settings"]
            now = self._settings()
        except (ValueError, KeyError, TypeError) as error:
            raise HeatcountError(f"{path} is damaged. Remove its folder to run the cell again.") from error
        if "teacher" not in before:
            # Written before methods had a `form`, which the papers' recipes now name.
            now.get("method_options", {}).pop("form", None)
        if changed := [name for name in before if before[name] != now.get(name)]:
            raise HeatcountError(
                f"{self.path} was run with another {', '.join(changed)}. Restore that, or change --out."
            )
        return result

    def scores(self, split: str) -> dict[str, Any] | None:
        """What `score_model` gave, or None if the split has not been scored."""
        result = self.read()
        return result and result["scores"].get(split)

    def write(self, training: dict[str, Any] | None, scores: dict[str, Any]) -> None:
        """`training` is the run's summary, and `scores` are by split."""
        result = {"settings": self._settings(), "training": training, "scores": scores}
        write_json(self.path / "result.json", {"format_version": RESULT_FORMAT_VERSION} | result)

    def write_examples(self, split: str, arrays: dict[str, Any]) -> None:
        """The arrays of `example_maps`."""
        content = io.BytesIO()
        np.savez_compressed(content, **arrays)
        write_bytes(self.path / f"examples-{split}.npz", content.getvalue())

    def read_examples(self, split: str) -> dict[str, np.ndarray]:
        """What `write_examples` wrote."""
        return read_examples(self.path / f"examples-{split}.npz")

    def is_finished(self, split: str) -> bool:
        """Whether it has both its scores and its example maps."""
        return self.scores(split) is not None and (self.path / f"examples-{split}.npz").exists()

    def _settings(self) -> dict[str, Any]:
        settings = self.cell.settings
        if self.cell.model:
            return {"model": self.cell.model, "protocol": settings.protocol, "data": identity(settings)["data"]}
        if self.cell.adapt:
            return {"adapt": self.cell.adapt.model_dump(), "model": None, "data": identity(settings)["data"]}
        return identity(settings) | {"model": None}


def read_examples(path: Path) -> dict[str, np.ndarray]:
    """The arrays of `example_maps`, from a cell's file."""
    try:
        with np.load(path) as arrays:
            return dict(arrays)
    except (ValueError, EOFError, zipfile.BadZipFile) as error:
        raise HeatcountError(f"{path} is damaged. Remove it to score the cell again.") from error
