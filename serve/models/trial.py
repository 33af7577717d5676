"""Trying an uploaded model before it may serve. A process of its own does it, for a bad file can crash or never end.

That process is `python -m heatcount.serve.models.trial FILE`. It prints the cause if the model fails.
"""

import subprocess
import sys
from pathlib import Path

import numpy as np

from heatcount.data.synthetic import synthetic_scene
from heatcount.errors import HeatcountError
from heatcount.inference.counter import Counter

_TRIAL_SECONDS = 120
# How an ONNX file names the file that holds a tensor.
_EXTERNAL_DATA = b"\x0a\x08location\x12"


def check_model(path: Path) -> None:
    """Raise unless the ONNX file is whole by itself and counts a pair. It must be alone in its folder."""
    if _EXTERNAL_DATA in path.read_bytes():
        raise HeatcountError(
            "The model refers to weights in other files. Export it as one file with `heatcount export`."
        )
    command = [sys.executable, "-P", "-m", __name__, str(path)]
    try:
        trial = subprocess.run(command, capture_output=True, encoding="utf-8", errors="replace", timeout=_TRIAL_SECONDS)
    except subprocess.TimeoutExpired as error:
        raise HeatcountError(f"The model did not count a trial pair within {_TRIAL_SECONDS} s.") from error
    if trial.returncode:
        cause = trial.stdout.strip().replace(str(path), "The file") or "It crashed the process that tried it."
        raise HeatcountError(f"The model failed its trial. {cause}")


def _count_trial_pair(path: Path) -> None:
    counter = Counter(path, device="cpu", runtime="onnxruntime", threads=1)
    scene = synthetic_scene(np.random.default_rng(0), 320, 256, people=8, night=False)
    result = counter.count(scene.rgb, scene.thermal)
    if not -1 < result.count < scene.rgb.size:
        raise HeatcountError(f"It counts {result.count:.3g} people in a scene of 8.")


if __name__ == "__main__":
    try:
        _count_trial_pair(Path(sys.argv[1]))
    except Exception as error:  # A stranger's graph can fail in any way.
        print(error)
        sys.exit(1)
