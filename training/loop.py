"""The one training loop. It knows neither the network nor the method."""

import logging
import os
import time
from collections import defaultdict
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import torch
from lightning_fabric import Fabric
from torch.utils.data import DataLoader
from torch.utils.tensorboard import SummaryWriter

import heatcount
from heatcount.console import notify, progress_bar
from heatcount.counter import Counter
from heatcount.errors import HeatcountError
from heatcount.evaluation import evaluate
from heatcount.training.assembly import build_method, build_steps
from heatcount.training.batches import Step
from heatcount.training.checkpoint import save_checkpoint
from heatcount.training.optimization import build_optimizer, learning_rate_at
from heatcount.training.pretraining import StageContext, build_pretraining
from heatcount.training.resolve import resolve_settings
from heatcount.training.run_folder import RunFolder
from heatcount.training.runtime import TorchRuntime, resolve_device
from heatcount.training.selection import Selection, select_data
from heatcount.training.settings import Settings

_LOG_EVERY = 10
_VALIDATIONS = 10
_GPU_WORKERS = 8

logging.getLogger("lightning_fabric").setLevel(logging.WARNING)


@dataclass
class Record:
    """The run so far, as `metrics.json` shows it."""

    step: int = 0
    seconds: float = 0.0
    best: dict[str, Any] | None = None
    validation: list[dict[str, Any]] = field(default_factory=list)
    losses: list[dict[str, float]] = field(default_factory=list)


def train(settings: Settings, out: Path, resume: bool = False) -> dict[str, Any]:
    """Train into the folder `out` and return a summary. With `resume`, continue whatever run is there."""
    settings = resolve_settings(settings)
    selection, folder = select_data(settings), RunFolder(out)
    folder.check_usable(settings, selection.record, resume)
    trainer = Trainer(settings, selection, folder, resuming=resume and folder.state.exists())
    with folder.claimed():
        folder.describe(settings, selection.record)
        trainer.run()
    return {
        "model": str(folder.model),
        "steps": trainer.record.step,
        "seconds": trainer.record.seconds,
        "labeled": sum(len(dataset["labeled"]) for dataset in selection.record),
        "unlabeled": sum(len(dataset["unlabeled"]) for dataset in selection.record),
        "best": trainer.record.best,
    }


class Trainer:
    def __init__(self, settings: Settings, selection: Selection, folder: RunFolder, resuming: bool) -> None:
        self.settings, self.selection, self.folder = settings, selection, folder
        device = resolve_device(settings.device)
        self.fabric = Fabric(accelerator=device, devices=1, precision=settings.precision)
        self.workers = settings.workers or 0
        if settings.workers is None and device == "cuda":
            self.workers = min(_GPU_WORKERS, os.cpu_count() or 1)
        torch.manual_seed(settings.seed)
        self.method = build_method(settings, selection, resuming)
        self.steps = build_steps(settings, selection, self.method, self.workers)
        self.total = settings.steps or self.steps.schedule.steps_in(settings.epochs or 0)
        self.losses_of, self.optimizer = self.fabric.setup(self.method, build_optimizer(self.method, settings))
        self.scaler = getattr(self.fabric.strategy.precision, "scaler", None)
        self.record = Record()
        self.recent_losses: dict[str, list[float]] = defaultdict(list)

    def run(self) -> None:
        self._restore()
        for note in self.selection.notes:
            notify(note)
        if self.record.step == 0 and not self.settings.init:
            self._pretrain()
        remaining = range(self.record.step, self.total)
        loader = DataLoader(
            self.steps,
            batch_size=None,
            sampler=remaining,
            num_workers=self.workers,
            pin_memory=self.fabric.device.type == "cuda",
        )
        started = time.monotonic() - self.record.seconds
        self.method.train()
        with (
            SummaryWriter(self.folder.tensorboard, purge_step=self.record.step + 1) as log,
            progress_bar("Training", self.total, self.record.step) as advance,
        ):
            for step in loader:
                if isinstance(step, HeatcountError):
                    raise step
                loss = self._update(self.fabric.to_device(step))
                self.record.step = done = step.number + 1
                if done % max(_LOG_EVERY, self.total // 2000) == 0 or done == self.total:
                    self._log_losses(log)
                validated = self._validation_due(step)
                if validated:
                    self._validate(log)
                if validated or done % self.settings.save_every == 0 or done == self.total:
                    self.record.seconds = time.monotonic() - started
                    self._save(log)
                advance(f"loss {loss:.3g}")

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
            stage.run(self.method.student, context)
            self.method.teacher.load_state_dict(self.method.student.state_dict())

    def _update(self, step: Step) -> float:
        # Seeding each step spares saving generator states: dropout and views repeat exactly after a resume.
        torch.manual_seed(int(np.random.SeedSequence([self.settings.seed, step.number]).generate_state(1)[0]))
        for group in self.optimizer.param_groups:
            group["lr"] = learning_rate_at(step.number, self.total, self.settings)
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
        self.method.after_update(step.number)
        for name, loss in losses.items():
            self.recent_losses[name].append(loss.item())
        return total.item()

    def _log_losses(self, log: SummaryWriter) -> None:
        means = {name: float(np.mean(values)) for name, values in self.recent_losses.items()}
        self.recent_losses.clear()
        self.record.losses.append({"step": self.record.step} | means)
        for name, mean in means.items():
            log.add_scalar(f"loss/{name}", mean, self.record.step)
        log.add_scalar("learning_rate", self.optimizer.param_groups[0]["lr"], self.record.step)

    def _validation_due(self, step: Step) -> bool:
        done, settings = step.number + 1, self.settings
        if not self.selection.validation or done == self.total:
            return bool(self.selection.validation)
        if settings.epochs and not settings.validate_every:
            epoch_ends = self.steps.schedule.draw(done).epoch != step.epoch
            return epoch_ends and step.epoch >= settings.validate_from * settings.epochs
        every = settings.validate_every or max(_LOG_EVERY, self.total // _VALIDATIONS)
        return done % every == 0 and done >= settings.validate_from * self.total

    def _validate(self, log: SummaryWriter) -> None:
        counter = Counter(TorchRuntime(self.method.kept.eval()))
        results = {
            name: evaluate(counter, samples, protocol=self.settings.protocol)
            for name, samples in self.selection.validation.items()
        }
        self.method.train()
        # Relative to each set's crowd, so that a dense set does not outvote a sparse one.
        score = float(np.mean([result.game[0] / max(result.mean_count, 1) for result in results.values()]))
        entry = {"step": self.record.step, "score": score, "sets": {n: r.as_json() for n, r in results.items()}}
        self.record.validation.append(entry)
        for name, result in results.items():
            log.add_scalar(f"{name}/game0", result.game[0], self.record.step)
            log.add_scalar(f"{name}/rmse", result.rmse, self.record.step)
        errors = ", ".join(f"{name} {result.game[0]:.2f}" for name, result in results.items())
        notify(f"Step {self.record.step}: validation GAME(0) {errors}")
        if self.record.best is None or score < self.record.best["score"]:
            self.record.best = entry
            self._save_model()

    def _save_model(self) -> None:
        """Names and counts go into the file; paths, which belong to one machine, do not."""
        settings = self.settings.model_dump(
            mode="json",
            include={"method", "method_options", "loss", "loss_options", "augment", "labeled", "batch_size", "crop"}
            | {"seed", "optimizer", "learning_rate", "precision", "pretrained"},
        )
        datasets = [
            dataset | {role: len(dataset[role]) for role in ("labeled", "unlabeled")}
            for dataset in self.selection.record
        ]
        training = settings | {
            "heatcount": heatcount.__version__,
            "init": self.settings.init and Path(self.settings.init).name,
            "init_training": self.method.kept.metadata.training or None,
            "datasets": datasets,
            "steps": self.total,
            "step": self.record.step,
            "validation": self.record.best and self.record.best["sets"],
        }
        model = self.method.kept
        save_checkpoint(model, self.folder.model, model.metadata.model_copy(update={"training": training}))

    def _save(self, log: SummaryWriter) -> None:
        """The state goes last: killed before it, the run repeats these steps and writes the same files again."""
        if not self.selection.validation:
            self._save_model()
        self.folder.save_metrics(asdict(self.record))
        log.flush()
        self.folder.save_state(
            {
                "method": self.method.state_dict(),
                "optimizer": self.optimizer.state_dict(),
                "scaler": self.scaler and self.scaler.state_dict(),
                "record": asdict(self.record),
                "recent_losses": dict(self.recent_losses),
            }
        )

    def _restore(self) -> None:
        if (state := self.folder.load_state()) is None:
            return
        self.method.load_state_dict(state["method"])
        self.optimizer.load_state_dict(state["optimizer"])
        if self.scaler and state["scaler"]:
            self.scaler.load_state_dict(state["scaler"])
        self.record = Record(**state["record"])
        self.recent_losses.update(state["recent_losses"])
        notify(f"Resuming after step {self.record.step} of {self.total}.")
