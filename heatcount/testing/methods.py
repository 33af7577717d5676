"""What every training method must do."""

import json
import shutil
import tempfile
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file

from heatcount.data import open_dataset
from heatcount.data.synthetic import write_synthetic
from heatcount.files import read_text, write_text
from heatcount.splits import parse_ratio, split_by_ratio
from heatcount.testing.inputs import require
from heatcount.training.config.settings import merge, validate_settings
from heatcount.training.engine.loop import train
from heatcount.training.engine.run_folder import RunFolder
from heatcount.training.methods.registry import method_class

_STEPS = 6
_LABELED = "25%"
_QUICK = {"pretrained": False, "batch_size": 2, "crop": 64, "device": "cpu", "steps": _STEPS, "labeled": _LABELED}


def check_method(name: str, **settings: Any) -> None:
    """Train a few steps on synthetic images, twice. `settings` are those of `train`, such as `method_options`.

    The method learns from its unlabelled images, never reads a hidden label, and resumes to the very same model.
    """
    kind = method_class(name)
    values = merge(_QUICK | {"method": name, "arch": kind.architecture or "lite"}, settings)
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        data = folder / "synthetic"
        write_synthetic(data, {"train": 8, "val": 1}, (96, 64), max_people=6, seed=0)
        whole = RunFolder(folder / "whole")
        train(validate_settings(values | {"data": data}), whole.path)
        if kind.uses_unlabeled:
            _check_unlabeled_loss(name, kind.unlabeled_loss, whole)
        resumed = RunFolder(folder / "resumed")
        spoilt = validate_settings(values | {"data": _with_hidden_labels_spoilt(data, values["labeled"])})
        steps_done: list[int] = []
        train(
            spoilt,
            resumed.path,
            on_progress=lambda progress: steps_done.append(progress.step),
            should_stop=lambda: len(steps_done) + 1 >= _STEPS // 2,
        )
        train(spoilt, resumed.path, resume=True)
        require(
            _same_run(whole, resumed),
            f"{name} does not resume to the same model. Keep its state in buffers or `get_extra_state`, "
            "and draw random numbers from torch's generator.",
        )


def _check_unlabeled_loss(name: str, loss_name: str | None, run: RunFolder) -> None:
    require(loss_name, f"{name} uses unlabelled images, so `unlabeled_loss` must name the loss that they give.")
    losses = json.loads(read_text(run.metrics))["losses"]
    taught = any(means.get(loss_name) for means in losses)
    require(taught, f"{name}'s loss '{loss_name}' was absent or zero in all {_STEPS} steps.")


def _with_hidden_labels_spoilt(data: Path, labeled: str) -> Path:
    """A copy in which reading the label of an unlabelled image is an error."""
    copy = Path(shutil.copytree(data, data.parent / "spoilt" / data.name))
    for sample in split_by_ratio(open_dataset(copy), parse_ratio(labeled)).unlabeled:
        write_text(copy / "train" / f"{sample.id}_GT.json", "hidden")
    return copy


def _same_run(first: RunFolder, second: RunFolder) -> bool:
    first_losses = json.loads(read_text(first.metrics))["losses"]
    second_losses = json.loads(read_text(second.metrics))["losses"]
    second_weights = load_file(second.model)
    same_weights = all(torch.equal(tensor, second_weights[name]) for name, tensor in load_file(first.model).items())
    return same_weights and first_losses == second_losses
