"""The one training loop. It knows neither the network nor the method."""

import logging
import os
import time
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import torch
from lightning_fabric import Fabric
from torch.utils.data import DataLoader
from torch.utils.tensorboard import SummaryWriter

import heatcount
from heatcount.console import progress_bar
from heatcount.errors import HeatcountError
from heatcount.intervals import IntervalRule
from heatcount.metadata import FrozenWeights
from heatcount.pairs import InputWarning
from heatcount.training import replicas
from heatcount.training.assembly import build_method, build_steps, feature_cache
from heatcount.training.batches import Step
from heatcount.training.checkpoint import check_backbone, save_checkpoint
from heatcount.training.feature_loading import FeatureSteps
from heatcount.training.methods.distill import Distill
from heatcount.training.models.frozen import FrozenBackbone
from heatcount.training.optimization import build_optimizer, freeze_norms, learning_rate_at
from heatcount.training.pretraining import StageContext, build_pretraining
from heatcount.training.resolve import check_settings, resolve_settings
from heatcount.training.review import idle_unlabeled_images, no_improvement, scored_sets
from heatcount.training.run_folder import RunFolder
from heatcount.training.run_log import RunLog
from heatcount.training.runtime import resolve_device
from heatcount.training.selection import Selection, select_data
from heatcount.training.settings import Settings, validate_settings
from heatcount.training.teaching import Teaching
from heatcount.training.validation import validate

_LOG_EVERY = 10
_VALIDATIONS = 10
_GPU_WORKERS = 8

logging.getLogger("lightning_fabric").setLevel(logging.WARNING)


def train(settings: Settings, out: Path, resume: bool = False) -> dict[str, Any]:
    """Train into the folder `out` and return a summary. With `resume`, continue whatever run is there."""
    check_settings(settings)
    return train_on(select_data(settings), settings, out, resume)


def train_on(
    selection: Selection, settings: Settings, out: Path, resume: bool = False, reviewed: bool = True
) -> dict[str, Any]:
    """As `train`, on images that are chosen already. A caller that judges the result itself turns `reviewed` off."""
    folder = RunFolder(out)
    resuming = resume and folder.state.exists()
    resumed = validate_settings(folder.saved_settings()) if resuming else None
    settings = resolve_settings(settings, bool(selection.unlabeled), resumed)
    folder.check_usable(settings, selection.record, resume)
    with replicas.launched(resolve_device(settings.device), settings.precision) as fabric, ExitStack() as held:
        trainer = Trainer(settings, selection, folder, fabric, resuming, reviewed)
        if replicas.is_first():
            held.enter_context(folder.claimed())
            folder.describe(settings, selection.record)
        trainer.run()
    return {
        "model": str(folder.model),
        "method": settings.method,
        "steps": trainer.log.record.step,
        "seconds": trainer.log.record.seconds,
        "labeled": sum(len(dataset["labeled"]) for dataset in selection.record),
        "unlabeled": sum(len(dataset["unlabeled"]) for dataset in selection.record),
        "best": trainer.log.record.best,
        "start": trainer.log.record.start,
        "warnings": [asdict(warning) for warning in trainer.warnings],
    }


class Trainer:
    def __init__(
        self,
        settings: Settings,
        selection: Selection,
        folder: RunFolder,
        fabric: Fabric,
        resuming: bool,
        reviewed: bool = True,
    ) -> None:
        self.settings, self.selection, self.folder, self.fabric = settings, selection, folder, fabric
        self.workers = settings.workers or 0
        if settings.workers is None and fabric.device.type == "cuda":
            self.workers = min(_GPU_WORKERS, os.cpu_count() or 1)
        torch.manual_seed(settings.seed)
        self.method = build_method(settings, selection, resuming)
        self.steps = build_steps(settings, selection, self.method, self.workers)
        self.total = settings.steps or self.steps.schedule.steps_in(settings.epochs or 0)
        self.stages = self.method.stages(self.total)
        self.losses_of, self.optimizer = fabric.setup(self.method, build_optimizer(self.method, settings))
        self.scaler = getattr(fabric.strategy.precision, "scaler", None)
        self.log = RunLog()
        self.reviewed = reviewed
        self.warnings: list[InputWarning] = []
        """Doubts about the result, once the run has ended."""

    def run(self) -> None:
        self._restore()
        record = self.log.record
        for note in self.selection.notes:
            self.log.say(note)
        if record.step == 0 and not self.settings.init:
            self._pretrain()
        started = time.monotonic() - record.seconds
        if record.step < self.total:
            self._prepare_steps()
        if self.reviewed and record.step == 0 and self.settings.init:
            self._score_start()
        self.method.train()
        with ExitStack() as shown:
            advance = None
            if replicas.is_first():
                self.log.board = shown.enter_context(SummaryWriter(self.folder.tensorboard, purge_step=record.step + 1))
                advance = shown.enter_context(
                    progress_bar(f"Training ({self.settings.method})", self.total, record.step)
                )
            for step, stage in self._remaining_steps():
                loss = self._update(self.fabric.to_device(step), stage)
                record.step = done = step.number + 1
                if done % max(_LOG_EVERY, self.total // 2000) == 0 or done == self.total:
                    self.log.average_recent_steps(self.optimizer.param_groups[0]["lr"])
                validating = bool(self.selection.validation) and (done == stage.stop or self._validation_due(step))
                if validating:
                    self._validate()
                if replicas.is_first() and (validating or done % self.settings.save_every == 0 or done == self.total):
                    record.seconds = time.monotonic() - started
                    self._save()
                if advance:
                    advance(f"loss {loss:.3g}")
        self.warnings = self._review()
        for warning in self.warnings:
            self.log.say(f"Warning: {warning.message}")
        if replicas.is_first() and not self.settings.cache_dir:
            feature_cache(self.settings, self.folder).clear()

    def _prepare_steps(self) -> None:
        """Work that is done once, so that no step has to."""
        if isinstance(self.method, Distill):
            teaching = Teaching(self.settings, self.selection, self.folder, self.method.options, self.total)
            self.steps.teacher_maps = teaching.maps(self.steps, train_on, resuming=self.log.record.step > 0)
        if isinstance(self.steps, FeatureSteps):
            cache = feature_cache(self.settings, self.folder)
            for backbone in self.method.modules():
                if isinstance(backbone, FrozenBackbone):
                    backbone.cache = cache
            self.steps.cache_features(self.method.student, self.settings.views)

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
        warnings = idle_unlabeled_images(self.method, record)
        if record.start:
            end = record.best or self._score_on_training_images()
            warnings += no_improvement(record.start, end, self.selection)
        return warnings

    def _remaining_steps(self) -> Iterator[tuple[Step, range]]:
        for stage in self.stages:
            if self.log.record.step == stage.start > 0:
                self.method.next_stage(self.steps.cache.load(sample)[0] for sample in self.selection.labeled)
                self.optimizer.state.clear()
            self.steps.hard_regions = self.method.hard_regions
            for step in DataLoader(
                self.steps,
                batch_size=None,
                sampler=range(self.log.record.step, stage.stop),
                num_workers=self.workers,
                pin_memory=self.fabric.device.type == "cuda",
            ):
                if isinstance(step, HeatcountError):
                    raise step
                yield step._replace(progress=(step.number + 1 - stage.start) / len(stage)), stage

    def _pretrain(self) -> None:
        settings = self.settings
        if stage := build_pretraining(settings.arch or "", settings.pretrain_options):
            everything = (sample.without_label() for sample in self.selection.labeled + self.selection.unlabeled)
            context = StageContext(
                samples=sorted(set(everything), key=lambda sample: (sample.id, sample.frame_path)),
                state_path=self.folder.pretraining_state,
                device=self.fabric.device,
                seed=settings.seed,
                crop=settings.crop,
                counting_steps=self.total,
                cache_mb=settings.cache_mb,
                save_every=settings.save_every,
            )
            if replicas.is_first():
                stage.run(self.method.student, context)
            replicas.copy_from_first(self.method.student)
            self.method.teacher.load_state_dict(self.method.student.state_dict())

    def _update(self, step: Step, stage: range) -> float:
        # Seeding each step spares saving generator states: dropout and views repeat exactly after a resume.
        seeds = np.random.SeedSequence([self.settings.seed, step.number]).generate_state(replicas.count())
        torch.manual_seed(int(seeds[replicas.rank()]))
        for group in self.optimizer.param_groups:
            group["lr"] = learning_rate_at(step.number - stage.start, len(stage), self.settings)
        assert self.settings.freeze_norm_from is not None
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

    def _validation_due(self, step: Step) -> bool:
        done, settings = step.number + 1, self.settings
        if settings.epochs and not settings.validate_every:
            epoch_ends = self.steps.schedule.draw(done).epoch != step.epoch
            return epoch_ends and step.epoch >= settings.validate_from * settings.epochs
        every = settings.validate_every or max(_LOG_EVERY, self.total // _VALIDATIONS)
        return done % every == 0 and done >= settings.validate_from * self.total

    def _validate(self) -> None:
        result = validate(self.method.kept, self.selection.validation, self.settings.protocol)
        self.method.train()
        self.method.after_validation(result["score"])
        if self.log.add_validation(result):
            self._save_model()

    def _save_model(self) -> None:
        """Names and counts go into the file; paths, which belong to one machine, do not."""
        if not replicas.is_first():
            return
        settings = self.settings.model_dump(
            mode="json",
            include={"method", "method_options", "loss", "loss_options", "augment", "labeled", "batch_size", "crop"}
            | {"seed", "optimizer", "learning_rate", "precision", "pretrained"},
        )
        datasets = [
            dataset | {role: len(dataset[role]) for role in ("labeled", "unlabeled")}
            for dataset in self.selection.record
        ]
        best = self.log.record.best or {}
        training = settings | {
            "heatcount": heatcount.__version__,
            "init": self.settings.init and Path(self.settings.init).name,
            "teacher": [Path(teacher).name for teacher in self.settings.teacher],
            "init_training": self.method.kept.metadata.training or None,
            "datasets": datasets,
            "steps": self.total,
            "processes": replicas.count(),
            "step": self.log.record.step,
            "validation": best.get("sets"),
        }
        interval = IntervalRule(**best["interval"]) if best.get("interval") else None
        metadata = self.method.kept.metadata.model_copy(update={"training": training, "interval": interval})
        save_checkpoint(self.method.kept, self.folder.model, metadata)

    def _save(self) -> None:
        """The state goes last: killed before it, the run repeats these steps and writes the same files again."""
        if not self.selection.validation:
            self._save_model()
        self.folder.save_metrics(asdict(self.log.record))
        if self.log.board:
            self.log.board.flush()
        backbone = self.method.student.metadata.backbone
        self.folder.save_state(
            {
                "method": self.method.state_dict(),
                "optimizer": self.optimizer.state_dict(),
                "scaler": self.scaler and self.scaler.state_dict(),
                "processes": replicas.count(),
                "backbone": backbone and backbone.model_dump(),
            }
            | self.log.state()
        )

    def _restore(self) -> None:
        state = self.folder.load_state()
        if len(set(replicas.gather(state and state["record"]["step"]))) > 1:
            raise HeatcountError(f"The machines see different runs in {self.folder.path}. Put it on a shared disk.")
        if state is None:
            return
        if (processes := state.get("processes", 1)) != replicas.count():
            raise HeatcountError(
                f"{self.folder.path} was started with {processes} processes, not {replicas.count()}, which sets its "
                f"batches. Resume with as many, or start a new run with --init {self.folder.model}."
            )
        if state.get("backbone"):
            check_backbone(FrozenWeights(**state["backbone"]), self.method.student.metadata.backbone, self.folder.path)
        self.method.load_state_dict(state["method"])
        self.optimizer.load_state_dict(state["optimizer"])
        if self.scaler and state["scaler"]:
            self.scaler.load_state_dict(state["scaler"])
        self.log.restore(state)
        self.log.say(f"Resuming after step {self.log.record.step} of {self.total}.")
