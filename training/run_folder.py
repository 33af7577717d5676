"""The files of a training run. Each is replaced atomically, so the run can be killed at any moment."""

import json
import pickle
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
import yaml
from filelock import FileLock, Timeout

from heatcount.errors import HeatcountError
from heatcount.files import PARTIAL_PATTERN, atomic_path, read_text, write_json, write_text
from heatcount.metadata import check_format_version
from heatcount.runtimes import RUN_MODEL_NAME
from heatcount.training.settings import MACHINE_SETTINGS, Settings, read_recipe, validate_settings

RUN_FORMAT_VERSION = 1


class RunFolder:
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
        if not self.settings.exists():
            return {}
        values = read_recipe(self.settings)
        version = yaml.safe_load(read_text(self.settings)).get("format_version", RUN_FORMAT_VERSION)
        check_format_version(version, RUN_FORMAT_VERSION, self.settings)
        return values

    def check_usable(self, settings: Settings, split: list[dict[str, Any]], resume: bool) -> None:
        """Refuse to overwrite a run, or to continue it as a different one."""
        if not resume:
            if self.state.exists() or self.model.exists():
                raise HeatcountError(f"{self.path} holds a run already. Continue it with --resume, or change --out.")
            return
        if not self.state.exists():
            if self.model.exists() and not self.settings.exists():
                raise HeatcountError(f"{self.path} holds a model but no run to resume. Change --out.")
            return
        before, now = identity(validate_settings(self.saved_settings())), identity(settings)
        changes = [f"{name} was {before[name]}, not {now[name]}" for name in now if before[name] != now[name]]
        if changes:
            raise HeatcountError(
                f"{self.path} was started with other settings: {'; '.join(changes)}. "
                f"Resume without the change, or start a new run with --init {self.model}."
            )
        if _members(json.loads(read_text(self.split))["datasets"]) != _members(split):
            raise HeatcountError(f"The images are no longer those in {self.split}. Restore them, or change --out.")

    def describe(self, settings: Settings, split: list[dict[str, Any]]) -> None:
        values = {"format_version": RUN_FORMAT_VERSION} | settings.model_dump(mode="json")
        write_text(self.settings, yaml.safe_dump(values, sort_keys=False, allow_unicode=True))
        write_json(self.split, {"format_version": RUN_FORMAT_VERSION, "datasets": split})

    def save_state(self, state: dict[str, Any]) -> None:
        with atomic_path(self.state) as partial:
            torch.save({"format_version": RUN_FORMAT_VERSION} | state, partial)

    def load_state(self) -> dict[str, Any] | None:
        if not self.state.exists():
            return None
        try:
            state = torch.load(self.state, map_location="cpu", weights_only=True)
        except (RuntimeError, EOFError, OSError, pickle.UnpicklingError) as error:
            raise HeatcountError(f"{self.state} is damaged. Remove it to train again from the first step.") from error
        check_format_version(state["format_version"], RUN_FORMAT_VERSION, self.state)
        return state

    def save_metrics(self, metrics: dict[str, Any]) -> None:
        write_json(self.metrics, {"format_version": RUN_FORMAT_VERSION} | metrics)


def identity(settings: Settings) -> dict[str, Any]:
    """The settings that decide the result. Data may move; the saved split shows whether it is still the same."""
    values = settings.model_dump(
        mode="json", exclude={*MACHINE_SETTINGS, "labeled", "labeled_list", "backbone_weights"}
    )
    for name in ("data", "unlabeled", "val"):
        for source in values[name]:
            del source["path"]
    return values


def _members(split: list[dict[str, Any]]) -> list[tuple[list[str], list[str]]]:
    return [(dataset["labeled"], dataset["unlabeled"]) for dataset in split]
