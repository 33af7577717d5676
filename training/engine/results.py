"""What a run tells its caller, while it runs and when it ends, and what it writes into its checkpoint."""

from collections.abc import Callable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, NamedTuple, TypedDict

import heatcount
from heatcount.imaging.reading import InputWarning
from heatcount.inference.intervals import IntervalRule
from heatcount.inference.metadata import ModelMetadata
from heatcount.training.config.settings import ResolvedSettings
from heatcount.training.data.selection import Selection
from heatcount.training.engine import replicas
from heatcount.training.engine.run_folder import RunFolder
from heatcount.training.engine.run_log import Record
from heatcount.training.lineage import with_lessons
from heatcount.training.plugins import plugins_used
from heatcount.training.provenance import environment

_RECORDED_SETTINGS = {
    *("method", "method_options", "loss", "loss_options", "augment", "labeled", "batch_size", "crop"),
    *("seed", "optimizer", "learning_rate", "precision", "pretrained"),
}


class TrainingProgress(NamedTuple):
    """After one step."""

    step: int
    """How many are done."""
    total: int
    loss: float
    seconds: float
    """Spent so far, in this process and before a resume."""


@dataclass(frozen=True)
class Watcher:
    """A caller's two ways to take part in a run."""

    on_progress: Callable[[TrainingProgress], None] | None = None
    should_stop: Callable[[], bool] | None = None

    def report(self, progress: TrainingProgress) -> None:
        """Only the first process reports."""
        if self.on_progress and replicas.is_first():
            self.on_progress(progress)

    def wants_stop(self) -> bool:
        """All processes stop together."""
        return self.should_stop is not None and any(replicas.gather(self.should_stop()))


class TrainingResult(TypedDict):
    """What `heatcount train --json` prints."""

    model: str
    """The checkpoint's path."""
    method: str
    steps: int
    seconds: float
    labeled: int
    unlabeled: int
    best: dict[str, Any] | None
    """The validation that chose the checkpoint."""
    start: dict[str, Any] | None
    """How the `init` model scored."""
    warnings: list[dict[str, str]]
    stopped: bool
    """`should_stop` ended it early, and it can be resumed."""


def training_result(
    folder: RunFolder,
    settings: ResolvedSettings,
    selection: Selection,
    record: Record,
    warnings: list[InputWarning],
    stopped: bool = False,
) -> TrainingResult:
    """Of a run that has ended."""
    return {
        "model": str(folder.model),
        "method": settings.method,
        "steps": record.step,
        "seconds": record.seconds,
        "labeled": sum(len(dataset["labeled"]) for dataset in selection.record),
        "unlabeled": sum(len(dataset["unlabeled"]) for dataset in selection.record),
        "best": record.best,
        "start": record.start,
        "warnings": [asdict(warning) for warning in warnings],
        "stopped": stopped,
    }


def trained_metadata(
    start: ModelMetadata, settings: ResolvedSettings, selection: Selection, record: Record, total_steps: int
) -> ModelMetadata:
    """With how the model was trained. Names and counts go in; paths, which belong to one machine, do not."""
    datasets = []
    for dataset in selection.record:
        datasets.append(dataset | {"labeled": len(dataset["labeled"]), "unlabeled": len(dataset["unlabeled"])})
    best = record.best or {}
    earlier_training = dict(with_lessons(start, selection.lessons).training)
    learnt_from = earlier_training.pop("learnt_from")
    training = settings.model_dump(mode="json", include=_RECORDED_SETTINGS) | {
        "heatcount": heatcount.__version__,
        "environment": environment(),
        "plugins": plugins_used(settings.arch, settings.method, settings.loss),
        "init": settings.init and Path(settings.init).name,
        "teacher": [Path(teacher).name for teacher in settings.teacher],
        "init_training": earlier_training or None,
        "learnt_from": learnt_from,
        "datasets": datasets,
        "steps": total_steps,
        "processes": replicas.count(),
        "step": record.step,
        "validation": best.get("sets"),
    }
    interval = None
    if best.get("interval"):
        interval = IntervalRule(**best["interval"])
    return start.model_copy(update={"training": training, "interval": interval})
