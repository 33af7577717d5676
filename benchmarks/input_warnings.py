"""How often the warnings about inputs are false alarms on real images, and how often they catch a spoilt one.

python benchmarks/input_warnings.py DATA... [--images 200]
"""

from collections import defaultdict
from collections.abc import Callable

import cv2
import numpy as np
import typer

from heatcount.data.dataset import open_dataset
from heatcount.data.sample import spread
from heatcount.imaging.input_checks import check_pair
from heatcount.imaging.pair import Pair
from heatcount.imaging.pixels import Image, central_part

_CODES = ("obscured", "misaligned", "swapped_inputs")


def with_noise(levels: np.ndarray, deviation: float) -> Image:
    noise = np.random.default_rng(0).normal(0, deviation, (*levels.shape[:2], 1))
    return (levels + noise).clip(0, 255).astype(np.uint8)


def blurred(image: Image, pixels: float) -> np.ndarray:
    """`pixels` is the deviation at a width of 640."""
    return cv2.GaussianBlur(image, (0, 0), pixels * max(image.shape) / 640)


def narrowed(pair: Pair) -> Pair | None:
    if pair.rgb is None or pair.thermal is None:
        return None
    return Pair(pair.rgb, np.ascontiguousarray(central_part(pair.thermal, 1 / 0.6)))


FAULTS: dict[str, tuple[str, Callable[[Pair], Pair | None]]] = {
    "covered": ("obscured", lambda pair: pair.mapped(lambda image: with_noise(np.full(image.shape, 12), 4))),
    "blurred": ("obscured", lambda pair: pair.mapped(lambda image: with_noise(blurred(image, 4), 1))),
    "fogged": ("obscured", lambda pair: pair.mapped(lambda image: with_noise(0.3 * blurred(image, 2) + 140, 1))),
    "thermal view is the central 60%": ("misaligned", narrowed),
    "thermal alone, as rgb": (
        "swapped_inputs",
        lambda pair: None if pair.thermal is None else Pair(pair.thermal, None),
    ),
    "rgb alone, as thermal": ("swapped_inputs", lambda pair: None if pair.rgb is None else Pair(None, pair.rgb)),
}
_SPOILT_EVERY = 10


def codes(pair: Pair) -> set[str]:
    return {warning.code for warning in check_pair(pair)}


def main(data: list[str], images: int = 200) -> None:
    false_alarms: dict[str, list[bool]] = defaultdict(list)
    caught: dict[str, list[bool]] = defaultdict(list)
    for source in data:
        samples = spread([sample for split in open_dataset(source).splits.values() for sample in split], images)
        raised = []
        for number, sample in enumerate(samples):
            pair = sample.read()
            raised.append(codes(pair))
            for name, (code, spoil) in FAULTS.items() if number % _SPOILT_EVERY == 0 else ():
                if spoilt := spoil(pair):
                    caught[name].append(code in codes(spoilt))
        for code in _CODES:
            false_alarms[code] += [code in each for each in raised]
        print(source, len(samples), {code: sum(code in each for each in raised) for code in _CODES})
    for code, alarms in false_alarms.items():
        print(f"{code}: raised on {np.mean(alarms):.2%} of {len(alarms)} real images")
    for name, found in caught.items():
        print(f"{name}: caught in {np.mean(found):.0%} of {len(found)}")


if __name__ == "__main__":
    typer.run(main)
