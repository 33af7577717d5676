"""Making a run's steps in worker processes, also where there is little shared memory."""

import pickle
import shutil
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from torch.utils.data import DataLoader, Dataset, default_convert

from heatcount.training.data.batches import Step, Target

_SHARED_MEMORY = Path("/dev/shm")
# Each worker keeps two steps ready, and has a third in hand.
_STEPS_PER_WORKER = 3
# Steps differ in size, and on several GPUs each has its own workers.
_MARGIN = 8


def load_steps(steps: Dataset[Any], numbers: range, workers: int, for_gpu: bool) -> Iterable[Any]:
    """Tensors come through shared memory if they fit. A container has 64 MB of it, and they then come by pipes."""
    if workers and numbers and not _fits_shared_memory(steps[numbers[0]], workers):
        pickled = DataLoader(steps, batch_size=None, sampler=numbers, num_workers=workers, collate_fn=_pickled)
        return map(pickle.loads, pickled)
    shared = DataLoader(
        steps, batch_size=None, sampler=numbers, num_workers=workers, pin_memory=for_gpu, collate_fn=_labels_as_arrays
    )
    return (_with_labels(step, torch.from_numpy) for step in shared)


def _labels_as_arrays(step: Any) -> Any:
    """Each tensor would get shared memory of its own, and a large batch has hundreds of small ones."""
    return _with_labels(step, Tensor.numpy)


def _with_labels(step: Any, convert: Callable[[Any], Any]) -> Any:
    if not isinstance(step, Step) or step.labeled is None:
        return step
    targets = [
        Target(convert(points), convert(weights), short_side, None if sizes is None else convert(sizes))
        for points, weights, short_side, sizes in step.labeled.targets
    ]
    return step._replace(labeled=step.labeled._replace(targets=targets))


def _fits_shared_memory(step: Any, workers: int) -> bool:
    if not _SHARED_MEMORY.is_dir():
        return True
    needed = len(_pickled(step)) * workers * _STEPS_PER_WORKER * _MARGIN
    return needed <= shutil.disk_usage(_SHARED_MEMORY).free


def _pickled(step: Any) -> bytes:
    return pickle.dumps(default_convert(step))
