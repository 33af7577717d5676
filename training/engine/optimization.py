"""The optimiser, and what changes over a run as a function of the step alone."""

import math
from typing import Any

from torch import nn, optim

from heatcount.training.config.settings import ResolvedSettings, Settings
from heatcount.training.engine.muon import Muon
from heatcount.training.methods.method import Method


def build_optimizer(method: Method, settings: Settings) -> optim.Optimizer:
    """`adam` adds the decay to the gradient of every parameter, as the benchmark does; `adamw` decouples it."""
    assert settings.learning_rate
    backbone = set(method.student.network.backbone_parameters())
    trained = [parameter for parameter in method.parameters() if parameter.requires_grad]
    groups: list[dict[str, Any]] = [{"params": [parameter for parameter in trained if parameter not in backbone]}]
    if in_backbone := [parameter for parameter in trained if parameter in backbone]:
        groups.append({"params": in_backbone, "backbone_rate": settings.backbone_rate})
    if settings.optimizer == "muon":
        return Muon(groups, settings.learning_rate, settings.weight_decay, settings.precision == "bf16-mixed")
    kind = optim.AdamW if settings.optimizer == "adamw" else optim.Adam
    return kind(groups, lr=settings.learning_rate, weight_decay=settings.weight_decay, foreach=True)


def set_learning_rate(optimizer: optim.Optimizer, rate: float) -> None:
    """A backbone gets its share of it."""
    for group in optimizer.param_groups:
        group["lr"] = rate * group.get("backbone_rate", 1)


def learning_rate_at(step: int, total_steps: int, settings: ResolvedSettings) -> float:
    """A linear warm-up, times the schedule. `step` counts from 0."""
    rising = min(1.0, (step + 1) / (settings.warmup * total_steps + 1))
    falling = {
        "cosine": (1 + math.cos(math.pi * step / total_steps)) / 2,
        "constant": 1.0,
        "halving": 0.5 ** (step // (settings.halve_every * total_steps)),
    }[settings.lr_schedule]
    hurry = math.sqrt(max(1, (settings.rate_suits_steps or 0) / total_steps))
    return settings.learning_rate * hurry * rising * falling


def freeze_norms(model: nn.Module, frozen: bool) -> None:
    """One packed crop shifts a small batch's statistics, so a model trained on them to the end miscounts crowds."""
    for layer in model.modules():
        if isinstance(layer, nn.BatchNorm2d):
            layer.train(not frozen)
