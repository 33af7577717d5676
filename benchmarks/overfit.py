"""Shows that each architecture, from random weights and under its own loss, can learn a few synthetic crops by heart.

python benchmarks/overfit.py [ARCHITECTURE...]
"""

from typing import Annotated, Any

import numpy as np
import torch
import typer
from torch import Tensor, nn

from heatcount.data.synthetic import synthetic_scene
from heatcount.training.data.batches import Crop, LabeledBatch, Step, stack_labeled
from heatcount.training.losses import build_loss
from heatcount.training.methods.supervised import Supervised
from heatcount.training.models.model import CountingModel, build_model
from heatcount.training.models.registry import ARCHITECTURES

PEOPLE = (1, 3, 6)
SIDE = 48
# A tenth of the error of the best constant guess.
GOAL = 0.1 * float(np.abs(np.array(PEOPLE) - np.median(PEOPLE)).mean())
RATE, LITE_RATE = 1e-4, 2e-3
# The one-channel batch norm that ends some networks sets the density's scale, which has to move by about 1.
# Its shift keeps the usual rate: moved as fast, it takes whole crops below the ReLU for good.
OUTPUT_NORM_RATE = 2e-2
WARMUP_STEPS = 10
# With its released ending, MC3Net's error stalls at 1.0 here. With softplus, the last convolution sets the scale.
OPTIONS = {"mc3net": {"output": "softplus"}}


def make_crops() -> LabeledBatch:
    rng = np.random.default_rng(0)
    scenes = [synthetic_scene(rng, SIDE, SIDE, people=people, night=False) for people in PEOPLE]
    return stack_labeled([Crop(s.rgb, s.thermal, s.points, np.ones(len(s.points)), 480) for s in scenes])


def make_optimizer(model: CountingModel) -> torch.optim.Optimizer:
    norms = [module for module in model.modules() if isinstance(module, nn.BatchNorm2d) and module.num_features == 1]
    scales: list[Tensor] = [norm.weight for norm in norms[-1:]]
    if model.metadata.options.get("output") == "softplus":
        scales = [[module for module in model.modules() if isinstance(module, nn.Conv2d)][-1].weight]
    others = [parameter for parameter in model.parameters() if not any(parameter is scale for scale in scales)]
    rate = LITE_RATE if model.metadata.architecture == "lite" else RATE
    groups: list[dict[str, Any]] = [{"params": others}, {"params": scales, "lr": OUTPUT_NORM_RATE}]
    return torch.optim.Adam(groups, rate, fused=True)


def count_error(density: Tensor) -> float:
    return (density.sum((1, 2, 3)) - torch.tensor(PEOPLE)).abs().mean().item()


def overfit(architecture: str, most_steps: int) -> tuple[list[float], list[float]]:
    """The count error and the loss at each step, in training mode, until the error is under the goal."""
    torch.manual_seed(0)
    model, crops = build_model(architecture, OPTIONS.get(architecture)), make_crops()
    method = Supervised(model, build_loss(model.network.training_defaults["loss"], {}), Supervised.Options())
    optimizer = make_optimizer(model)
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimizer, lambda step: min(1, (step + 1) / WARMUP_STEPS) * (1 - step / most_steps) ** 2
    )
    errors, losses = list[float](), list[float]()
    while len(errors) < most_steps and (not errors or errors[-1] > GOAL):
        with torch.no_grad():
            errors.append(count_error(model(*crops.images)))
        loss = torch.stack(list(method(Step(len(losses), 0, crops, None)).values())).sum()
        losses.append(loss.item())
        loss.backward()
        nn.utils.clip_grad_norm_(model.parameters(), 10)
        optimizer.step()
        optimizer.zero_grad()
        schedule.step()
    return errors, losses


def main(architectures: Annotated[list[str] | None, typer.Argument()] = None, steps: int = 300) -> None:
    print(f"Crops of {SIDE}×{SIDE} with {PEOPLE} people. Goal: a mean count error under {GOAL:.2f}.")
    missed = False
    for name in architectures or ARCHITECTURES:
        errors, losses = overfit(name, steps)
        learnt = errors[-1] <= GOAL
        missed |= not learnt
        print(
            f"{name:8} error {errors[0]:6.2f} to {errors[-1]:.2f}, loss {losses[0]:6.2f} to {losses[-1]:.2f}, "
            f"{len(errors)} steps{'' if learnt else ', MISSED'}",
            flush=True,
        )
    raise typer.Exit(missed)


if __name__ == "__main__":
    typer.run(main)
