"""What a method or a network may use of its run, for work that comes before the first step."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from heatcount.training.config.settings import ResolvedSettings, Settings
from heatcount.training.data.loading import Steps
from heatcount.training.data.selection import Selection
from heatcount.training.engine.run_folder import RunFolder


@dataclass(frozen=True)
class RunContext:
    """The loop makes one for each run."""

    settings: ResolvedSettings
    selection: Selection
    folder: RunFolder
    steps: Steps
    total_steps: int
    steps_done: int
    """More than zero in a resumed run."""
    train: Callable[[Selection, Settings, Path, bool], Mapping[str, Any]]
    """Trains another model, such as a teacher: from its images, settings and folder, and whether to resume."""
