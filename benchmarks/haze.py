"""What stretching flat pictures gains in imitated haze, on unseen cameras' validation frames.

python benchmarks/haze.py [MODEL ...]
"""

import sys
from typing import NamedTuple
from unittest.mock import patch

import cv2
import numpy as np
from model_card import labeled_samples

from heatcount import Counter
from heatcount.console import print_table
from heatcount.imaging.pair import Pair
from heatcount.imaging.pixels import Image

MOST_FRAMES = 24
# The share of the contrast that is left at the top and at the bottom, and the veil's red, green and blue.
VEILS = {
    "clear": (1.0, 1.0, (0, 0, 0)),
    "blue haze": (0.35, 0.35, (138, 185, 246)),
    "fog": (0.3, 0.3, (200, 200, 200)),
    "distant fog": (0.2, 0.9, (200, 200, 200)),
    "brown smoke": (0.2, 0.7, (150, 125, 95)),
    "dusk": (0.2, 0.2, (0, 0, 0)),
}
CAMERAS = ("brt", "pets")
# In grey levels.
SENSOR_NOISE = 1.5
JPEG_QUALITY = 85


class Frame(NamedTuple):
    pair: Pair
    people: int


def read_frames(camera: str, veil: str) -> list[Frame]:
    samples = labeled_samples(camera, MOST_FRAMES)
    return [Frame(veiled(sample.read(), veil), len(sample.points())) for sample in samples]


def veiled(pair: Pair, veil: str) -> Pair:
    """The camera's noise and compression come after the veil, so stretching cannot simply undo it."""
    far, near, colour = VEILS[veil]

    def recorded(image: Image) -> Image:
        noise = np.random.default_rng(0).normal(0, SENSOR_NOISE, (*image.shape[:2], 1))
        contrast = np.geomspace(far, near, len(image))[:, None, None]
        seen = (contrast * image + (1 - contrast) * colour + noise).clip(0, 255).astype(np.uint8)
        _, content = cv2.imencode(".jpg", seen, [cv2.IMWRITE_JPEG_QUALITY, JPEG_QUALITY])
        return np.asarray(cv2.imdecode(content, cv2.IMREAD_COLOR))

    return pair.mapped(recorded)


def describe(counter: Counter, frames: list[Frame]) -> str:
    """GAME(0), how often the interval holds, and its mean width."""
    results = [counter.count_pair(frame.pair) for frame in frames]
    people = np.array([frame.people for frame in frames])
    error = np.abs([result.count for result in results] - people).mean()
    low, high = np.array([result.interval for result in results]).T
    holds = (low <= people) & (people <= high)
    return f"{error:.2f}, {holds.mean():.0%}, {(high - low).mean():.0f}"


def main() -> None:
    models = sys.argv[1:] or ["bundled", "lite"]
    counters = [Counter(model, runtime="onnxruntime", threads=1) for model in models]
    rows = []
    for camera in CAMERAS:
        for veil in VEILS:
            frames = read_frames(camera, veil)
            row = [camera, veil]
            for counter in counters:
                with patch("heatcount.inference.counter.with_full_contrast", lambda image: image):
                    row.append(describe(counter, frames))
                row.append(describe(counter, frames))
            rows.append(row)
    columns = [column for model in models for column in (f"{model}, as it came", "stretched")]
    print_table(["camera", "view", *columns], rows)


if __name__ == "__main__":
    main()
