"""Encoded bytes to count with the bundled INT8 model, beside BL's network in eager PyTorch on the same cores;
and `heatcount count` from the start of its process to the answer.

Run it on a quiet machine: python benchmarks/speed.py
"""

import platform
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch
import typer

from heatcount import Counter
from heatcount.data.synthetic import synthetic_scene
from heatcount.imaging.pixels import encode_image
from heatcount.inference.hardware import permitted_cores
from heatcount.training.models.model import build_model

WIDTH, HEIGHT = 640, 480
COUNTS_IN_A_ROUND = 20


def milliseconds(action: Callable[[], object]) -> float:
    started = time.perf_counter()
    action()
    return 1000 * (time.perf_counter() - started)


def command_milliseconds(jpegs: list[bytes], runtime: str, rounds: int) -> float:
    command = [sys.executable, "-m", "heatcount", "count", "--device", "cpu", "--runtime", runtime]
    with TemporaryDirectory() as folder:
        for name, jpeg in zip(("rgb", "thermal"), jpegs, strict=True):
            Path(folder, name).write_bytes(jpeg)
            command += [f"--{name}", str(Path(folder, name))]
        times = [milliseconds(lambda: subprocess.run(command, check=True, capture_output=True)) for _ in range(rounds)]
    return statistics.median(times)


@torch.inference_mode()
def main(rounds: int = 7, least_ratio: float = 80, runtime: str = "auto") -> None:
    cores = permitted_cores()
    torch.set_num_threads(cores)
    counter, bl = Counter(device="cpu", runtime=runtime, threads=cores), build_model("bl").network.eval()
    scene = synthetic_scene(np.random.default_rng(0), WIDTH, HEIGHT, people=40, night=False)
    jpegs = [encode_image(image, ".jpg") for image in (scene.rgb, scene.thermal)]
    # BL gets its input decoded and normalised for free. Its weights are random, which takes the same time.
    tensors = torch.randn(2, 1, 3, HEIGHT, WIDTH)
    ours, theirs = list[float](), list[float]()
    for _ in range(rounds + 1):
        # In turns, so that a change in the machine's speed meets both.
        ours += [milliseconds(lambda: counter.count(*jpegs)) for _ in range(COUNTS_IN_A_ROUND)]
        theirs.append(milliseconds(lambda: bl(*tensors)))
    fast, slow = statistics.median(ours[COUNTS_IN_A_ROUND:]), statistics.median(theirs[1:])
    print(f"{cores} cores, {platform.machine()} {torch.backends.cpu.get_cpu_capability()}, torch {version('torch')}")
    print(f"heatcount on {counter.runtime.description}, two {WIDTH}×{HEIGHT} JPEGs to a count: {fast:.1f} ms")
    print(f"BL's network alone, eager PyTorch: {slow:.0f} ms")
    print(f"{slow / fast:.1f} times faster (medians of {rounds} rounds, after one to warm up)")
    print(f"heatcount count, from process start to answer: {command_milliseconds(jpegs, runtime, rounds):.0f} ms")
    raise typer.Exit(slow / fast < least_ratio)


if __name__ == "__main__":
    typer.run(main)
