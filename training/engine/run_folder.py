"""The files of a training run. Each is replaced atomically, so the run can be killed at any moment."""

import json
import pickle
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any

import torch
import yaml
from filelock import FileLock, Timeout

from heatcount.errors import HeatcountError
from heatcount.files import (
    PARTIAL_PATTERN,
    atomic_path,
    check_format_version,
    read_bytes,
    read_text,
    write_json,
    write_text,
)
from heatcount.inference.runtimes import RUN_MODEL_NAME
from heatcount.training.checkpoint import read_metadata
from heatcount.training.config.settings import Settings, read_recipe, validate_settings
from heatcount.training.engine.run_log import Record
from heatcount.training.engine.same_run import (
    Hashes,
    changes,
    current_hashes,
    earlier_models,
    identity,
    in_words,
    recorded_hashes,
)

RUN_FORMAT_VERSION = 1


class RunFolder:
    """Its paths, and reading and writing them."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.settings = path / "settings.yaml"
        self.split = path / "split.json"
        self.metrics = path / "metrics.json"
        self.state = path / "resume.pt"
        self.pretraining_state = path / "resume-pretraining.pt"
        self.model = path / RUN_MODEL_NAME
        self.teacher_maps = path / "teacher-maps.npz"
        self.features = path / "cached-features"
        self.tensorboard = path / "tensorboard"

    @contextmanager
    def claimed(self) -> Iterator[None]:
        """Keep other processes out. The system frees the lock when its holder dies."""
        self.path.mkdir(parents=True, exist_ok=True)
        try:
            held = FileLock(self.path / ".lock").acquire(blocking=False)
        except Timeout as error:
            raise HeatcountError(f"Another process is training in {self.path}. Stop it, or change --out.") from error
        with held:
            for leftover in self.path.glob(PARTIAL_PATTERN):
                leftover.unlink()
            yield

    def saved_settings(self) -> dict[str, Any]:
        """Empty for a new folder."""
        if not self.settings.exists():
            return {}
        values = read_recipe(self.settings)
        version = yaml.safe_load(read_text(self.settings)).get("format_version", RUN_FORMAT_VERSION)
        check_format_version(version, RUN_FORMAT_VERSION, self.settings)
        return values

    def saved_split(self) -> dict[str, Any]:
        """What `split.json` holds. Its `datasets` have each set's name and the ids in each role."""
        try:
            return dict(json.loads(read_text(self.split)))
        except (ValueError, TypeError) as error:
            raise HeatcountError(f"{self.split} is damaged. Restore it, or use another folder.") from error

    def model_hashes(self) -> Hashes:
        """Of its starting model and its teachers, as they were when it began."""
        return recorded_hashes(self.saved_split(), self.saved_settings())

    def check_usable(self, settings: Settings, split: list[dict[str, Any]], resume: bool) -> None:
        """Refuse to overwrite a run, or to continue it as a different one."""
        if not resume and (self.state.exists() or self.model.exists()):
            raise HeatcountError(f"{self.path} holds a run already. Continue it with --resume, or change --out.")
        for path in (self.settings, self.split, self.metrics):
            if path.exists() and not re.search(rb"format_version\W+\d", read_bytes(path)):
                raise HeatcountError(f"{path} would be overwritten, and is not of a run. Change --out.")
        if not self.state.exists() and not self.model.exists():
            return
        if not self.settings.exists() or not (self.state.exists() or self.metrics.exists()):
            raise HeatcountError(
                f"{self.path} holds a model but no run to resume. Change --out, and give it as --init."
            )
        if not self.state.exists() and not self.finished_record():
            return
        before = identity(validate_settings(self.saved_settings()))
        now = identity(settings)
        # Its saved state has all that it took from a model, so it goes on even if that name now leads to another.
        names = earlier_models(now)
        renamed = [role for role, source in earlier_models(before).items() if source != names.get(role)]
        hashes = {role: digest for role, digest in self.model_hashes().items() if role in renamed}
        if changed := changes(before, now, hashes):
            raise HeatcountError(
                f"{self.path} was started with other settings: {in_words(changed)}. "
                f"Resume without the change, or start a new run with --init {self.model}."
            )
        if _members(self.saved_split()["datasets"]) != _members(split):
            raise HeatcountError(f"The images are no longer those in {self.split}. Restore them, or change --out.")

    def finished_record(self) -> Record | None:
        """Of a run that ended, and whose state has been removed since."""
        if self.state.exists() or not (self.model.exists() and self.metrics.exists() and self.settings.exists()):
            return None
        record = self._saved_record()
        total_steps = read_metadata(self.model).training.get("steps")
        return record if record.step == total_steps else None

    def _saved_record(self) -> Record:
        try:
            metrics = json.loads(read_text(self.metrics))
            check_format_version(metrics.pop("format_version"), RUN_FORMAT_VERSION, self.metrics)
            return Record(**metrics)
        except (ValueError, KeyError, TypeError) as error:
            raise HeatcountError(f"{self.metrics} is damaged. Change --out.") from error

    def describe(self, settings: Settings, split: list[dict[str, Any]]) -> None:
        """Begin. A model that an earlier attempt trained, whose state is gone, is set aside."""
        if self.state.exists():
            hashes = self.model_hashes()
        else:
            hashes = current_hashes(identity(settings))
            if self.model.exists() and (steps := self._saved_record().step):
                self.model.replace(self.path / f"model-after-{steps}-steps.safetensors")
            self.save_metrics(asdict(Record()))
        values = {"format_version": RUN_FORMAT_VERSION} | settings.model_dump(mode="json")
        write_text(self.settings, yaml.safe_dump(values, sort_keys=False, allow_unicode=True))
        write_json(self.split, {"format_version": RUN_FORMAT_VERSION, "datasets": split, "models": hashes})

    def save_state(self, state: dict[str, Any]) -> None:
        """For resuming."""
        with atomic_path(self.state) as partial:
            torch.save({"format_version": RUN_FORMAT_VERSION} | state, partial)

    def load_state(self) -> dict[str, Any] | None:
        """None for a new run."""
        if not self.state.exists():
            return None
        try:
            state = torch.load(self.state, map_location="cpu", weights_only=True)
        except (RuntimeError, EOFError, OSError, pickle.UnpicklingError) as error:
            raise HeatcountError(f"{self.state} is damaged. Remove it to train again from the first step.") from error
        check_format_version(state["format_version"], RUN_FORMAT_VERSION, self.state)
        return state

    def save_metrics(self, metrics: dict[str, Any]) -> None:
        """The run's `Record`, for people and programs."""
        write_json(self.metrics, {"format_version": RUN_FORMAT_VERSION} | metrics)


def _members(split: list[dict[str, Any]]) -> list[tuple[list[str], list[str]]]:
    return [(dataset["labeled"], dataset["unlabeled"]) for dataset in split]
