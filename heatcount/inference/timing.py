"""Timing one model on one runtime."""

import multiprocessing
import sys
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from dataclasses import dataclass
from pathlib import Path
from time import perf_counter
from typing import Any, TypeVar

import numpy as np

from heatcount.errors import HeatcountError
from heatcount.inference.counter import Counter
from heatcount.inference.hardware import free_gpu_bytes
from heatcount.inference.input_size import padded, shrunk
from heatcount.inference.runtimes.selection import Choice

Result = TypeVar("Result")

# The first run compiles or allocates, and the second captures a CUDA graph.
_WARMUP_RUNS = 2
_LEAST_RUNS = 3


@dataclass(frozen=True)
class Workload:
    """The encoded images to count, and the batch sizes to try."""

    rgb: bytes | None
    thermal: bytes | None
    batches: Sequence[int]
    seconds: float
    """For the latency, and again for each batch size."""
    threads: int | None = None


def measure_apart(model: Path, choice: Choice, work: Workload) -> dict[str, Any]:
    """In a process of its own, so that its memory and threads are no other runtime's."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        try:
            return process.submit(_measure, model, choice, work).result()
        except BrokenProcessPool as error:
            raise HeatcountError("The process was killed, probably for memory. Lower --size or --batch.") from error


def _measure(model: Path, choice: Choice, work: Workload) -> dict[str, Any]:
    free_before = free_gpu_bytes() if choice.device == "cuda" else None
    started = perf_counter()
    counter = Counter(model, device=choice.device, runtime=choice.runtime, threads=work.threads)
    load_seconds = perf_counter() - started
    spent, timings = _repeat(lambda: counter.count(work.rgb, work.thermal).timings_ms, work.seconds)
    stages = {stage: float(np.median([each[stage] for each in timings])) for stage in timings[0]}
    memory = _peak_megabytes()
    images = padded(shrunk(counter.count(work.rgb, work.thermal).pair, counter.metadata), counter.metadata)
    return {
        "model": counter.name,
        "model_sha256": counter.sha256,
        "precision": counter.metadata.precision,
        "runtime": counter.runtime.description,
        "load_seconds": load_seconds,
        "runs": len(spent),
        "latency_ms": {f"p{share}": 1000 * float(np.percentile(spent, share)) for share in (50, 95)},
        "stages_ms": stages,
        "outside_network": 1 - stages["network"] / sum(stages.values()),
        "peak_memory_mb": memory,
        "throughput": [_throughput(counter, images, batch, work.seconds) for batch in sorted(set(work.batches))],
        "gpu_memory_mb": free_before and (free_before - (free_gpu_bytes() or 0)) / 1e6,
    }


def _throughput(counter: Counter, images: Sequence[np.ndarray], batch: int, seconds: float) -> dict[str, Any]:
    rgb = np.stack([images[0]] * batch)
    thermal = np.stack([images[1]] * batch)
    spent, _ = _repeat(lambda: len(counter.runtime.predict(rgb, thermal)), seconds)
    return {"batch": batch, "pairs_per_second": batch * len(spent) / sum(spent), "peak_memory_mb": _peak_megabytes()}


def _repeat(action: Callable[[], Result], seconds: float) -> tuple[list[float], list[Result]]:
    for _ in range(_WARMUP_RUNS):
        action()
    spent: list[float] = []
    results = []
    deadline = perf_counter() + seconds
    while (started := perf_counter()) < deadline or len(spent) < _LEAST_RUNS:
        results.append(action())
        spent.append(perf_counter() - started)
    return spent, results


def _peak_megabytes() -> float | None:
    if sys.platform == "win32":
        return None
    import resource

    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    bytes_per_unit = 1 if sys.platform == "darwin" else 1024
    return peak * bytes_per_unit / 1e6
