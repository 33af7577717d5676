"""BM's pretraining (Meng et al., ECCV 2024): its generator learns to imitate fused images. No label is read."""

import hashlib
import pickle
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from pydantic import Field, NonNegativeInt, PositiveInt, field_validator, model_validator
from torch import Tensor, nn, optim

from heatcount.console import notify, progress_bar
from heatcount.errors import HeatcountError
from heatcount.files import atomic_path, check_format_version
from heatcount.imaging.pixels import Image
from heatcount.training.augment.pixels import cut_window, mirror
from heatcount.training.data.loading import SampleCache
from heatcount.training.data.schedules import TwoStreams
from heatcount.training.models.model import CountingModel
from heatcount.training.pretraining import Pretraining, StageContext
from heatcount.training.pretraining.bm_targets import FusionExamples

PROGRESS_FORMAT_VERSION = 1
# Counting draws its crops from the streams 0 and 1.
_RANDOM_STREAM = 2


class GeneratorDistillation(Pretraining):
    """The paper calls this stage distillation. It has nothing to do with the method `distill`."""

    fused: Path | None = None
    """A folder of fused images, named by sample id. The paper's come from DDFM. Without it, a simple fusion is used."""
    steps: NonNegativeInt | None = None
    epochs: NonNegativeInt | None = None
    """With neither, the stage has as many steps as counting has; 0 skips it. The paper has 1,000 epochs."""
    learning_rate: float = Field(1e-5, gt=0, allow_inf_nan=False)
    weight_decay: float = Field(1e-4, ge=0, allow_inf_nan=False)
    batch_size: PositiveInt = 1

    @field_validator("fused")
    @classmethod
    def _absolute(cls, folder: Path | None) -> Path | None:
        """The run's saved settings must mean the same from any working directory."""
        return folder and folder.expanduser().resolve()

    @model_validator(mode="after")
    def _one_length(self) -> Self:
        if self.steps is not None and self.epochs is not None:
            raise ValueError("both steps and epochs set the length of the distillation. Give one of them")
        return self

    def run(self, model: CountingModel, context: StageContext) -> None:
        schedule = TwoStreams(len(context.samples), 0, self.batch_size, context.seed)
        total = self._length(schedule, context)
        if total == 0:
            notify("Skipping the distillation: BM's generator starts at random, which departs from the paper.")
            return
        max_side = model.metadata.preprocessing.max_side
        examples = FusionExamples(context.samples, self.fused, SampleCache(max_side, context.cache_mb * 2**20))
        if self.fused is None:
            notify(
                "Distilling BM's generator from the mean of the two greyscale images, which departs from the paper. "
                "For its DDFM targets, name their folder as `fused` in pretrain_options."
            )
        generator = model.network.get_submodule("generator").train()
        optimizer = optim.Adam(generator.parameters(), self.learning_rate, weight_decay=self.weight_decay, foreach=True)
        identity = self._identity(examples, context, total, max_side)
        progress = _Progress(context.state_path, identity, generator, optimizer)
        if first := progress.restore():
            notify(f"Resuming the distillation after step {first} of {total}.")
        with progress_bar("Distilling", total, first) as advance:
            for step in range(first, total):
                # Crops and dropout depend on the seed and the step alone, so no generator's state needs saving.
                rng = np.random.default_rng([context.seed, _RANDOM_STREAM, step])
                torch.manual_seed(int(rng.integers(2**63)))
                crops = [_random_crop(examples[index], context.crop, rng) for index in schedule.draw(step).labeled]
                rgb_crops, thermal_crops, target_crops = zip(*crops, strict=True)
                rgb = _unit_range(rgb_crops, context.device)
                thermal = _unit_range(thermal_crops, context.device)
                target = _unit_range(target_crops, context.device)
                error = nn.functional.mse_loss(generator(rgb, thermal), target)
                if not error.isfinite():
                    raise HeatcountError(
                        f"The distillation's error is not a number at step {step + 1}. "
                        "Lower learning_rate in pretrain_options."
                    )
                error.backward()
                optimizer.step()
                optimizer.zero_grad()
                if (step + 1) % context.save_every == 0 or step + 1 == total:
                    progress.save(step + 1)
                advance(f"error {error.item():.3g}")

    def _length(self, schedule: TwoStreams, context: StageContext) -> int:
        if self.epochs is not None:
            return schedule.steps_in(self.epochs)
        if self.steps is not None:
            return self.steps
        return context.counting_steps

    def _identity(self, examples: FusionExamples, context: StageContext, total: int, max_side: int) -> str:
        """A digest of what decides the result. Images go by name and length, so that a data set may move."""
        files = [(path.name, path.stat().st_size) for path in examples.files()]
        facts = (self.model_dump_json(), context.seed, context.crop, total, max_side, files)
        return hashlib.sha256(repr(facts).encode()).hexdigest()


class _Progress:
    """The saved state of one distillation, which `identity` tells from any other."""

    def __init__(self, path: Path, identity: str, generator: nn.Module, optimizer: optim.Optimizer) -> None:
        self.path = path
        self.identity = identity
        self.generator = generator
        self.optimizer = optimizer

    def save(self, steps_done: int) -> None:
        state = {
            "format_version": PROGRESS_FORMAT_VERSION,
            "identity": self.identity,
            "step": steps_done,
            "generator": self.generator.state_dict(),
            "optimizer": self.optimizer.state_dict(),
        }
        with atomic_path(self.path) as partial:
            torch.save(state, partial)

    def restore(self) -> int:
        """Return the number of steps done."""
        if not self.path.exists():
            return 0
        state = self._read()
        if state["identity"] != self.identity:
            notify(f"{self.path} is of other options, seed or images. Distilling from the first step.")
            return 0
        self.generator.load_state_dict(state["generator"])
        self.optimizer.load_state_dict(state["optimizer"])
        return state["step"]

    def _read(self) -> dict[str, Any]:
        try:
            state = torch.load(self.path, map_location="cpu", weights_only=True)
            version = state["format_version"]
        except (RuntimeError, EOFError, OSError, LookupError, pickle.UnpicklingError) as error:
            raise HeatcountError(f"{self.path} is damaged. Remove it to distil again from the first step.") from error
        check_format_version(version, PROGRESS_FORMAT_VERSION, self.path)
        return state


def _random_crop(images: Sequence[Image], side: int, rng: np.random.Generator) -> list[Image]:
    """The same window of each image, mirrored half of the time."""
    height, width = images[0].shape[:2]
    top = int(rng.integers(max(height - side, 0) + 1))
    left = int(rng.integers(max(width - side, 0) + 1))
    windows = [cut_window(image, left, top, side, side) for image in images]
    if rng.random() < 0.5:
        return [mirror(window) for window in windows]
    return windows


def _unit_range(images: Sequence[Image], device: torch.device) -> Tensor:
    """The released code distils on 0…1, although counting then gives the generator standardised images."""
    return torch.from_numpy(np.stack(images)).to(device).permute(0, 3, 1, 2) / 255
