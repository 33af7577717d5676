"""Making a trained `lite` slim, or a slim one trim, with little change to its features. It reads no labels."""

import copy
from collections.abc import Sequence
from typing import cast

import numpy as np
import torch
from timm.models.resnet import BasicBlock
from torch import Tensor, nn

from heatcount.console import tracked
from heatcount.data import Sample
from heatcount.errors import HeatcountError
from heatcount.training.augment.robust import RobustAugmentation
from heatcount.training.data.batches import stack_images
from heatcount.training.data.loading import SampleCache
from heatcount.training.engine.muon import Muon
from heatcount.training.models.lite import Lite
from heatcount.training.models.lite_encoders import EarlyFusion
from heatcount.training.models.model import CountingModel
from heatcount.training.models.slim import keep_channels, residual_blocks, slim_down, strongest_half, trim_down

_CROP = 128
_BATCH = 8
_STEM_LEARNING_RATE = 2e-2
_TRIM_LEARNING_RATE = 3e-3
_RIDGE = 1e-3

Batches = Sequence[tuple[Tensor, Tensor]]


def slimmed(model: CountingModel, sets: Sequence[Sequence[Sample]], steps: int) -> CountingModel:
    """The next smaller form. Its first layers learn to imitate the old ones for `steps` steps."""
    metadata = model.metadata
    if not isinstance(model.network, Lite) or metadata.options.get("trim"):
        raise HeatcountError("Only a `lite` that is not yet slim and trim can be slimmed. Train one with --arch lite.")
    torch.manual_seed(0)
    model = model.eval().to(memory_format=torch.channels_last)
    result = copy.deepcopy(model)
    old = cast(EarlyFusion, model.network.encoder)
    new = cast(EarlyFusion, result.network.encoder)
    if metadata.options.get("slim"):
        form = "trim"
        trim_down(new)
        result.network.size_multiple = result.network.min_side = new.size_multiple
        _imitate_fine_features(old, new, _crops(model, sets, max(1, steps // 5)), steps)
    else:
        form = "slim"
        slim_down(new)
        batches = _crops(model, sets, max(1, steps // 20))
        _imitate_stems(old, new, batches, steps)
        _refit_blocks(old, new, batches)
    result.metadata = metadata.model_copy(
        update={
            "options": metadata.options | {form: True},
            "training": {"method": "slim", "steps": steps, "init_training": metadata.training or None},
            "interval": None,
        }
    )
    return result.eval()


def _crops(model: CountingModel, sets: Sequence[Sequence[Sample]], count: int) -> Batches:
    """The sets take turns, whatever their sizes."""
    rng = np.random.default_rng(0)
    augment = RobustAugmentation()
    metadata = model.metadata
    reader = SampleCache(metadata.preprocessing.max_side, capacity_bytes=0, full_contrast=metadata.needs_full_contrast)
    crops = []
    for number in range(count * _BATCH):
        samples = sets[number % len(sets)]
        sample = samples[int(rng.integers(len(samples)))]
        pair, points, _ = reader.load(sample.without_label())
        crops.append(augment(pair, points, _CROP, rng))
    return [model.prepare(*stack_images(crops[start : start + _BATCH])) for start in range(0, len(crops), _BATCH)]


def _imitate_fine_features(old: EarlyFusion, new: EarlyFusion, batches: Batches, steps: int) -> None:
    """Every layer down to stride 8 learns, with the norms' statistics as they are."""
    layers = nn.ModuleList([new.rgb_stem, new.thermal_stem, new.to_fine])
    optimizer = Muon(list(layers.parameters()), _TRIM_LEARNING_RATE, weight_decay=0)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, steps)
    with torch.no_grad():
        wanted = [old.to_fine(features) for features in _fused_features(old, batches)]
        for stem in (new.rgb_stem, new.thermal_stem):
            # A gate that is half open, on average, is gone.
            last_norm = [layer for layer in stem.modules() if isinstance(layer, nn.BatchNorm2d)][-1]
            last_norm.weight.mul_(0.5)
            last_norm.bias.mul_(0.5)
    for step in tracked(range(steps), "Fitting the first layers"):
        index = step % len(batches)
        (fused,) = _fused_features(new, [batches[index]])
        nn.functional.mse_loss(new.to_fine(fused), wanted[index]).backward()
        optimizer.step()
        optimizer.zero_grad()
        schedule.step()


def _imitate_stems(old: EarlyFusion, new: EarlyFusion, batches: Batches, steps: int) -> None:
    stems = nn.ModuleList([new.rgb_stem, new.thermal_stem]).train()
    optimizer = torch.optim.Adam(stems.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, _STEM_LEARNING_RATE, total_steps=steps)
    with torch.no_grad():
        wanted = [(old.rgb_stem(rgb), old.thermal_stem(thermal)) for rgb, thermal in batches]
    for step in tracked(range(steps), "Fitting the stems"):
        index = step % len(batches)
        for stem, images, features in zip(stems, batches[index], wanted[index], strict=True):
            nn.functional.mse_loss(stem(images), features).backward()
        optimizer.step()
        optimizer.zero_grad()
        schedule.step()
    stems.eval()


@torch.no_grad()
def _refit_blocks(old: EarlyFusion, new: EarlyFusion, batches: Batches) -> None:
    """In order, so that each block also makes up for the errors of those before it."""
    old_features = _fused_features(old, batches)
    new_features = _fused_features(new, batches)
    for whole, slim in zip(residual_blocks(old), residual_blocks(new), strict=True):
        slim.conv1 = copy.deepcopy(whole.conv1)
        slim.bn1 = copy.deepcopy(whole.bn1)
        slim.conv2 = copy.deepcopy(whole.conv2)
        gains = _gains(cast(nn.BatchNorm2d, whole.bn2))
        variances = torch.stack([_inner(whole, batch).var((0, 2, 3)) for batch in old_features]).mean(0)
        weights = whole.conv2.weight * gains[:, None, None, None]
        keep_channels(slim, strongest_half(variances * weights.square().sum((0, 2, 3))))
        wanted = [
            whole.bn2(whole.conv2(_inner(whole, before))) + _shortcut(whole, before) - _shortcut(slim, now)
            for before, now in zip(old_features, new_features, strict=True)
        ]
        inputs = [_inner(slim, batch) for batch in new_features]
        _fit(slim.conv2, cast(nn.BatchNorm2d, slim.bn2), inputs, wanted)
        old_features = [whole(batch) for batch in old_features]
        new_features = [slim(batch) for batch in new_features]


def _fused_features(encoder: EarlyFusion, batches: Batches) -> list[Tensor]:
    return [encoder.fusion(encoder.rgb_stem(rgb), encoder.thermal_stem(thermal)) for rgb, thermal in batches]


def _fit(conv: nn.Conv2d, norm: nn.BatchNorm2d, inputs: list[Tensor], outputs: list[Tensor]) -> None:
    """Ridge regression for the convolution; the norm then gets the statistics that make it add only the intercept."""
    size = conv.weight[0].numel() + 1
    gram = torch.zeros(size, size).double()
    cross = torch.zeros(size, conv.out_channels).double()
    for features, wanted in zip(inputs, outputs, strict=True):
        patches = nn.functional.unfold(features, 3, padding=1).transpose(1, 2).flatten(0, 1)
        patches = nn.functional.pad(patches, (0, 1), value=1.0)
        gram += patches.T @ patches
        cross += patches.T @ wanted.permute(0, 2, 3, 1).flatten(0, 2)
    ridge = _RIDGE * gram.diagonal().mean() * torch.eye(size)
    solution = torch.linalg.solve(gram + ridge, cross).float()
    fitted = solution[:-1].T.reshape(conv.weight.shape)
    # The norm undoes any scale, but the weights' size sets how fast they go on learning.
    scale = conv.weight.square().mean().sqrt() / fitted.square().mean((1, 2, 3)).sqrt().clamp_min(1e-8)
    conv.weight.copy_(fitted * scale[:, None, None, None])
    variance, mean = torch.var_mean(torch.cat([conv(each) for each in inputs]), (0, 2, 3))
    norm.running_mean = mean
    norm.running_var = variance
    norm.weight.copy_((variance + norm.eps).sqrt() / scale)
    norm.bias.copy_(mean / scale + solution[-1])


def _gains(norm: nn.BatchNorm2d) -> Tensor:
    return norm.weight / (cast(Tensor, norm.running_var) + norm.eps).sqrt()


def _inner(block: BasicBlock, features: Tensor) -> Tensor:
    return block.bn1(block.conv1(features)).relu()


def _shortcut(block: BasicBlock, features: Tensor) -> Tensor:
    if block.downsample is None:
        return features
    return block.downsample(features)
