"""What a run has measured so far, for `metrics.json`, TensorBoard and the terminal."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np
from torch.utils.tensorboard import SummaryWriter

from heatcount.console import notify
from heatcount.training.engine import replicas


@dataclass
class Record:
    """The run so far, as `metrics.json` shows it."""

    step: int = 0
    seconds: float = 0.0
    best: dict[str, Any] | None = None
    validation: list[dict[str, Any]] = field(default_factory=list)
    losses: list[dict[str, float]] = field(default_factory=list)
    start: dict[str, Any] | None = None
    """How the `init` model scored, before the first step."""
    total_steps: int | None = None
    """How many steps fit, in a run whose `minutes` are limited."""
    step_seconds: float = 0.0
    """Of those minutes, the time that is spent."""


class RunLog:
    """Only the first process says or plots anything."""

    def __init__(self) -> None:
        self.record = Record()
        self.recent: dict[str, list[float]] = defaultdict(list)
        self.board: SummaryWriter | None = None

    def say(self, text: str) -> None:
        """Once, however many processes there are."""
        if replicas.is_first():
            notify(text)

    def add_step(self, figures: Mapping[str, float]) -> None:
        """One step's losses and observations."""
        for name, figure in figures.items():
            self.recent[name].append(figure)

    def average_recent_steps(self, learning_rate: float) -> None:
        """Record the means of the steps since the last call."""
        means = {name: float(np.mean(values)) for name, values in self.recent.items()}
        self.recent.clear()
        self.record.losses.append({"step": self.record.step} | means)
        self._plot({f"loss/{name}": mean for name, mean in means.items()} | {"learning_rate": learning_rate})

    def add_validation(self, result: dict[str, Any]) -> bool:
        """True if it is the best so far."""
        record = self.record
        entry = {"step": record.step} | result
        record.validation.append(entry)
        for name, errors in result["sets"].items():
            self._plot({f"{name}/game0": errors["game"][0], f"{name}/rmse": errors["rmse"]})
        summary = ", ".join(f"{name} {errors['game'][0]:.2f}" for name, errors in result["sets"].items())
        self.say(f"Step {record.step}: validation GAME(0) {summary}")
        if record.best is None or entry["score"] < record.best["score"]:
            record.best = entry
        return record.best is entry

    def state(self) -> dict[str, Any]:
        """What `restore` takes."""
        return {"record": asdict(self.record), "recent_losses": dict(self.recent)}

    def restore(self, state: Mapping[str, Any]) -> None:
        """Go on from a `state`."""
        self.record = Record(**state["record"])
        self.recent.update(state["recent_losses"])

    def _plot(self, figures: Mapping[str, float]) -> None:
        if self.board:
            for name, figure in figures.items():
                self.board.add_scalar(name, figure, self.record.step)
