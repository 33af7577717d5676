"""Training one model on a camera's frames: `base` learns by itself, and any other network from a teacher."""

import time
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from statistics import median_low
from typing import Any

from heatcount.adaptation.budget import MOST_UNLABELED, Budget
from heatcount.adaptation.frames import CameraFrames
from heatcount.adaptation.start import StartingModel
from heatcount.bundled import BUNDLED_NAME
from heatcount.data.sample import readable_pairs, spread
from heatcount.errors import HeatcountError
from heatcount.imaging.pair import Pair
from heatcount.inference.counter import Counter
from heatcount.inference.working_scale import LONGEST_ENLARGED
from heatcount.training.config.settings import merge, read_recipe, validate_settings
from heatcount.training.data.selection import Selection
from heatcount.training.engine.loop import train_on
from heatcount.training.engine.results import TrainingResult, Watcher
from heatcount.training.runtimes.pytorch import exact_counter
from heatcount.training.teachers.ensemble import TEACHERS_SHARE

# Of decoded images and features in memory, for each training run. It keeps the whole adaptation under 4 GB.
_CACHE_MB = 700
_FRAMES_FOR_SCALE = 5
# What labelling a frame costs, in counts: its second look has twice the pixels.
_PASSES_TO_LABEL = 4


@dataclass(frozen=True)
class CameraTrainer:
    """What all the runs of one adaptation share."""

    frames: CameraFrames
    start: StartingModel
    work: Path
    seed: int
    device: str

    @property
    def tunes_head(self) -> bool:
        return self.start.metadata.architecture == "base"

    @property
    def distills(self) -> bool:
        """Whether a teacher is tuned on the labels, to teach the other frames."""
        return bool(self.frames.labeled) and not self.tunes_head

    @cached_property
    def recipe(self) -> dict[str, Any]:
        if self.frames.labeled:
            return read_recipe("adapt-head" if self.tunes_head else "adapt-student")
        return read_recipe("adapt-base-unlabeled" if self.tunes_head else "adapt-student-unlabeled")

    @cached_property
    def labeller(self) -> Counter:
        """The model that labels the frames if nobody else has."""
        return exact_counter(self.start.served if self.tunes_head else BUNDLED_NAME, self.device)

    def plan(self, budget: Budget) -> dict[str, Any]:
        """What every run must do alike, also after a resume on a machine of another speed."""
        samples = self.frames.labeled or self.frames.unlabeled_frames(_FRAMES_FOR_SCALE, self.work / "first")
        pairs = [pair for _, pair in readable_pairs(spread(samples, _FRAMES_FOR_SCALE))]
        if not pairs:
            raise HeatcountError(f"No frame in {self.frames.source.path} can be read. Test frames are never used.")
        shared = self._scale(pairs)
        if not self.frames.labeled:
            frames = budget.frames_for(_PASSES_TO_LABEL * _seconds_of(self.labeller, pairs[0]))
            return shared | {"unlabeled": min(max(frames, 1), MOST_UNLABELED)}
        head_recipe = self.recipe if self.tunes_head else read_recipe(self.recipe["method_options"]["teacher_recipe"])
        backbone = exact_counter(self.start.checkpoint if self.tunes_head else head_recipe["init"], self.device)
        frames = budget.frames_for(_seconds_of(backbone, pairs[0]))
        labeled = len(self.frames.labeled)
        frames_for_views = frames if self.tunes_head else frames // 2
        views = min(max(frames_for_views // labeled, 1), head_recipe["views"])
        return shared | {"views": views, "unlabeled": min(max(frames - views * labeled, 0), MOST_UNLABELED)}

    def train(
        self, selection: Selection, init: Path, out: Path, own: dict[str, Any], minutes: float, watcher: Watcher
    ) -> TrainingResult:
        """`own` has the run's settings beyond the recipe's. `minutes` are for its steps, and any teacher's."""
        shared = {
            "data": self.frames.source.model_dump(),
            "init": str(init),
            "seed": self.seed,
            "device": self.device,
            "precision": "fastest",
            "minutes": minutes / (1 + TEACHERS_SHARE) if self.distills else minutes,
            "cache_mb": _CACHE_MB,
            "cache_dir": self.work / "features",
        }
        settings = validate_settings(merge(self.recipe, shared | own))
        return train_on(selection, settings, out, resume=True, reviewed=False, watcher=watcher)

    def _scale(self, pairs: list[Pair]) -> dict[str, int]:
        """A tuned model keeps one scale: that at which the starting model counts most of this camera's frames."""
        preprocessing = self.start.metadata.preprocessing
        if not preprocessing.person_sizes:
            return preprocessing.model_dump(include={"max_side", "working_side"})
        counter = exact_counter(self.start.served, self.device)
        results = [counter.count_pair(pair) for pair in pairs]
        # A frame with nobody in it says nothing of the scale.
        telling = [result for result in results if result.person_size] or results
        side = median_low(round(result.scale * max(result.pair.size)) for result in telling)
        if side <= LONGEST_ENLARGED and any(result.scale != 1 for result in telling):
            return {"working_side": side}
        return {"max_side": max(side, preprocessing.max_side)}


def _seconds_of(counter: Counter, pair: Pair) -> float:
    """Of one count."""
    started = time.monotonic()
    counter.count_pair(pair)
    return time.monotonic() - started
