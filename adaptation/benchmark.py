"""`adapt` as a row of a benchmark grid."""

from pathlib import Path
from typing import Any

from heatcount.adaptation.frames import CameraFrames
from heatcount.adaptation.pipeline import adapt
from heatcount.data import open_dataset
from heatcount.data.suggestion import suggest_samples
from heatcount.inference.counter import Counter
from heatcount.training.config.settings import Settings
from heatcount.training.data.selection import select_data


def adapt_cell(settings: Settings, suggested: bool, minutes: float, out: Path) -> dict[str, Any]:
    """Only the training split is used, with all but the cell's share of its labels hidden."""
    source = settings.data[0]
    training = open_dataset(source).training()
    labeled = select_data(settings).labeled
    if suggested:
        labeled = suggest_samples([sample for sample in training if sample.labeled], len(labeled), Counter())
    chosen = {sample.id for sample in labeled}
    unlabeled = [sample.without_label() for sample in training if sample.id not in chosen]
    frames = CameraFrames.of(source, labeled, unlabeled)
    return adapt(frames, out, minutes=minutes, seed=settings.seed, device=settings.device)
