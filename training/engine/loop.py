"""The one training loop. It knows neither the network nor the method."""

import logging
import os
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import torch
from lightning_fabric import Fabric
from torch.utils.tensorboard import SummaryWriter

from heatcount.console import notify, progress_bar
from heatcount.errors import HeatcountError
from heatcount.imaging.reading import InputWarning
from heatcount.training.checkpoint import save_checkpoint
from heatcount.training.config.removed_forms import check_form
from heatcount.training.config.resolve import check_settings, resolve_settings
from heatcount.training.config.settings import ResolvedSettings, Settings, validate_settings
from heatcount.training.data.batches import Step
from heatcount.training.data.selection import Selection, select_data
from heatcount.training.data.step_loader import load_steps
from heatcount.training.engine import replicas
from heatcount.training.engine.assembly import build_method, build_steps, feature_cache
from heatcount.training.engine.context import RunContext
from heatcount.training.engine.deadline import Deadline
from heatcount.training.engine.optimization import build_optimizer, freeze_norms, learning_rate_at, set_learning_rate
from heatcount.training.engine.results import (
    TrainingProgress,
    TrainingResult,
    Watcher,
    trained_metadata,
    training_result,
)
from heatcount.training.engine.review import damaged_images, idle_unlabeled_images, no_improvement, scored_sets
from heatcount.training.engine.run_folder import RunFolder
from heatcount.training.engine.run_log import RunLog
from heatcount.training.engine.state import current_state, restore_state, saved_metadata
from heatcount.training.engine.validation import validate
from heatcount.training.pretraining.running import pretrain
from heatcount.training.runtimes.pytorch import resolve_device

_LOG_EVERY = 10
_MOST_LOG_ENTRIES = 2000
_VALIDATIONS = 10
_GPU_WORKERS = 8

logging.getLogger("lightning_fabric").setLevel(logging.WARNING)


def train(
    settings: Settings,
    out: Path,
    resume: bool = False,
    *,
    on_progress: Callable[[TrainingProgress], None] | None = None,
    should_stop: Callable[[], bool] | None = None,
    may_harm: bool = False,
) -> TrainingResult:
    """Train into the folder `out`. With `resume`, continue whatever run is there.

    `on_progress` is called after each step. Once `should_stop` returns True, the run saves its state and returns.
    """
    check_settings(settings)
    watcher = Watcher(on_progress, should_stop)
    return train_on(select_data(settings), settings, out, resume, watcher=watcher, may_harm=may_harm)


def train_on(
    selection: Selection,
    settings: Settings,
    out: Path,
    resume: bool = False,
    reviewed: bool = True,
    watcher: Watcher | None = None,
    may_harm: bool = False,
) -> TrainingResult:
    """As `train`, on images that are chosen already. A caller that judges the result itself turns `reviewed` off."""
    folder = RunFolder(out)
    resuming = resume and folder.state.exists()
    finished = folder.finished_record() if resume else None
    earlier = None
    if resuming or finished:
        earlier = validate_settings(folder.saved_settings())
    resolved = resolve_settings(settings, bool(selection.unlabeled), earlier, may_harm=may_harm)
    compared = resolved
    if earlier and settings.precision == "fastest":
        # It follows the machine, which may be another by now.
        compared = resolved.model_copy(update={"precision": earlier.precision})
    folder.check_usable(compared, selection.record, resume)
    if finished:
        notify(f"{out} has finished already.")
        return training_result(folder, resolved, selection, finished, [])
    check_form(resolved, resuming)
    with replicas.launched(resolve_device(resolved.device), resolved.precision) as fabric, ExitStack() as held:
        trainer = Trainer(resolved, selection, folder, fabric, resuming, reviewed, watcher)
        if replicas.is_first():
            held.enter_context(folder.claimed())
            folder.describe(resolved, selection.record)
        trainer.run()
    return training_result(folder, resolved, selection, trainer.log.record, trainer.warnings, trainer.stopped)


class Trainer:
    """One process's part of one run."""

    def __init__(
        self,
        settings: ResolvedSettings,
        selection: Selection,
        folder: RunFolder,
        fabric: Fabric,
        resuming: bool,
        reviewed: bool = True,
        watcher: Watcher | None = None,
    ) -> None:
        self.settings = settings
        self.selection = selection
        self.folder = folder
        self.fabric = fabric
        self.reviewed = reviewed
        self.watcher = watcher or Watcher()
        self.workers = settings.workers or 0
        if settings.workers is None and fabric.device.type == "cuda":
            self.workers = min(_GPU_WORKERS, os.cpu_count() or 1)
        self._saved_state = folder.load_state()
        torch.manual_seed(settings.seed)
        self.method = build_method(settings, selection, resuming, saved_metadata(self._saved_state, folder))
        self.steps = build_steps(settings, selection, self.method, self.workers)
        self.most_steps = settings.steps or self.steps.schedule.steps_in(settings.epochs or 0)
        if settings.minutes and len(self.method.stages(self.most_steps)) > 1:
            raise HeatcountError(f"{settings.method} trains in stages of a fixed length. Leave out minutes.")
        self.losses_of, self.optimizer = fabric.setup(self.method, build_optimizer(self.method, settings))
        self.scaler = getattr(fabric.strategy.precision, "scaler", None)
        self.log = RunLog()
        self.stopped = False
        self.warnings: list[InputWarning] = []
        """Doubts about the result, once the run has ended."""

    @property
    def total(self) -> int:
        """The run's steps. With a time limit this is an estimate until the last one."""
        return self.log.record.total_steps or self.most_steps

    def run(self) -> None:
        """From the saved state, if there is one, to the last step."""
        restore_state(self._saved_state, self.method, self.optimizer, self.scaler, self.log, self.folder, self.total)
        self._saved_state = None
        record = self.log.record
        for note in self.selection.notes:
            self.log.say(note)
        context = RunContext(self.settings, self.selection, self.folder, self.steps, self.total, record.step, train_on)
        if record.step == 0 and not self.settings.init:
            pretrain(self.method, context, self.fabric.device)
        started = time.monotonic() - record.seconds
        if record.step < self.total:
            self.method.prepare(context)
            self.steps.prepare(self.method, feature_cache(self.settings, self.folder), self.settings.views)
        if self.reviewed and record.step == 0 and self.settings.init:
            self._score_start()
        self._take_steps(started)
        if self.stopped:
            return
        self.warnings = self._review()
        for warning in self.warnings:
            self.log.say(f"Warning: {warning.message}")
        if replicas.is_first() and not self.settings.cache_dir:
            feature_cache(self.settings, self.folder).clear()

    def _take_steps(self, started: float) -> None:
        record = self.log.record
        log_every = max(_LOG_EVERY, self.total // _MOST_LOG_ENTRIES)
        deadline = Deadline(self.settings.minutes, self.most_steps, record) if self.settings.minutes else None
        self.method.train()
        with self._showing_progress() as advance:
            for step, stage in self._remaining_steps():
                loss = self._update(self.fabric.to_device(step), stage)
                record.step = step.number + 1
                if deadline:
                    deadline.step_ended()
                is_last = record.step == self.total
                if record.step % log_every == 0 or is_last:
                    self.log.average_recent_steps(self.optimizer.param_groups[0]["lr"])
                validating = bool(self.selection.validation) and self._validation_due(step, stage)
                if validating:
                    self._validate()
                record.seconds = time.monotonic() - started
                self.stopped = self.watcher.wants_stop() and not is_last
                if validating or is_last or self.stopped or record.step % self.settings.save_every == 0:
                    self._save()
                advance(f"loss {loss:.3g}")
                self.watcher.report(TrainingProgress(record.step, self.total, loss, record.seconds))
                if self.stopped or is_last:
                    return

    @contextmanager
    def _showing_progress(self) -> Iterator[Callable[[str], None]]:
        if not replicas.is_first():
            yield lambda status: None
            return
        done = self.log.record.step
        with (
            SummaryWriter(self.folder.tensorboard, purge_step=done + 1) as self.log.board,
            progress_bar(f"Training ({self.settings.method})", self.total, done) as advance,
        ):
            yield advance

    def _remaining_steps(self) -> Iterator[tuple[Step, range]]:
        if self.log.record.step == self.total:
            return
        for stage in self.method.stages(self.most_steps):
            is_new = self.log.record.step == stage.start > 0
            self.method.enter_stage(self.steps, is_new)
            if is_new:
                self.optimizer.state.clear()
            numbers = range(self.log.record.step, stage.stop)
            loader = load_steps(self.steps, numbers, self.workers, self.fabric.device.type == "cuda")
            for step in loader:
                if isinstance(step, HeatcountError):
                    raise step
                fitting = range(stage.start, min(stage.stop, self.total))
                yield step._replace(progress=(step.number + 1 - fitting.start) / len(fitting)), fitting

    def _update(self, step: Step, stage: range) -> float:
        # Seeding each step spares saving generator states: dropout and views repeat exactly after a resume.
        seeds = np.random.SeedSequence([self.settings.seed, step.number]).generate_state(replicas.count())
        torch.manual_seed(int(seeds[replicas.rank()]))
        set_learning_rate(self.optimizer, learning_rate_at(step.number - stage.start, len(stage), self.settings))
        freeze_norms(self.method.student, step.progress > self.settings.freeze_norm_from)
        losses = self.losses_of(step)
        total = torch.stack(list(losses.values())).sum()
        if not total.isfinite():
            raise HeatcountError(
                f"The loss is not a number at step {step.number + 1}. Lower --learning-rate, or set precision to 32."
            )
        self.fabric.backward(total)
        if self.settings.clip_norm:
            self.fabric.clip_gradients(
                self.losses_of, self.optimizer, max_norm=self.settings.clip_norm, error_if_nonfinite=False
            )
        self.optimizer.step()
        self.optimizer.zero_grad()
        replicas.share_statistics(self.method.student)
        self.method.after_update(step.number - stage.start)
        self.log.add_step({name: loss.item() for name, loss in losses.items()} | self.method.observations)
        return total.item()

    def _validation_due(self, step: Step, stage: range) -> bool:
        done = step.number + 1
        settings = self.settings
        if done in (stage.stop, self.total):
            return True
        if settings.epochs and not settings.validate_every:
            epoch_ends = self.steps.schedule.draw(done).epoch != step.epoch
            return epoch_ends and step.epoch >= settings.validate_from * settings.epochs
        every = settings.validate_every or max(_LOG_EVERY, self.most_steps // _VALIDATIONS)
        return done % every == 0 and done >= settings.validate_from * self.total

    def _validate(self) -> None:
        result = validate(self.method.kept, self.selection.validation, self.settings.protocol)
        self.method.train()
        self.method.after_validation(result["score"])
        if self.log.add_validation(result):
            self._save_model()

    def _score_start(self) -> None:
        """With validation images the starting model is also a candidate, so the run cannot end on a worse one."""
        if self.selection.validation:
            self._validate()
            self.log.record.start = self.log.record.best
        else:
            self.log.record.start = self._score_on_training_images()

    def _score_on_training_images(self) -> dict[str, Any]:
        return validate(self.method.kept, scored_sets(self.selection), self.settings.protocol)

    def _review(self) -> list[InputWarning]:
        record = self.log.record
        warnings = idle_unlabeled_images(self.method, record) + damaged_images(self.steps.damaged)
        if record.start:
            end = record.best or self._score_on_training_images()
            warnings += no_improvement(record.start, end, self.selection)
        return warnings

    def _save_model(self) -> None:
        if replicas.is_first():
            model = self.method.kept
            metadata = trained_metadata(model.metadata, self.settings, self.selection, self.log.record, self.total)
            save_checkpoint(model, self.folder.model, metadata)

    def _save(self) -> None:
        """The state goes last: killed before it, the run repeats these steps and writes the same files again."""
        if not replicas.is_first():
            return
        if not self.selection.validation:
            self._save_model()
        self.folder.save_metrics(asdict(self.log.record))
        if self.log.board:
            self.log.board.flush()
        self.folder.save_state(current_state(self.method, self.optimizer, self.scaler, self.log))
