"""What every network must do."""

import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch

from heatcount.errors import HeatcountError
from heatcount.export.onnx_export import export_onnx
from heatcount.testing.inputs import random_images, require, target
from heatcount.training.checkpoint import load_checkpoint, save_checkpoint
from heatcount.training.data.batches import LabeledBatch, Step
from heatcount.training.losses import build_loss
from heatcount.training.methods.registry import method_class
from heatcount.training.models.blocks import ceil_div
from heatcount.training.models.model import CountingModel, build_model

ODD_SIZES = ((67, 35), (33, 81), (5, 3))
"""Heights and widths."""

_LEAST_LEARNING_SHARE = 0.8


def check_network(name: str, options: Mapping[str, Any] | None = None, *, export: bool = True) -> None:
    """Sizes, batches, gradients, checkpoints and, unless `export` is off, ONNX. The weights are random."""
    torch.manual_seed(0)
    model = build_model(name, options).eval()
    _switch_on_branches(model)
    for height, width in ODD_SIZES:
        check_size(model, height, width)
    check_gradients(model, people=True)
    check_gradients(model, people=False)
    with tempfile.TemporaryDirectory() as folder:
        checkpoint = Path(folder, "model.safetensors")
        save_checkpoint(model, checkpoint)
        check_rebuilds(model, checkpoint)
        if export:
            try:
                export_onnx(checkpoint, Path(folder, "model.onnx"))
            except HeatcountError as error:
                raise AssertionError(f"{name} does not export: {error}") from error


def _switch_on_branches(model: CountingModel) -> None:
    """A new ResNet's residual branches end in a scale of zero, which hides them from the checks."""
    for layer in model.modules():
        if isinstance(layer, torch.nn.BatchNorm2d) and layer.affine and not layer.weight.any():
            torch.nn.init.ones_(layer.weight)


@torch.no_grad()
def check_size(model: CountingModel, height: int, width: int) -> None:
    """It takes this size, and counts each sample of a batch by itself. `model` is in evaluation mode."""
    rgb, thermal = random_images(height, width)
    density = model(rgb, thermal)
    shape = (2, 1, ceil_div(height, model.stride), ceil_div(width, model.stride))
    require(density.shape == shape, f"Two {width}×{height} images give {tuple(density.shape)}, not {shape}.")
    if model.network.frozen_backbone is None:
        # The model cuts the map to size, which would hide one that is too fine.
        padded = model.prepare(rgb, thermal)
        cells = tuple(model.network(*padded).shape[2:])
        wanted = tuple(ceil_div(side, model.stride) for side in padded[0].shape[2:])
        require(cells == wanted, f"The map has {cells} cells, and its `stride` of {model.stride} means {wanted}.")
    require(density.isfinite().all(), f"The map of a {width}×{height} image is not finite.")
    alone = model(rgb[1:], thermal[1:])
    same = torch.allclose(density[1:], alone, atol=1e-3 * density.abs().max().item())
    require(same, "An image's map depends on the others in its batch, or is random.")


def check_gradients(model: CountingModel, people: bool) -> None:
    """Under the network's own loss and method, every parameter gets a finite gradient. `model` is left as it was."""
    defaults = model.network.training_defaults
    kind = method_class(defaults.get("method", "mean-teacher"))
    method = kind(model, build_loss(defaults["loss"], {}), kind.Options())
    buffers = {name: buffer.clone() for name, buffer in model.named_buffers()}
    first_target = target((10, 12), (40, 30)) if people else target()
    targets = [first_target, target()]
    step = Step(0, 0, LabeledBatch(random_images(48, 48), targets), random_images(48, 48))
    try:
        torch.stack(list(method.train()(step).values())).sum().backward()
        gradients = {name: value.grad for name, value in model.named_parameters() if value.requires_grad}
        faulty = [name for name, gradient in gradients.items() if gradient is None or not gradient.isfinite().all()]
        require(not faulty, f"These parameters get no gradient, or one that is not finite: {', '.join(faulty)}.")
        idle = [name for name, gradient in gradients.items() if gradient is not None and not gradient.any()]
        learning = len(gradients) - len(idle)
        require(learning > _LEAST_LEARNING_SHARE * len(gradients), f"These gradients are zero: {', '.join(idle)}.")
    finally:
        model.eval().zero_grad()
        model.load_state_dict(buffers, strict=False)


@torch.no_grad()
def check_rebuilds(model: CountingModel, checkpoint: Path) -> None:
    """The `checkpoint` of `model` gives the same map, from its path alone."""
    rebuilt = load_checkpoint(checkpoint)
    require(rebuilt.metadata == model.metadata, "The checkpoint's metadata differs from the model's.")
    images = random_images(48, 64)
    same = torch.equal(rebuilt(*images), model(*images))
    require(same, "The saved model gives another map. Keep every tensor in a parameter or a buffer.")
