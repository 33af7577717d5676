"""Whether a count follows the people and not the file's size, on validation frames of unseen cameras.

    python benchmarks/working_scale.py [MODEL] [--frames 90]

It needs `$HEATCOUNT_DATA` and `$HEATCOUNT_CORPUS`. No unseen camera has validation pairs by day, so MSRS gives those.
"""

from typing import Annotated, NamedTuple

import cv2
import numpy as np
import typer

from heatcount import Counter, open_dataset
from heatcount.data.sample import spread
from heatcount.imaging.pair import Pair
from heatcount.imaging.pixels import Image, Modality, resize

CAMERAS = {
    "llvip": ("$HEATCOUNT_DATA/llvip", "train"),
    "brt": ("$HEATCOUNT_DATA/brt", "val"),
    "pets": ("$HEATCOUNT_CORPUS/pets", "val"),
    "low-drone": ("$HEATCOUNT_CORPUS/low-drone", "val"),
}
PAIRS = {"llvip": CAMERAS["llvip"], "msrs": ("$HEATCOUNT_DATA/msrs", "val")}
SCALES = (0.5, 0.75, 1, 1.5, 2)
SMALL_SENSOR = (160, 120)
# The mean grey level of a visible image.
DAYLIGHT = 60


class Frame(NamedTuple):
    pair: Pair
    people: int


def read_frames(source: str, split: str, most: int) -> list[Frame]:
    return [Frame(sample.read(), len(sample.points())) for sample in spread(open_dataset(source).split(split), most)]


def counts(counter: Counter, pairs: list[Pair], scale: float | None = None) -> np.ndarray:
    return np.array([counter.count_pair(pair, scale=scale).count for pair in pairs])


def mosaic(nine: list[Pair]) -> Pair:
    def tiled(modality: Modality) -> Image | None:
        if modality not in nine[0].images:
            return None
        tiles = [pair.images[modality] for pair in nine]
        return np.vstack([np.hstack(tiles[start : start + 3]) for start in (0, 3, 6)])

    return Pair(tiled("rgb"), tiled("thermal"))


def enlarged(pair: Pair) -> Pair:
    return pair.mapped(lambda image: np.asarray(cv2.resize(image, None, fx=3, fy=3, interpolation=cv2.INTER_CUBIC)))


def print_sizes(counter: Counter, name: str, frames: list[Frame]) -> None:
    pairs = [frame.pair for frame in frames]
    people = np.array([frame.people for frame in frames])
    each = counts(counter, pairs)
    starts = range(0, len(pairs) - 8, 9)
    together = counts(counter, [mosaic(pairs[start : start + 9]) for start in starts])
    mosaic_changes = together / [each[start : start + 9].sum() for start in starts] - 1
    enlarged_change = np.abs(counts(counter, [enlarged(pair) for pair in pairs]) - each).sum() / each.sum()
    errors = {scale: np.abs(counts(counter, pairs, scale) - people).mean() for scale in SCALES}
    best = min(errors, key=lambda scale: errors[scale])
    print(
        f"{name:10} mosaics {', '.join(f'{change:+.0%}' for change in mosaic_changes)}; "
        f"enlarged three times {enlarged_change:.0%} off; "
        f"error {np.abs(each - people).mean():.2f}, and {errors[best]:.2f} at the best scale, ×{best}",
        flush=True,
    )


def print_small_sensor(counter: Counter, name: str, frames: list[Frame]) -> None:
    for is_day in (True, False):
        both = [(frame.pair.filled(), frame.people) for frame in frames]
        chosen = [(images, people) for images, people in both if (images[0].mean() > DAYLIGHT) == is_day]
        if not chosen:
            continue
        people = np.array([people for _, people in chosen])
        pairs = [Pair(rgb, resize(thermal, *SMALL_SENSOR)) for (rgb, thermal), _ in chosen]
        alone = [Pair(pair.rgb, None) if is_day else Pair(None, pair.thermal) for pair in pairs]
        pair_error, lone_error = (np.abs(counts(counter, each) - people).mean() for each in (pairs, alone))
        light, other = ("day", "visible") if is_day else ("night", "thermal")
        print(f"{name} by {light}, {len(pairs)} pairs at 160×120: {pair_error:.2f}; {other} alone {lone_error:.2f}")


def main(model: Annotated[str, typer.Argument()] = "bundled", frames: int = 90) -> None:
    counter = Counter(model, runtime="onnxruntime")
    for name, (source, split) in CAMERAS.items():
        print_sizes(counter, name, read_frames(source, split, frames))
    for name, (source, split) in PAIRS.items():
        print_small_sensor(counter, name, read_frames(source, split, 2 * frames))


if __name__ == "__main__":
    typer.run(main)
