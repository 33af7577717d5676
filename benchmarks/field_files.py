"""Whether the form of a file changes its count, and how well `align` recovers a known view.

python benchmarks/field_files.py $HEATCOUNT_DATA/msrs
"""

import io
from collections.abc import Callable

import numpy as np
import typer
from PIL import Image as Pillow

from heatcount import Counter, open_dataset
from heatcount.imaging.alignment import warp
from heatcount.imaging.alignment_search import align_pairs
from heatcount.imaging.pair import Pair

CENTRAL, MOST_SHIFT = 0.6, 40


def saved(pixels: np.ndarray, kind: str, orientation: int = 1) -> bytes:
    content, exif = io.BytesIO(), Pillow.Exif()
    exif[274] = orientation
    Pillow.fromarray(pixels).save(content, kind, exif=exif, quality=95)
    return content.getvalue()


FORMS: dict[str, Callable[[np.ndarray], bytes]] = {
    "16-bit PNG, 7000–9000": lambda grey: saved(np.rint(7000 + grey * (2000 / 255)).astype(np.uint16), "PNG"),
    "float TIFF, 5–40 °C": lambda grey: saved((5 + grey * (35 / 255)).astype(np.float32), "TIFF"),
    "JPEG, rotated by EXIF": lambda grey: saved(np.rot90(grey), "JPEG", orientation=6),
}


def compare_forms(pairs: list[Pair]) -> None:
    counter = Counter("lite")
    plain = np.array([counter.count_pair(pair).count for pair in pairs])
    print(f"As 8-bit, {len(pairs)} pairs count {plain.mean():.2f} people on average ({counter.runtime.description}).")
    for name, form in FORMS.items():
        counts = np.array([counter.count(pair.rgb, form(pair.frame[..., 0])).count for pair in pairs])
        print(f"  {name}: {np.abs(counts - plain).mean():.2f} away on average")
    noise = np.random.default_rng(0).normal(8000, 5, (512, 640)).round().astype(np.uint16)
    print(f"A 16-bit frame of sensor noise counts {counter.count(thermal=saved(noise, 'PNG')).count:.2f}.")


def estimate(pairs: list[Pair], shift: np.ndarray) -> tuple[np.ndarray, bool]:
    """Align a narrowed, shifted thermal view. Returns the error across the view, and whether it was sure."""
    size, truth = pairs[0].size, np.diag([CENTRAL, CENTRAL, 1])
    truth[:2, 2] = np.multiply(size, (1 - CENTRAL) / 2) + shift
    found = align_pairs(Pair(pair.rgb, warp(pair.frame, truth, size)) for pair in pairs)
    grid = np.array([(size[0] * x / 20, size[1] * y / 20, 1) for x in range(1, 20, 2) for y in range(1, 20, 2)]).T
    return (found.matrix(size, size) - truth) @ grid, found.doubt is None


def compare_alignments(pairs: list[Pair], together: int, title: str) -> None:
    rng, groups = np.random.default_rng(0), len(pairs) // together
    trials = [estimate(pairs[first::groups], rng.uniform(-MOST_SHIFT, MOST_SHIFT, 2)) for first in range(groups)]
    offsets, sure = (np.array(column) for column in zip(*trials, strict=True))
    errors, scatter = (np.linalg.norm(each, axis=1).mean(axis=1) for each in (offsets, offsets - np.median(offsets, 0)))
    print(
        f"Aligning {title}, {groups} trials: median error {np.median(errors):.1f} pixels, or {np.median(scatter):.1f} "
        f"less the shared part. Sure in {sure.sum()}, the worst of them {errors[sure].max(initial=0):.1f} off."
    )


def main(data: str, split: str = "val") -> None:
    pairs = [sample.read() for sample in open_dataset(data).split(split)]
    compare_forms(pairs)
    compare_alignments(pairs, 1, "from one pair")
    compare_alignments(pairs, 5, "from five pairs")
    # The errors above include however far the data set's own pairs are out of line. These have no such part.
    compare_alignments([Pair(pair.rgb, 255 - pair.filled()[0]) for pair in pairs[::3]], 1, "a photo with its negative")


if __name__ == "__main__":
    typer.run(main)
