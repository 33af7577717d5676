"""The model that an adaptation starts from, and the labelled frames that can fairly judge it."""

from dataclasses import dataclass
from pathlib import Path

from heatcount.adaptation.frames import CameraFrames
from heatcount.bundled import BUNDLED_NAME, LITE_NAME, shipped_name
from heatcount.console import notify
from heatcount.data import Sample
from heatcount.errors import HeatcountError
from heatcount.inference.metadata import ModelMetadata
from heatcount.inference.runtimes import ModelSource, find_model
from heatcount.training.checkpoint import find_checkpoint, read_metadata
from heatcount.training.lineage import lessons_of, with_known_labels
from heatcount.training.models.frozen import is_freezable

_SHIPPED_BY_ARCHITECTURE = {"base": BUNDLED_NAME, "lite": LITE_NAME}


@dataclass(frozen=True)
class StartingModel:
    """One model, as it counts and as it trains."""

    name: str
    """As the user knows it."""
    served: Path
    checkpoint: Path
    metadata: ModelMetadata
    seen: list[Sample]
    """The labelled frames that it has learnt from. Its error on them says nothing of other frames."""

    @classmethod
    def open(cls, model: ModelSource | None, frames: CameraFrames, name: str | None = None) -> "StartingModel":
        served = find_model(model)
        checkpoint = find_checkpoint(model).resolve()
        metadata = read_metadata(checkpoint)
        if metadata.architecture == "base" and is_freezable(metadata.options["backbone"]):
            raise HeatcountError(
                f"{served} has a transformer as its backbone, which is too slow to adapt. "
                "Leave out --model, or train it on with `heatcount train --init`."
            )
        seen = with_known_labels(lessons_of(metadata), frames.name, frames.labeled)
        return cls(name or shipped_name(served) or served.name, served, checkpoint, metadata, seen)

    def fair_for(self, frames: CameraFrames) -> "StartingModel":
        """Itself or, if it has learnt from every labelled frame, the shipped model of its kind, if there is one."""
        shipped = _SHIPPED_BY_ARCHITECTURE.get(self.metadata.architecture)
        if not self.seen or len(self.seen) < len(frames.labeled) or shipped is None:
            return self
        fresh = self.open(shipped, frames)
        if fresh.seen:
            return self
        notify(f"{self.name} has learnt from every labelled frame, so none could judge it. Starting from {shipped}.")
        return fresh
