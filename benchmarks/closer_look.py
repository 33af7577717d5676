"""What the closer look at small people gains and costs, on validation frames of `$HEATCOUNT_DATA` and the corpus.

python benchmarks/closer_look.py
"""

import time
from typing import NamedTuple

import numpy as np
from model_card import labeled_samples

from heatcount import Counter
from heatcount.console import print_table, tracked
from heatcount.imaging.pair import Pair

# Each set's name in the model card's benchmark, and the scale of a coarser camera that it stands for.
SETS = {
    "ShanghaiTech B at half its size": ("shanghaitech", 0.5),
    "Unicamp-UAV": ("unicamp", 1),
    "MSRS": ("msrs", 1),
    "HIT-UAV": ("hit-uav", 1),
}
MOST_FRAMES = 80


class Measured(NamedTuple):
    error: float
    seconds: float


def measure(counter: Counter, pair: Pair, people: int, scale: float) -> Measured:
    started = time.process_time()
    count = counter.count_pair(pair, scale=scale).count
    return Measured(abs(count - people), time.process_time() - started)


def in_one_pass(counter: Counter, pair: Pair, people: int, scale: float) -> Measured:
    """A `max_side` leaves out the closer look, but never enlarges a frame, so it gets one at the working scale."""
    resized = pair.scaled(scale)
    return measure(counter.adjusted(max_side=max(resized.size)), resized, people, 1)


def main() -> None:
    counter = Counter(runtime="onnxruntime", threads=1)
    rows = []
    for name, (source, shrinking) in SETS.items():
        first_looks = []
        both_looks = []
        for sample in tracked(labeled_samples(source, MOST_FRAMES), name):
            pair = sample.read().scaled(shrinking)
            people = len(sample.points())
            scale = counter.count_pair(pair).scale
            first_looks.append(in_one_pass(counter, pair, people, scale))
            both_looks.append(measure(counter, pair, people, scale))
        first, both = (Measured(*np.mean(looks, axis=0)) for looks in (first_looks, both_looks))
        more_time = both.seconds / first.seconds - 1
        rows.append([name, str(len(both_looks)), f"{first.error:.2f}", f"{both.error:.2f}", f"{more_time:+.0%}"])
    print_table(["set", "frames", "first look", "with the closer look", "mean time"], rows)


if __name__ == "__main__":
    main()
