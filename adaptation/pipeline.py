"""Adapting: teach and distil on each fold, judge, and only then train on every label and export."""

import hashlib
import shutil
import time
from collections.abc import Callable
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from heatcount.adaptation import plan as planning
from heatcount.adaptation.folds import CrossValidation, Fold, LabeledFrame
from heatcount.adaptation.handover import export_adapted
from heatcount.adaptation.journal import Journal
from heatcount.adaptation.plan import Plan, Speeds
from heatcount.adaptation.site import DEFAULT_MINUTES, Site
from heatcount.adaptation.verdict import JudgedFrame, Judgement
from heatcount.console import notify
from heatcount.data import Sample
from heatcount.data.sample import readable_pairs
from heatcount.errors import HeatcountError
from heatcount.files import read_bytes, write_bytes
from heatcount.imaging.near_duplicates import thumbnail
from heatcount.imaging.pair import Pair
from heatcount.inference.intervals import IntervalRule
from heatcount.inference.runtimes import ModelSource, find_model
from heatcount.reporting.overlays import draw_points, picture_file
from heatcount.scoring.evaluation import count_and_score
from heatcount.scoring.metrics import ImageScore
from heatcount.training.averaging import averaged
from heatcount.training.checkpoint import find_checkpoint, load_checkpoint, save_checkpoint
from heatcount.training.config.settings import Settings, merge, read_recipe, validate_settings
from heatcount.training.data.selection import Selection
from heatcount.training.engine.loop import train_on
from heatcount.training.engine.results import Watcher
from heatcount.training.runtimes.pytorch import exact_counter, fastest_precision, resolve_device

# The same for both models, so that their pictures can be compared.
_OVERLAY_PEAK = 0.3
_PICTURE_SIDE = 960
# Of decoded images and features in memory, for each training run. It keeps the whole adaptation under 4 GB.
_CACHE_MB = 700


class AdaptationProgress(NamedTuple):
    """Given about once a second while a model trains, and at each stage."""

    activity: str
    seconds: float
    """Spent so far."""
    seconds_left: float


def adapt(
    site: Site,
    out: Path,
    model: ModelSource | None = None,
    minutes: float = DEFAULT_MINUTES,
    seed: int = 0,
    device: str = "auto",
    started: float | None = None,
    on_progress: Callable[[AdaptationProgress], None] | None = None,
) -> dict[str, Any]:
    """Adapt `model` to `site` in the folder `out`, or go on with that, and return the command's JSON.

    `started` is the `time.monotonic()` from which the minutes count, if that was before this call.
    """
    journal = Journal(out, started or time.monotonic())
    adaptation = Adaptation(site, journal, model, 60 * minutes, seed, resolve_device(device))
    adaptation.on_progress = on_progress
    with journal.opened(adaptation.inputs()):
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
        self, site: Site, journal: Journal, model: ModelSource | None, seconds: float, seed: int, device: str
    ) -> None:
        self.site = site
        self.journal = journal
        self.seconds = seconds
        self.seed = seed
        self.device = device
        self.on_progress: Callable[[AdaptationProgress], None] | None = None
        self._activity = ""
        self._expected_end = seconds
        self._reported = 0.0
        self.precision = fastest_precision(device)
        self.served_start = find_model(model)
        self.start = find_checkpoint(model).resolve()
        self.frames = [_labeled_frame(sample) for sample in site.labeled]
        self.validation = CrossValidation.of(self.frames)
        if not self.validation.folds:
            raise HeatcountError(
                f"The labelled frames with people in {site.source.path} are nearly the same picture, so none can "
                "judge what another taught. Label frames from other moments: `heatcount suggest` chooses them."
            )

    def inputs(self) -> dict[str, Any]:
        """What a resumed adaptation must share with the one that began."""
        labels = hashlib.sha256()
        for frame in self.frames:
            labels.update(read_bytes(frame.sample.frame_path) + frame.points.tobytes())
        unlabeled = [sample.id for sample in self.site.unlabeled] + [video.name for video in self.site.videos]
        return {
            "labels": labels.hexdigest(),
            "unlabelled frames": hashlib.sha256(repr(unlabeled).encode()).hexdigest(),
            "starting model": hashlib.sha256(read_bytes(self.start)).hexdigest(),
            "seed": self.seed,
        }

    def run(self) -> dict[str, Any]:
        # This is the first to need the backbone. Without that, nothing is written.
        self.speeds = Speeds(**self.journal.once("speeds", self._measure_speeds))
        self.precision = self.journal.once("precision", lambda: self.precision)
        self.plan = Plan(**self.journal.once("plan", self._make_plan))
        unlabeled = self.site.unlabeled_frames(self.plan.unlabeled, self.journal.work / "frames")
        self.thumbnails = {sample: thumbnail(pair) for sample, pair in readable_pairs(unlabeled)}
        notify(f"Adapting on {len(self.frames)} labelled and {len(self.thumbnails)} unlabelled frames.")

        judged = [frame for number, fold in enumerate(self.validation.folds, 1) for frame in self._judge(number, fold)]
        judgement = Judgement(judged)
        result = {
            "before": judgement.before[0],
            "after": judgement.after[0],
            "verdict": judgement.verdict,
            "adapted": judgement.improved,
            "message": judgement.message(),
            "game": {"before": judgement.before, "after": judgement.after},
            "labeled": len(self.frames),
            "unlabeled": len(self.thumbnails),
            "judged": len(judged),
            "frames": [_describe_frame(frame, self.site.labeled.index(frame.sample)) for frame in judged],
        }
        if judgement.improved:
            result |= self._finish(IntervalRule.estimated([frame.after for frame in judged]))
        return result | {"seconds": self.journal.seconds}

    def _judge(self, number: int, fold: Fold) -> list[JudgedFrame]:
        held_out = [frame.sample for frame in fold.held_out]

        def train_and_score() -> list[list[dict[str, Any]]]:
            folds = len(self.validation.folds)
            self._announce(f"Trial {number} of {folds}, without {len(held_out)} of the labelled frames", number - 1)
            labeled = [frame.sample for frame in fold.training]
            student = self._teach(number - 1, labeled, fold.unlabeled(self.thumbnails), self.start)
            return [self._score(self.served_start, held_out, "before"), self._score(student, held_out, "after")]

        before, after = self.journal.once(f"scores of trial {number}", train_and_score)
        return [
            JudgedFrame(sample, self.validation.scenes[sample], ImageScore(**old), ImageScore(**new))
            for sample, old, new in zip(held_out, before, after, strict=True)
        ]

    def _score(self, model: Path, samples: list[Sample], moment: str) -> list[dict[str, Any]]:
        """A picture of each is kept, for the trial's model is not."""
        counter = exact_counter(model, self.device)
        scores = []
        for sample in samples:
            score, result = count_and_score(counter, sample, "both", "exact")
            picture = draw_points(Pair(result.overlay(peak=_OVERLAY_PEAK), None), sample.points())
            path = self.journal.path.parent / _picture_name(self.site.labeled.index(sample), moment)
            write_bytes(path, picture_file(Pair(picture, None).fitted(_PICTURE_SIDE).frame, ".jpg"))
            scores.append(asdict(score))
        return scores

    def _finish(self, interval: IntervalRule | None) -> dict[str, Any]:
        """The folds' students began as one model, so their mean is a good one, and their training is not wasted."""
        folds = len(self.validation.folds)
        self._announce("Training on every labelled frame", folds)
        mean = self.journal.work / "mean.safetensors"
        save_checkpoint(averaged([self._folder(stage, "student") for stage in range(folds)]), mean)
        student = self._teach(folds, self.site.labeled, list(self.thumbnails), mean)
        self._announce("Exporting", folds + 1)
        return export_adapted(student, interval, self.site.labeled, list(self.thumbnails), self.journal)

    def _teach(self, stage: int, labeled: list[Sample], unlabeled: list[Sample], start: Path) -> Path:
        """Train a teacher, then a student from `start`. Stages count from 0: each fold, then the final one."""
        name = self.site.source.path.resolve().name
        teacher = self._settings("adapt-teacher", steps=self.plan.teacher_steps, views=self.plan.views)
        teacher_folder, student_folder = self._folder(stage, "teacher"), self._folder(stage, "student")
        train = partial(train_on, resume=True, reviewed=False, watcher=Watcher(lambda _: self._report()))
        train(Selection.of(name, labeled, []), teacher, teacher_folder)
        steps = self.journal.once(f"steps of stage {stage + 1}", lambda: self._student_steps(stage))
        rate = planning.learning_rate_for(steps, read_recipe("adapt-student")["learning_rate"])
        student = self._settings(
            "adapt-student", steps=steps, learning_rate=rate, init=str(start), teacher=str(teacher_folder)
        )
        summary = train(Selection.of(name, labeled, unlabeled), student, student_folder)
        return Path(summary["model"])

    def _folder(self, stage: int, role: str) -> Path:
        return self.journal.work.resolve() / f"{role}-{stage + 1}"

    def _settings(self, recipe: str, **own: Any) -> Settings:
        shared = {
            "data": self.site.source.model_dump(),
            "seed": self.seed,
            "device": self.device,
            "precision": self.precision,
            "cache_mb": _CACHE_MB,
            "cache_dir": self.journal.work / "features",
        }
        return validate_settings(merge(read_recipe(recipe), shared | own))

    def _measure_speeds(self) -> dict[str, float]:
        teacher_settings, student_settings = self._settings("adapt-teacher"), self._settings("adapt-student")
        teacher = load_checkpoint(teacher_settings.init).to(self.device)
        student = load_checkpoint(self.start).to(self.device)
        pair = self.site.labeled[0].read().fitted(student.metadata.preprocessing.max_side)
        crops = student_settings.batch_size * (1 + student_settings.method_options["taught_ratio"])
        speeds = Speeds(
            planning.time_features(teacher, pair, self.precision),
            planning.time_step(teacher, teacher_settings, teacher_settings.batch_size),
            planning.time_step(student, student_settings, crops),
        )
        return asdict(speeds)

    def _make_plan(self) -> dict[str, int]:
        unlabeled = planning.MOST_UNLABELED if self.site.videos else len(self.site.unlabeled)
        recipes = self._settings("adapt-teacher"), self._settings("adapt-student")
        seconds = self.seconds - self.journal.seconds
        plan = planning.make_plan(
            seconds, self.speeds, *recipes, len(self.frames), unlabeled, len(self.validation.folds)
        )
        return asdict(plan)

    def _student_steps(self, stage: int) -> int:
        planned = self.plan.final_steps
        most = self._settings("adapt-student").steps
        assert most
        if stage < len(self.validation.folds):
            planned = self.plan.fold_steps
            most = planning.fold_steps(most)
        training = self._student_seconds(stage)
        other_work = self._seconds_needed(stage) - training
        return planning.steps_that_fit(planned, most, training, self.seconds - self.journal.seconds - other_work)

    def _student_seconds(self, stage: int) -> float:
        """Of every student from this stage on."""
        folds = len(self.validation.folds)
        steps = (folds - stage) * self.plan.fold_steps + self.plan.final_steps if stage <= folds else 0
        return steps * self.speeds.student_step

    def _seconds_needed(self, stage: int) -> float:
        """From the beginning of this stage to the end."""
        teachers = len(self.validation.folds) + 1 - stage
        seconds = teachers * planning.teacher_seconds(self.plan, self.speeds, len(self.frames))
        if stage == 0:
            seconds += planning.feature_seconds(self.plan, self.speeds, len(self.frames))
        return seconds + self._student_seconds(stage) + planning.export_seconds(self.speeds)

    def _announce(self, work: str, stage: int) -> None:
        notify(f"{work}. About {self._seconds_needed(stage) / 60:.1f} minutes are left in all.")
        self._activity = work
        self._expected_end = self.journal.seconds + self._seconds_needed(stage)
        self._reported = 0.0
        self._report()

    def _report(self) -> None:
        seconds = self.journal.seconds
        if self.on_progress and seconds >= self._reported + 1:
            self._reported = seconds
            self.on_progress(AdaptationProgress(self._activity, seconds, max(1, self._expected_end - seconds)))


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
