"""What a cell leaves in its folder, beside the files of its training run."""

import io
import json
import zipfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from heatcount.bundled import BUNDLED_NAME
from heatcount.errors import HeatcountError
from heatcount.files import check_format_version, read_text, write_bytes, write_json
from heatcount.training.benchmark.grid import Cell
from heatcount.training.engine.run_folder import RunFolder
from heatcount.training.engine.same_run import Hashes, changes, current_hashes, identity, in_words, recorded_hashes

RESULT_NAME = "result.json"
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
        result = read_result(self.path)
        now = self.settings()
        run = RunFolder(self.path)
        if result:
            before = result["settings"]
            if "teacher" not in before:
                # Written before methods had a `form`, which the papers' recipes now name.
                now.get("method_options", {}).pop("form", None)
            changed = changes(before, now, recorded_hashes(result, before), may_add_nobody="models" not in result)
        elif run.split.exists() and (run.state.exists() or run.model.exists()):
            # A run would go on from a model whose name now leads to another, and be taken for a run of that one.
            began_with = {name: value for name, value in run.saved_settings().items() if name in ("init", "teacher")}
            changed = changes(now | began_with, now, run.model_hashes())
        else:
            return None
        if changed:
            fix = "Restore that, or change --out."
            if any(old == BUNDLED_NAME for old, _ in changed.values()):
                fix = f"Change --out, or give the checkpoint that was {BUNDLED_NAME} in the release that ran it."
            raise HeatcountError(f"{self.path} was run with another {', '.join(changed)}: {in_words(changed)}. {fix}")
        return result

    def scores(self, split: str) -> dict[str, Any] | None:
        """What `score_model` gave, or None if the split has not been scored."""
        result = self.read()
        return result and result["scores"].get(split)

    def write(self, training: dict[str, Any] | None, scores: dict[str, Any]) -> None:
        """`training` is the run's summary, and `scores` are by split."""
        result = {"settings": self.settings(), "models": self.model_hashes(), "training": training, "scores": scores}
        write_json(self.path / RESULT_NAME, {"format_version": RESULT_FORMAT_VERSION} | result)

    def model_hashes(self) -> Hashes:
        """Of the models that it scores, starts from or is taught by."""
        run = RunFolder(self.path)
        return run.model_hashes() if run.split.exists() else current_hashes(self.settings())

    def write_examples(self, split: str, arrays: dict[str, Any]) -> None:
        """The arrays of `example_maps`."""
        content = io.BytesIO()
        np.savez_compressed(content, **arrays)
        write_bytes(self.path / f"examples-{split}.npz", content.getvalue())

    def is_finished(self, split: str) -> bool:
        """Whether it has both its scores and its example maps."""
        return self.scores(split) is not None and (self.path / f"examples-{split}.npz").exists()

    def settings(self) -> dict[str, Any]:
        """Those that decide its result."""
        settings = self.cell.settings
        if self.cell.model:
            return {"model": self.cell.model, "protocol": settings.protocol, "data": identity(settings)["data"]}
        if self.cell.adapt:
            return {"adapt": self.cell.adapt.model_dump(), "model": None, "data": identity(settings)["data"]}
        return identity(settings) | {"model": None}


def read_result(folder: Path) -> dict[str, Any] | None:
    """A cell's `settings`, `training` and `scores`, or None if it has not trained yet."""
    path = folder / RESULT_NAME
    if not path.exists():
        return None
    try:
        result = json.loads(read_text(path))
        check_format_version(result["format_version"], RESULT_FORMAT_VERSION, path)
        return result | {name: dict(result[name]) for name in ("settings", "scores")}
    except (ValueError, KeyError, TypeError) as error:
        raise HeatcountError(f"{path} is damaged. Remove its folder to run the cell again.") from error


def read_examples(path: Path) -> dict[str, np.ndarray]:
    """The arrays of `example_maps`, from a cell's file."""
    try:
        with np.load(path) as arrays:
            return dict(arrays)
    except (ValueError, EOFError, zipfile.BadZipFile) as error:
        raise HeatcountError(f"{path} is damaged. Remove it to score the cell again.") from error
