"""Training from Python, as `heatcount train` does it."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from heatcount.data import Dataset
from heatcount.reporting.notebooks import html_paragraph, html_table
from heatcount.training.config.settings import merge, read_recipe, validate_settings
from heatcount.training.engine import loop
from heatcount.training.engine.results import TrainingProgress
from heatcount.training.engine.run_folder import RunFolder
from heatcount.training.stages.runner import read_stages, run_stages

Data = str | os.PathLike[str] | Dataset


@dataclass(frozen=True)
class TrainedRun:
    """A finished run. It stands for its checkpoint wherever a model's path is taken."""

    folder: Path
    summary: Mapping[str, Any] = field(repr=False)
    """What `heatcount train --json` prints."""

    @property
    def model(self) -> Path:
        """The checkpoint."""
        return Path(self.summary["model"])

    def __fspath__(self) -> str:
        return str(self.model)

    def _repr_html_(self) -> str:
        summary = self.summary
        if "stages" in summary:
            return html_table(str(self.model), ["Stage", "Output"], summary["stages"].items())
        text = (
            f"{self.model}: {summary['steps']} steps of {summary['method']} in {summary['seconds']:.0f} s, "
            f"on {summary['labeled']} labelled and {summary['unlabeled']} unlabelled images."
        )
        parts = [html_paragraph(text)]
        if best := summary["best"]:
            columns = ["Data", "GAME(0)", "GAME(1)", "GAME(2)", "GAME(3)", "RMSE"]
            rows = [[name, *scores["game"], scores["rmse"]] for name, scores in best["sets"].items()]
            parts.append(html_table(f"Validation at step {best['step']}, which was kept:", columns, rows))
        parts += [html_paragraph(f"Warning: {warning['message']}") for warning in summary["warnings"]]
        return "".join(parts)


def train(
    data: Data | Sequence[Data] | None = None,
    *,
    out: str | os.PathLike[str],
    config: str | os.PathLike[str] | None = None,
    resume: bool = False,
    backbone: str | None = None,
    on_progress: Callable[[TrainingProgress], None] | None = None,
    **settings: Any,
) -> TrainedRun:
    """Train into the folder `out`, on one data set or several.

    `settings` are any of a recipe's, such as `method="mean-teacher"`, `labeled="10%"`, `steps=500` or
    `method_options={"decay": 0.9}`. They override the recipe `config`. `on_progress` is called after each step.

    >>> run = train("scenes", out="runs/first", arch="lite", pretrained=False, steps=2, batch_size=2, crop=64)
    >>> run.model.name, run.summary["steps"]
    ('model.safetensors', 2)
    """
    out = Path(out)
    given = {name: _as_setting(value) for name, value in settings.items()}
    if data is not None:
        given["data"] = _as_setting(data)
    if backbone:
        given = merge({"arch_options": {"backbone": backbone}}, given)
    return train_with(out, _as_setting(config), [given], resume, on_progress)


def train_with(
    out: Path,
    config: str | None,
    layers: Sequence[Mapping[str, Any]],
    resume: bool,
    on_progress: Callable[[TrainingProgress], None] | None = None,
) -> TrainedRun:
    """The run of the recipe `config`, with each of the `layers` of settings laid over it in turn."""
    stages = read_stages(config) if config else {}
    values: dict[str, Any] = {}
    if config and not stages:
        values = read_recipe(config)
    for layer in layers:
        values = merge(values, layer)
    if stages:
        outputs = {name: str(path) for name, path in run_stages(stages, out, values, resume).items()}
        return TrainedRun(out, {"model": list(outputs.values())[-1], "stages": outputs})
    if resume:
        values = merge(RunFolder(out).saved_settings(), values)
    return TrainedRun(out, loop.train(validate_settings(values), out, resume, on_progress=on_progress))


def _as_setting(value: Any) -> Any:
    """Paths, earlier runs and opened data sets, as a recipe would write them."""
    if isinstance(value, list | tuple):
        return [_as_setting(each) for each in value]
    if isinstance(value, Dataset):
        return value.source.model_dump(exclude_unset=True)
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    return value
