"""The optimiser, and what changes over a run as a function of the step alone."""

import math

from torch import nn, optim

from heatcount.training.config.settings import ResolvedSettings, Settings
from heatcount.training.engine.muon import Muon


def build_optimizer(module: nn.Module, settings: Settings) -> optim.Optimizer:
    """`adam` adds the decay to the gradient of every parameter, as the benchmark does; `adamw` decouples it."""
    assert settings.learning_rate
    trained = [parameter for parameter in module.parameters() if parameter.requires_grad]
    if settings.optimizer == "muon":
        return Muon(trained, settings.learning_rate, settings.weight_decay)
    kind = optim.AdamW if settings.optimizer == "adamw" else optim.Adam
    return kind(trained, lr=settings.learning_rate, weight_decay=settings.weight_decay, foreach=True)


def learning_rate_at(step: int, total_steps: int, settings: ResolvedSettings) -> float:
    """A linear warm-up, times the schedule. `step` counts from 0."""
    rising = min(1.0, (step + 1) / (settings.warmup * total_steps + 1))
    falling = {
        "cosine": (1 + math.cos(math.pi * step / total_steps)) / 2,
        "constant": 1.0,
        "halving": 0.5 ** (step // (settings.halve_every * total_steps)),
    }[settings.lr_schedule]
    return settings.learning_rate * rising * falling


def freeze_norms(model: nn.Module, frozen: bool) -> None:
    """One packed crop shifts a small batch's statistics, so a model trained on them to the end miscounts crowds."""
    for layer in model.modules():
        if isinstance(layer, nn.BatchNorm2d):
            layer.train(not frozen)
