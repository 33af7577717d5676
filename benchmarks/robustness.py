"""A model's GAME(0) when a camera is lost or the thermal palette changes, and what it counts where nobody is.

python benchmarks/robustness.py DATA [--split val] [--model M] [--runtime R]
"""

from collections.abc import Callable

import cv2
import numpy as np
import typer

from heatcount import Counter, open_dataset
from heatcount.imaging.pair import Pair
from heatcount.imaging.pixels import Image

Change = Callable[[Image], Image | None]


def unchanged(image: Image) -> Image:
    return image


def noise(image: Image) -> Image:
    """Nothing of the picture is left."""
    return np.random.default_rng(0).normal(128, 40, image.shape).clip(0, 255).astype(np.uint8)


def grainy(image: Image) -> Image:
    """The picture is still there, under a poor sensor's noise of 20 grey levels."""
    grain = np.random.default_rng(0).normal(0, 20, (*image.shape[:2], 1))
    return (image + grain).clip(0, 255).astype(np.uint8)


def inferno(image: Image) -> Image:
    return np.asarray(cv2.applyColorMap(image, cv2.COLORMAP_INFERNO)[..., ::-1], np.uint8)


CONDITIONS: dict[str, tuple[Change, Change]] = {
    "as stored": (unchanged, unchanged),
    "thermal black-hot": (unchanged, np.invert),
    "thermal false colour": (unchanged, inferno),
    "thermal absent": (unchanged, lambda _: None),
    "thermal grain": (unchanged, grainy),
    "thermal noise": (unchanged, noise),
    "rgb absent": (lambda _: None, unchanged),
    "rgb dark": (lambda image: image // 16, unchanged),
    "rgb noise": (noise, unchanged),
}


def main(data: str, split: str = "val", model: str | None = None, runtime: str = "auto") -> None:
    counter = Counter(model, runtime=runtime)
    labeled = [(sample.read(), len(sample.points())) for sample in open_dataset(data).split(split) if sample.labeled]
    for name, changes in CONDITIONS.items():
        errors = []
        for pair, people in labeled:
            stored = zip(changes, (pair.rgb, pair.thermal), strict=True)
            rgb, thermal = (None if image is None else change(image) for change, image in stored)
            if rgb is not None or thermal is not None:
                errors.append(abs(counter.count_pair(Pair(rgb, thermal)).count - people))
        if errors:
            print(f"{name:22}{np.mean(errors):.2f}")
    if empty := [counter.count_pair(pair).count for pair, people in labeled if not people]:
        print(f"{len(empty)} images of nobody count {np.mean(empty):.2f} on average (median {np.median(empty):.2f})")
    blanks = (np.full((480, 640, 3), level, np.uint8) for level in (0, 64, 128, 192, 255))
    print(f"Blank frames count at most {max(counter.count(blank, blank).count for blank in blanks):.2f}")


if __name__ == "__main__":
    typer.run(main)
