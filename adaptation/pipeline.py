"""Adapting: train a trial on each fold, judge, and only then train on every label, export and check the file."""

import hashlib
import shutil
import time
from collections.abc import Callable
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np

from heatcount.adaptation.budget import AdaptationProgress, Budget
from heatcount.adaptation.folds import CrossValidation, Fold, LabeledFrame
from heatcount.adaptation.frames import DEFAULT_MINUTES, CameraFrames
from heatcount.adaptation.handover import as_in_int8, export_adapted
from heatcount.adaptation.journal import Journal
from heatcount.adaptation.level import leveled
from heatcount.adaptation.model_labels import LabelSummary, write_model_labels
from heatcount.adaptation.start import StartingModel
from heatcount.adaptation.trainer import CameraTrainer
from heatcount.adaptation.verdict import JudgedFrame, Judgement
from heatcount.console import notify
from heatcount.data import Sample, open_dataset
from heatcount.data.sample import readable_pairs
from heatcount.errors import HeatcountError
from heatcount.files import file_sha256, read_bytes, write_bytes
from heatcount.imaging.near_duplicates import thumbnail
from heatcount.imaging.pair import Pair
from heatcount.inference.intervals import IntervalRule
from heatcount.inference.runtimes import ModelSource, find_model
from heatcount.reporting.overlays import draw_points, picture_file
from heatcount.scoring.evaluation import count_and_score, evaluate
from heatcount.scoring.metrics import ImageScore
from heatcount.training.averaging import averaged
from heatcount.training.checkpoint import save_checkpoint
from heatcount.training.data.selection import Selection
from heatcount.training.engine.results import TrainingProgress, Watcher
from heatcount.training.models.model import CountingModel
from heatcount.training.runtimes.pytorch import exact_counter, resolve_device
from heatcount.work import Work

# The same for both models, so that their pictures can be compared.
_OVERLAY_PEAK = 0.3
_PICTURE_SIDE = 960
# Of the recipe's steps. The last run starts from the trials' mean, and takes them all.
_TRIAL_SHARE = 0.5
# A run with less than this share of its steps was short of time.
_ENOUGH_STEPS = 0.2
# Of the frames. With fewer corrections, a model that teaches itself only trades its mistakes for others.
_ENOUGH_CORRECTED = 1 / 3
_NOTHING_TO_LEARN = (
    "Keep the starting model: it has little to teach itself here. Looking at two scales and at what changes between "
    "frames altered its count in only {corrected} of {frames} frames. That does not show that its counts are right. "
    "To check them, and to adapt it from labels, label ten frames."
)
_UNVERIFIED = (
    "Not verified: no frame has a label. The model learnt from {frames} frames, in which {labeller} marked {people} "
    "people by looking at two scales and at what changes between frames. To check it, label ten other frames and "
    "compare it with the starting model on those."
)


def adapt(
    frames: CameraFrames,
    out: Path,
    model: ModelSource | None = None,
    minutes: float = DEFAULT_MINUTES,
    seed: int = 0,
    device: str = "auto",
    started: float | None = None,
    on_progress: Callable[[AdaptationProgress], None] | None = None,
    model_name: str | None = None,
) -> dict[str, Any]:
    """Adapt `model` to `frames` in the folder `out`, or go on with that, and return the command's JSON.

    `started` is the `time.monotonic()` from which the minutes count, if that was before this call.
    `model_name` is what messages call the model, if not by its file.
    """
    journal = Journal(out, started or time.monotonic())
    asked_for = StartingModel.open(model, frames, model_name)
    trainer = CameraTrainer(frames, asked_for.fair_for(frames), journal.work.resolve(), seed, resolve_device(device))
    adaptation = Adaptation(trainer, journal, 60 * minutes, on_progress)
    with journal.opened(adaptation.inputs(asked_for)):
        result = journal.once("result", adaptation.run)
        shutil.rmtree(journal.work, ignore_errors=True)
    if not result["adapted"]:
        return {"model": str(find_model(model))} | result
    if not journal.model.exists():
        raise HeatcountError(f"{out} holds a finished adaptation, but {journal.model} is gone. Choose another --out.")
    return {"model": str(journal.model)} | result


class Adaptation:
    """Each stage's result goes through the journal, so a resumed one repeats none."""

    def __init__(
        self,
        trainer: CameraTrainer,
        journal: Journal,
        seconds: float,
        on_progress: Callable[[AdaptationProgress], None] | None,
    ) -> None:
        self.trainer = trainer
        self.frames = trainer.frames
        self.start = trainer.start
        self.journal = journal
        self.on_progress = on_progress
        self._reported = 0.0
        self.labeled = [_labeled_frame(sample) for sample in self.frames.labeled]
        self.is_fair = len(self.start.seen) < len(self.labeled)
        self.validation = CrossValidation.of(self.labeled, never_judged=self.start.seen if self.is_fair else ())
        self.last_stage = len(self.validation.folds)
        self.budget = Budget(seconds, [_TRIAL_SHARE] * self.last_stage + [1], lambda: journal.seconds)
        self._check_possible()

    def _check_possible(self) -> None:
        path = self.frames.source.path
        if self.labeled and not self.validation.folds:
            raise HeatcountError(
                f"The labelled frames with people in {path} are nearly the same picture, so none can "
                "judge what another taught. Label frames from other moments: `heatcount suggest` chooses them."
            )

    def inputs(self, asked_for: StartingModel) -> Work:
        """What a resumed adaptation must share with the one that began."""
        labels = hashlib.sha256()
        for frame in self.labeled:
            labels.update(read_bytes(frame.sample.frame_path) + frame.points.tobytes())
        unlabeled = [sample.id for sample in self.frames.unlabeled] + [video.name for video in self.frames.videos]
        return Work(
            {
                "labels": labels.hexdigest(),
                "unlabelled frames": hashlib.sha256(repr(unlabeled).encode()).hexdigest(),
                "starting model": file_sha256(asked_for.checkpoint),
                "seed": self.trainer.seed,
            }
        )

    def run(self) -> dict[str, Any]:
        # This is the first to need a backbone. Without that, nothing is written.
        self.plan = dict(self.journal.once("plan", lambda: self.trainer.plan(self.budget)))
        most_unlabeled = self.plan.pop("unlabeled")
        unlabeled = self.frames.unlabeled_frames(most_unlabeled, self.journal.work / "frames")
        self.thumbnails = {sample: thumbnail(pair) for sample, pair in readable_pairs(unlabeled)}
        self.shares_of_steps: list[float] = []
        notify(f"Adapting {self.start.name} on {len(self.labeled)} labelled and {len(self.thumbnails)} other frames.")
        result = self._with_labels() if self.labeled else self._without_labels()
        short_of_time = min(self.shares_of_steps, default=1) < _ENOUGH_STEPS
        if short_of_time:
            result["message"] += " The time was too short for most of the training, so allow more minutes."
        result["message"] += f" The starting model was {self.start.name}."
        return result | {
            "labeled": len(self.labeled),
            "unlabeled": len(self.thumbnails),
            "starting_model": self.start.name,
            "start_saw": len(self.start.seen),
            "short_of_time": short_of_time,
            "seconds": self.journal.seconds,
        }

    def _without_labels(self) -> dict[str, Any]:
        labels = self.journal.once("model labels", self._label_by_model)
        frames = len(self.thumbnails)
        unjudged = dict.fromkeys(("before", "after", "game")) | {"verdict": "unclear", "judged": 0, "frames": []}
        if self.trainer.tunes_head and labels["corrected_frames"] < _ENOUGH_CORRECTED * frames:
            message = _NOTHING_TO_LEARN.format(corrected=labels["corrected_frames"], frames=frames)
            return unjudged | {"adapted": False, "message": message}
        samples = open_dataset(self.journal.model_labels).training()
        trained = self._train_last(self.start.checkpoint, samples)
        if self.trainer.tunes_head:
            exported = self._export_leveled(trained, samples)
        else:
            exported = self._export(trained, self.start.metadata.interval)
        labeller = "the starting model" if self.trainer.tunes_head else "the default model"
        message = _UNVERIFIED.format(frames=frames, labeller=labeller, people=labels["people"])
        return unjudged | exported | {"adapted": True, "message": message}

    def _label_by_model(self) -> LabelSummary:
        self._announce("Labelling the frames by a model", 0)
        labels = write_model_labels(self.trainer.labeller, list(self.thumbnails), self.journal.model_labels)
        if not labels["people"]:
            raise HeatcountError(
                f"The model finds nobody in the frames of {self.frames.source.path}, so they could only teach it to "
                "count nobody. Add frames with people. If there are some, label ten frames."
            )
        return labels

    def _export_leveled(self, trained: Path, samples: list[Sample]) -> dict[str, Any]:
        graph = self.journal.work / "rounded.onnx"
        rounded = self._saved("rounded", as_in_int8(trained, list(self.thumbnails), graph))

        def export(counted_as: Path) -> dict[str, Any]:
            model = leveled(rounded, exact_counter(counted_as, self.trainer.device), samples)
            return self._export(self._saved("leveled", model), self.start.metadata.interval)

        exported = export(graph)
        if exported["precision"] == "int8":
            return exported
        # INT8 counts this camera wrongly, so the level that it gave is wrong too.
        return export(rounded)

    def _with_labels(self) -> dict[str, Any]:
        judged = [frame for stage, fold in enumerate(self.validation.folds) for frame in self._judge(stage, fold)]
        judgement = Judgement(judged, self.is_fair)
        exported: dict[str, Any] = {}
        if judgement.improved:
            # The trials began as one model, so their mean is a good one, and their training is not wasted.
            mean = self._saved("mean", averaged([self._folder(stage) for stage in range(self.last_stage)]))
            interval = IntervalRule.estimated([frame.after for frame in judged])
            exported = self._export(self._train_last(mean, self.frames.labeled), interval)
            counter = exact_counter(self.journal.model, self.trainer.device)
            judgement = replace(judgement, delivered=evaluate(counter, [frame.sample for frame in judged]).game[0])
        if judgement.export_failed:
            self.journal.discard_model()
            exported = {}
        return exported | {
            "before": judgement.before[0],
            "after": judgement.after[0],
            "delivered": judgement.delivered,
            "verdict": judgement.verdict,
            "adapted": judgement.improved,
            "message": judgement.message(),
            "game": {"before": judgement.before, "after": judgement.after},
            "judged": len(judged),
            "frames": [_describe_frame(frame, self.frames.labeled.index(frame.sample)) for frame in judged],
        }

    def _judge(self, stage: int, fold: Fold) -> list[JudgedFrame]:
        held_out = [frame.sample for frame in fold.held_out]
        activity = f"Trial {stage + 1} of {self.last_stage}, without {len(held_out)} of the labelled frames"
        labeled = [frame.sample for frame in fold.training]
        trial = self._train(stage, activity, labeled, fold.unlabeled(self.thumbnails), self.start.checkpoint)

        def score_both() -> list[list[dict[str, Any]]]:
            return [self._score(self.start.served, held_out, "before"), self._score(trial, held_out, "after")]

        before, after = self.journal.once(f"scores of trial {stage + 1}", score_both)
        return [
            JudgedFrame(sample, self.validation.scenes[sample], ImageScore(**old), ImageScore(**new))
            for sample, old, new in zip(held_out, before, after, strict=True)
        ]

    def _score(self, model: Path, samples: list[Sample], moment: str) -> list[dict[str, Any]]:
        """A picture of each is kept, for the trial's model is not."""
        counter = exact_counter(model, self.trainer.device)
        scores = []
        for sample in samples:
            score, result = count_and_score(counter, sample, "both", "exact")
            picture = draw_points(Pair(result.overlay(peak=_OVERLAY_PEAK), None), sample.points())
            path = self.journal.path.parent / _picture_name(self.frames.labeled.index(sample), moment)
            write_bytes(path, picture_file(Pair(picture, None).fitted(_PICTURE_SIDE).frame, ".jpg"))
            scores.append(asdict(score))
        return scores

    def _saved(self, name: str, model: CountingModel) -> Path:
        path = self.journal.work / f"{name}.safetensors"
        save_checkpoint(model, path)
        return path

    def _train_last(self, init: Path, labeled: list[Sample]) -> Path:
        return self._train(self.last_stage, "Training on every frame", labeled, list(self.thumbnails), init)

    def _export(self, checkpoint: Path, interval: IntervalRule | None) -> dict[str, Any]:
        self._announce("Exporting", self.last_stage + 1)
        return export_adapted(checkpoint, interval, self.frames.labeled, list(self.thumbnails), self.journal)

    def _train(self, stage: int, activity: str, labeled: list[Sample], unlabeled: list[Sample], init: Path) -> Path:
        """Stages count from 0: each trial, then the last run."""
        steps = round(self.trainer.recipe["steps"] * (_TRIAL_SHARE if stage < self.last_stage else 1))

        def report(progress: TrainingProgress) -> None:
            if self.journal.seconds >= self._reported + 1:
                self._report(activity, self.budget.seconds_left(stage, progress.step / progress.total))

        def train() -> int:
            self._announce(activity, stage)
            selection = Selection.of(self.frames.name, labeled, unlabeled if self.trainer.distills else [])
            own = self.plan | {"steps": steps}
            minutes = self.budget.minutes_for(stage)
            return self.trainer.train(selection, init, self._folder(stage), own, minutes, Watcher(report))["steps"]

        self.shares_of_steps.append(self.journal.once(f"steps of stage {stage + 1}", train) / steps)
        return self._folder(stage)

    def _folder(self, stage: int) -> Path:
        return self.trainer.work / f"run-{stage + 1}"

    def _announce(self, activity: str, stage: int) -> None:
        seconds_left = self.budget.seconds_left(stage)
        estimate = "" if seconds_left is None else f" About {seconds_left / 60:.1f} minutes are left in all."
        notify(f"{activity}.{estimate}")
        self._report(activity, seconds_left)

    def _report(self, activity: str, seconds_left: float | None) -> None:
        self._reported = self.journal.seconds
        if self.on_progress:
            self.on_progress(AdaptationProgress(activity, self._reported, seconds_left))


def _picture_name(number: int, moment: str) -> str:
    return f"held-out/{number:04}-{moment}.jpg"


def _describe_frame(frame: JudgedFrame, number: int) -> dict[str, Any]:
    return {
        "id": frame.sample.id,
        "actual": frame.before.actual,
        "before": frame.before.predicted,
        "after": frame.after.predicted,
        "pictures": {moment: _picture_name(number, moment) for moment in ("before", "after")},
    }


def _labeled_frame(sample: Sample) -> LabeledFrame:
    pair = sample.read()
    return LabeledFrame(sample, thumbnail(pair), sample.points() / np.hypot(*pair.size))
