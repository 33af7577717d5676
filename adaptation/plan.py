"""How much work fits into the time, from the speed of this machine on this camera's frames."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass

import torch

from heatcount.imaging.pair import Pair
from heatcount.training.config.settings import Settings
from heatcount.training.engine.optimization import build_optimizer
from heatcount.training.models.frozen import PATCH
from heatcount.training.models.model import CountingModel

MOST_UNLABELED = 150
# Shares of the time that is left for work.
_FEATURES_SHARE = 0.3
_TEACHERS_SHARE = 0.3
# A fold's student takes this many of the recipe's steps; the last one starts from their mean and takes all.
_FOLD_SHARE = 0.5
_FEWEST_STEPS = 5
# With fewer steps, a student at the recipe's rate stops short of a camera that is unlike any it knows.
_STEPS_FOR_RECIPES_RATE = 200
# Drawing the crops and computing the loss, on top of the network's and the optimiser's time.
_STEP_OVERHEAD = 1.2
# The time set aside for tracing and calibrating, in the student's steps. It is enough on two AVX2 cores.
_EXPORT_IN_STEPS = 100
_SAFETY = 0.9


@dataclass(frozen=True)
class Speeds:
    """In seconds."""

    features: float
    """Of one frame."""
    teacher_step: float
    student_step: float


@dataclass(frozen=True)
class Plan:
    views: int
    unlabeled: int
    teacher_steps: int
    fold_steps: int
    final_steps: int


def make_plan(
    seconds: float, speeds: Speeds, teacher: Settings, student: Settings, labeled: int, unlabeled: int, folds: int
) -> Plan:
    """The recipes' full work if it fits into `seconds`, else as much of it as does."""
    assert teacher.views and teacher.steps and student.steps
    seconds = _SAFETY * seconds - export_seconds(speeds)
    frames = _FEATURES_SHARE * seconds / speeds.features
    views = _limited(frames / 2 / labeled, 1, teacher.views)
    unlabeled = _limited(frames - views * labeled, 0, min(unlabeled, MOST_UNLABELED))
    teacher_steps = _limited(
        _TEACHERS_SHARE * seconds / (folds + 1) / speeds.teacher_step, _FEWEST_STEPS, teacher.steps
    )
    unfinished = Plan(views, unlabeled, teacher_steps, 0, 0)
    seconds -= feature_seconds(unfinished, speeds, labeled) + (folds + 1) * teacher_seconds(unfinished, speeds, labeled)
    final_steps = _limited(seconds / speeds.student_step / (1 + folds * _FOLD_SHARE), _FEWEST_STEPS, student.steps)
    return Plan(views, unlabeled, teacher_steps, fold_steps(final_steps), final_steps)


def feature_seconds(plan: Plan, speeds: Speeds, labeled: int) -> float:
    return (plan.views * labeled + plan.unlabeled) * speeds.features


def teacher_seconds(plan: Plan, speeds: Speeds, labeled: int) -> float:
    """Of training one teacher and asking it about every frame, which takes about a tenth of the backbone's time."""
    return plan.teacher_steps * speeds.teacher_step + (labeled + plan.unlabeled) * speeds.features / 10


def export_seconds(speeds: Speeds) -> float:
    return _EXPORT_IN_STEPS * speeds.student_step


def steps_that_fit(planned: int, most: int, seconds_needed: float, seconds_left: float) -> int:
    """Fewer than planned if the machine has slowed down since it was timed, and up to `most` if it has sped up."""
    fitting = planned * seconds_left / seconds_needed
    if fitting > planned:
        fitting = max(planned, _SAFETY * fitting)
    return _limited(fitting, _FEWEST_STEPS, most)


def fold_steps(final_steps: int) -> int:
    return max(round(_FOLD_SHARE * final_steps), _FEWEST_STEPS)


def learning_rate_for(steps: int, recipes_rate: float) -> float:
    """A student with few steps takes longer ones."""
    return recipes_rate * math.sqrt(max(1, _STEPS_FOR_RECIPES_RATE / steps))


def time_features(teacher: CountingModel, pair: Pair, precision: str | None) -> float:
    images = [torch.tensor(image[None], device=_device(teacher)) for image in pair.filled()]
    with torch.no_grad():
        return _timed(lambda: teacher(*images), teacher, precision, runs=2)


def time_step(model: CountingModel, settings: Settings, crops: int) -> float:
    """It trains `model` on noise, so give it a copy."""
    shape = (crops, settings.crop, settings.crop, 3)
    if backbone := model.network.frozen_backbone:
        shape = (crops, settings.crop // PATCH, settings.crop // PATCH, backbone.channels)
    rgb, thermal = torch.rand(2, *shape, device=_device(model))
    model.to(memory_format=torch.channels_last)
    optimizer = build_optimizer(model, settings)

    def step() -> None:
        model(rgb, thermal).sum().backward()
        with torch.autocast(rgb.device.type, enabled=False):
            optimizer.step()

    return _STEP_OVERHEAD * _timed(step, model, settings.precision, runs=3)


def _timed(work: Callable[[], object], model: CountingModel, precision: str | None, runs: int) -> float:
    """The fastest of a few runs, for the first one also sets things up."""
    device, durations = _device(model), []
    for _ in range(runs):
        started = time.monotonic()
        with torch.autocast(device.type, torch.bfloat16, enabled=precision == "bf16-mixed"):
            work()
        if device.type == "cuda":
            torch.cuda.synchronize()
        durations.append(time.monotonic() - started)
    return min(durations)


def _device(model: CountingModel) -> torch.device:
    return next(model.parameters()).device


def _limited(amount: float, least: int, most: int) -> int:
    return max(least, min(int(amount), most))
