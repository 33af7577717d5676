"""How steady a camera's steady count is, and how soon it follows a change. docs/live.md has the figures.

python benchmarks/live_steady.py PETS/View_001 PETS/gt.txt --model lite

The frames are those of PETS 2009 S2.L1, and the labels are in MOTChallenge's format.
"""

import argparse
import json
from collections.abc import Iterable
from datetime import UTC, datetime
from pathlib import Path

import numpy as np

from heatcount import Counter
from heatcount.imaging.pair import Pair
from heatcount.pipeline.camera import CameraPipeline
from heatcount.pipeline.moment import Moment
from heatcount.pipeline.steady_count import SteadyMean
from heatcount.serve.live.alerts import Alerts
from heatcount.serve.live.layout import Layout
from heatcount.serve.live.site_schema import AlertRule
from heatcount.serve.live.status import CameraStatus

PETS_FPS = 7
# In grey levels.
SENSOR_NOISE = 4
STILL_FRAMES = 120
TRIALS = 20


def steadied(counts: np.ndarray, every: float = 1) -> np.ndarray:
    """The steady count after each of them."""
    mean = SteadyMean()
    return np.array([mean.update(index * every, count) for index, count in enumerate(counts)])


def counted(counter: Counter, pairs: Iterable[Pair], every: float) -> tuple[np.ndarray, int]:
    """The count of each pair, and how many were called impaired."""
    pipeline = CameraPipeline()
    counts = []
    impaired = 0
    for index, pair in enumerate(pairs):
        moment = pipeline.update(Moment(index * every, pair, counter))
        counts.append(moment.result.count)
        impaired += moment.impaired is not None
    return np.array(counts), impaired


def errors(counts: np.ndarray, truth: np.ndarray, stride: int) -> dict[str, float]:
    """Mean absolute errors when one frame in `stride` is counted, over every choice of the first."""
    steady = np.empty_like(counts)
    for first in range(stride):
        steady[first::stride] = steadied(counts[first::stride], stride / PETS_FPS)
    return {"count": float(np.abs(counts - truth).mean()), "steady": float(np.abs(steady - truth).mean())}


def raises_alert(values: np.ndarray, limit: float) -> bool:
    """With a limit's defaults, at one value a second."""
    alerts = Alerts(down_for=5)
    layout = Layout(alerts=(AlertRule(above=limit),))
    status = CameraStatus(name="gate", state="live", time=datetime.now(UTC), every=1)
    statuses = (status.model_copy(update={"steady": value}) for value in values)
    return any(alerts.update(second, each, layout) for second, each in enumerate(statuses))


def still_scene(shares: np.ndarray, people: float) -> dict[str, float | None]:
    """At one count a second. Each count is `people` times one of the `shares`, drawn at random."""
    rng = np.random.default_rng(0)
    trials = people * rng.choice(shares, (TRIALS, 600))
    steady = np.array([steadied(counts) for counts in trials])
    limit = people / 0.85
    delays = []
    for counts in trials:
        for change in (0.3, -0.3):
            after = steadied(np.concatenate([counts[:60], counts[60:120] * (1 + change)]))[60:]
            # It shows once the steady count has come four fifths of the way.
            delays.append(int(np.argmax((after / people - 1) / change >= 0.8)) + 1)
    return {
        "noise": float(shares.std()),
        "steady's deviation over count's": float(steady.std() / trials.std()) if trials.std() else None,
        "longest seconds to show a step": max(delays),
        "trials": TRIALS,
        "with an alert by count": sum(raises_alert(counts, limit) for counts in trials),
        "with an alert by steady": sum(raises_alert(counts, limit) for counts in steady),
    }


def main() -> None:
    """Print the figures as JSON."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("frames", type=Path)
    parser.add_argument("labels", type=Path)
    parser.add_argument("--model")
    arguments = parser.parse_args()
    counter = Counter(arguments.model)
    files = sorted(arguments.frames.glob("*.jpg"))
    counts, impaired = counted(counter, map(Pair.read, files), 1 / PETS_FPS)
    labeled_frames = np.loadtxt(arguments.labels, delimiter=",", usecols=0).astype(int)
    truth = np.bincount(labeled_frames - 1, minlength=len(files))
    half = len(files) // 2
    figures: dict[str, object] = {"impaired frames": impaired}
    for name, part in (("first half", slice(half)), ("second half", slice(half, None))):
        for stride in (1, PETS_FPS):
            figures[f"{name}, one frame in {stride}"] = errors(counts[part], truth[part], stride)

    rng = np.random.default_rng(0)
    frame = Pair.read(files[half]).frame
    noisy = ((frame + rng.normal(0, SENSOR_NOISE, frame.shape[:2])[..., None]) for _ in range(STILL_FRAMES))
    still, _ = counted(counter, (Pair.read(pixels.clip(0, 255).astype(np.uint8)) for pixels in noisy), 1)
    figures["one frame with sensor noise"] = still_scene(still / still.mean(), float(still.mean()))
    figures["25 people with normal noise of 5%"] = still_scene(rng.normal(1, 0.05, 10_000), 25)
    print(json.dumps(figures, indent=1))


if __name__ == "__main__":
    main()
