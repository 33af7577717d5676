"""A pretrained vision transformer that never trains, so that an image's features can be computed once and kept."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import timm
import torch
from torch import Tensor, nn
from torch.nn import functional

from heatcount.errors import HeatcountError
from heatcount.inference.metadata import FrozenWeights
from heatcount.training.data.feature_cache import FeatureCache
from heatcount.training.models.backbones import BackboneWeights
from heatcount.training.models.blocks import ceil_div
from heatcount.training.models.frozen_weights import load_frozen, weights_hash

DINOV2_SMALL = "vit_small_patch14_dinov2.lvd142m"
PATCH = 12
"""The side of one token, in the frame's pixels. Images are upsampled to match, which helps with small people."""

# The last blocks describe whole objects, and counted worse than these.
_DEPTH_SHARES = (1 / 3, 1 / 2, 2 / 3)
LEVELS = len(_DEPTH_SHARES)
# In tokens. Attention within windows keeps time and memory in proportion to the image's area.
_LONGEST_WINDOW = 22
# More would not fit a CPU's cache.
_WINDOWS_AT_ONCE = 2


def is_freezable(name: str) -> bool:
    """Whether timm's model `name` is a plain vision transformer, the only kind that `FrozenBackbone` takes."""
    return timm.models.is_model_in_modules(name.partition(".")[0], ["vision_transformer"])


def is_features(batch: Tensor) -> bool:
    """Whether a `[batch, rows, columns, channels]` input holds cached features, and not pixels."""
    return batch.shape[3] != 3


def runs_eagerly_on_cpu(tensor: Tensor) -> bool:
    """Only then may values choose the code path: a trace would record one path, and a GPU would have to wait."""
    return tensor.is_cpu and not is_being_recorded(tensor)


def is_being_recorded(tensor: Tensor) -> bool:
    """In a trace or a CUDA graph, shapes cannot depend on values."""
    is_captured = tensor.is_cuda and torch.cuda.is_current_stream_capturing()
    return is_captured or torch.compiler.is_compiling() or torch.jit.is_tracing()


class FrozenBackbone(nn.Module):
    """Normalised `[batch, 3, height, width]` in, `[batch, channels, ⌈height/12⌉, ⌈width/12⌉]` out.

    An all-zero image is an absent one, and has all-zero features. The weights are buffers that no state dict holds.
    """

    patch_weight: Tensor
    patch_bias: Tensor
    positions: Tensor
    prefix: Tensor

    def __init__(self, name: str, weights: BackboneWeights) -> None:
        super().__init__()
        if not is_freezable(name):
            raise HeatcountError(f"{name} is not one of timm's plain vision transformers. Use one like {DINOV2_SMALL}.")
        transformer: Any = load_frozen(name, weights)
        self.taken_blocks = [round(share * len(transformer.blocks)) - 1 for share in _DEPTH_SHARES]
        transformer.prune_intermediate_layers(self.taken_blocks, prune_norm=True)
        self.identity = FrozenWeights(name=name, sha256=weights_hash(transformer), pretrained=weights is not False)
        self.channels: int = LEVELS * transformer.embed_dim
        self.cache: FeatureCache | None = None
        self._take_embeddings(transformer)
        self.first_norm = transformer.norm_pre
        self.blocks = transformer.blocks
        _turn_parameters_into_buffers(self)

    def forward(self, images: Tensor) -> Tensor:
        shape = (self.channels, ceil_div(images.shape[2], PATCH), ceil_div(images.shape[3], PATCH))
        features_of = self._compute if self.cache is None else self._recall
        return apply_to_present(features_of, images, shape)

    def store(self, image: Tensor) -> Path:
        """The file in the cache with the features of one `[3, height, width]` image, computed if they are new."""
        assert self.cache is not None
        return self.cache.file_for(image, self._compute, self.identity.sha256)

    def _recall(self, images: Tensor) -> Tensor:
        stored = torch.stack([torch.from_numpy(np.load(self.store(image))) for image in images])
        return stored.to(images.device, torch.float32).permute(0, 3, 1, 2)

    def _take_embeddings(self, transformer: Any) -> None:
        projection = transformer.patch_embed.proj
        self.native_patch: int = projection.kernel_size[0]
        self.patch_weight = projection.weight
        if projection.bias is None:
            self.patch_bias = nn.Parameter(torch.zeros(transformer.embed_dim))
        else:
            self.patch_bias = projection.bias
        tokens = [token for token in (transformer.cls_token, transformer.reg_token) if token is not None]
        prefix = torch.cat([torch.empty(1, 0, transformer.embed_dim), *tokens], dim=1)
        positions = transformer.pos_embed
        if not transformer.no_embed_class:
            prefix = prefix + positions[:, : prefix.shape[1]]
            positions = positions[:, prefix.shape[1] :]
        grid = positions.unflatten(1, transformer.patch_embed.grid_size)
        self.positions = nn.Parameter(grid.permute(0, 3, 1, 2).contiguous())
        self.prefix = nn.Parameter(prefix)

    def _compute(self, images: Tensor) -> Tensor:
        batch, _, height, width = images.shape
        rows = ceil_div(height, PATCH)
        columns = ceil_div(width, PATCH)
        down, window_rows = _equal_windows(rows)
        across, window_columns = _equal_windows(columns)
        padding = (0, across * window_columns * PATCH - width, 0, down * window_rows * PATCH - height)
        native_size = (down * window_rows * self.native_patch, across * window_columns * self.native_patch)
        resized = functional.interpolate(functional.pad(images, padding), native_size, mode="bilinear")
        # With stride, padding, dilation and groups in order, as the profiler expects of a convolution.
        stride = (self.native_patch, self.native_patch)
        tokens = functional.conv2d(resized, self.patch_weight, self.patch_bias, stride, (0, 0), (1, 1), 1)

        windows = tokens.reshape(batch, -1, down, window_rows, across, window_columns).permute(0, 2, 4, 3, 5, 1)
        positions = functional.interpolate(self.positions, (window_rows, window_columns), mode="bicubic")
        windows = windows + positions[0].permute(1, 2, 0).to(windows.dtype)
        windows = windows.reshape(batch * down * across, window_rows * window_columns, -1)
        if runs_eagerly_on_cpu(windows):
            features = torch.cat([self._encode(few) for few in windows.split(_WINDOWS_AT_ONCE)])
        else:
            features = self._encode(windows)

        features = features.reshape(batch, down, across, window_rows, window_columns, self.channels)
        features = features.permute(0, 1, 3, 2, 4, 5).reshape(batch, down * window_rows, -1, self.channels)
        return features[:, :rows, :columns].permute(0, 3, 1, 2)

    def _encode(self, windows: Tensor) -> Tensor:
        """`[windows, tokens, width]` to `[windows, tokens, channels]`."""
        prefix = self.prefix.to(windows.dtype).expand(windows.shape[0], -1, -1)
        tokens = self.first_norm(torch.cat([prefix, windows], dim=1))
        # On a CPU the fused kernel saves a sixth of the time in FP32, but doubles attention's time in bfloat16.
        fused = runs_eagerly_on_cpu(tokens) and not torch.is_autocast_enabled("cpu")
        levels = []
        for index, block in enumerate(self.blocks):
            block.attn.fused_attn = fused
            tokens = block(tokens)
            if index in self.taken_blocks:
                patches = tokens[:, prefix.shape[1] :]
                levels.append(functional.layer_norm(patches, patches.shape[-1:]))
        return torch.cat(levels, dim=2)


def apply_to_present(function: Callable[[Tensor], Tensor], batch: Tensor, shape: Sequence[int]) -> Tensor:
    """`function(batch)`, which gives `shape` for each entry. All-zero entries give zeros, and cost a CPU nothing."""
    present = is_present(batch)
    if not runs_eagerly_on_cpu(batch) or present.all():
        return function(batch) * present[:, None, None, None]
    if not present.any():
        return torch.zeros(()).expand(len(batch), *shape)
    computed = function(batch[present])
    result = computed.new_zeros(len(batch), *shape[1:], shape[0]).permute(0, 3, 1, 2)
    return result.index_put((present,), computed)


def is_present(batch: Tensor) -> Tensor:
    """`[batch]`: whether each `[channels, rows, columns]` entry shows anything. One channel is enough to tell."""
    return batch[:, 0].abs().amax((1, 2)) > 0


def channel_factors(draws: Tensor, lost_share: float) -> Tensor:
    """Dropout's factors, from uniform `[..., channels]` draws. The first channel stays, for `is_present` reads it."""
    kept = draws >= lost_share
    kept[..., 0] = True
    return kept / (1 - lost_share)


def _equal_windows(tokens: int) -> tuple[int, int]:
    """How many windows cover a side, and their length."""
    count = ceil_div(tokens, _LONGEST_WINDOW)
    return count, ceil_div(tokens, count)


def _turn_parameters_into_buffers(root: nn.Module) -> None:
    """Optimisers, weight averaging and checkpoints then pass them by, while `to` and export still see them."""
    for module in root.modules():
        for name, parameter in list(module.named_parameters(recurse=False)):
            delattr(module, name)
            module.register_buffer(name, parameter.detach(), persistent=False)
