"""One process, or the several that `torchrun` starts. With one, every function here is trivial."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import Any, TypeVar

import torch
from lightning_fabric import Fabric
from lightning_fabric.plugins import MixedPrecision
from lightning_fabric.strategies import DDPStrategy
from torch import Tensor, distributed, nn

Value = TypeVar("Value")

# The others wait while the first distils BM's generator. torchrun itself ends them all when one fails.
_LONGEST_WAIT = timedelta(days=7)


def count() -> int:
    """How many processes there are."""
    if not distributed.is_torchelastic_launched():
        return 1
    return int(os.environ["WORLD_SIZE"])


def rank() -> int:
    """This one's number, from 0."""
    if count() > 1:
        return int(os.environ["RANK"])
    return 0


def is_first() -> bool:
    """The first process alone writes files and talks to the user."""
    return rank() == 0


class _MixedWithExactLabels(MixedPrecision):
    def convert_input(self, data: Any) -> Any:
        """Fabric would round the labels too: bfloat16 has only every second coordinate past 256."""
        return data


@contextmanager
def launched(device: str, precision: Any) -> Iterator[Fabric]:
    """The Fabric of this process, joined to the others if there are any."""
    if precision == "32":
        plugin = None
    elif device == "cpu":
        # Float16 needs a GPU's gradient scaler.
        plugin = _MixedWithExactLabels("bf16-mixed", device)
    else:
        plugin = _MixedWithExactLabels(precision, device)
    if count() == 1:
        yield Fabric(accelerator=device, devices=1, plugins=plugin)
        return
    local = int(os.environ["LOCAL_WORLD_SIZE"])
    # Some heads get no gradient in some steps.
    strategy = DDPStrategy(find_unused_parameters=True, broadcast_buffers=False, timeout=_LONGEST_WAIT)
    machines = count() // local
    fabric = Fabric(accelerator=device, strategy=strategy, devices=local, num_nodes=machines, plugins=plugin)
    fabric.launch()
    yield fabric
    fabric.barrier()


def gather(value: Value) -> list[Value]:
    """Every process's value, by rank."""
    values = [value] * count()
    if count() > 1:
        distributed.all_gather_object(values, value)
    return values


def gather_rows(rows: Tensor) -> Tensor:
    """Every process's rows in one tensor, by rank."""
    if count() == 1:
        return rows
    parts = [torch.empty_like(rows) for _ in range(count())]
    distributed.all_gather(parts, rows.contiguous())
    return torch.cat(parts)


def copy_from_first(module: nn.Module) -> None:
    """Give every process the first one's weights."""
    if count() == 1:
        return
    for tensor in module.state_dict().values():
        shared = tensor.contiguous()
        distributed.broadcast(shared, 0)
        tensor.copy_(shared)


def share_statistics(module: nn.Module) -> None:
    """DDP averages gradients only. Without this, each teacher would follow its own process's running statistics."""
    if count() == 1:
        return
    norms = [layer for layer in module.modules() if isinstance(layer, nn.BatchNorm2d)]
    if buffers := [buffer for norm in norms for buffer in norm.buffers()]:
        own_values = torch.cat([buffer.double().flatten() for buffer in buffers])
        means = gather_rows(own_values[None]).mean(0)
        for buffer, mean in zip(buffers, means.split([buffer.numel() for buffer in buffers]), strict=True):
            buffer.copy_(mean.view_as(buffer))
