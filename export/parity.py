"""Comparing an exported model with PyTorch, at sizes and batch sizes other than the traced one."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from heatcount.data.synthetic import synthetic_scene
from heatcount.images import Image
from heatcount.pairs import Pair
from heatcount.runtimes import Runtime

Batch = tuple[Image, Image]

_SYNTHETIC_SIZES = ((320, 240), (203, 301), (97, 65))


@dataclass(frozen=True)
class Tolerance:
    """The mean count difference may be `relative` times the mean count, or `floor` people if that is more."""

    relative: float
    floor: float

    def scaled_to(self, relative: float) -> "Tolerance":
        """The floor moves with it, so that a stricter limit also holds in sparse scenes."""
        return Tolerance(relative, self.floor * relative / self.relative)


TOLERANCES = {"fp32": Tolerance(0.001, 0.001), "int8": Tolerance(0.05, 0.1)}
# A map can be wrong and still have the right sum. Its cells' errors do not cancel, so they get more room.
_DENSITY_ALLOWANCE = 10


@dataclass(frozen=True)
class Parity:
    images: int
    shapes: list[list[int]]
    """Batch, height and width."""
    mean_count: float
    mean_count_difference: float
    max_count_difference: float
    max_density_difference: float
    mean_misplaced: float
    """The sum over an image's cells of the absolute difference."""
    allowed_count_difference: float

    @property
    def passed(self) -> bool:
        allowed = self.allowed_count_difference
        return self.mean_count_difference <= allowed and self.mean_misplaced <= _DENSITY_ALLOWANCE * allowed


def compare(reference: Runtime, exported: Runtime, batches: Iterable[Batch], tolerance: Tolerance) -> Parity:
    shapes, counts, differences = set(), [], list[np.ndarray]()
    for rgb, thermal in batches:
        wanted, found = reference.predict(rgb, thermal), exported.predict(rgb, thermal)
        shapes.add(rgb.shape[:3])
        counts.extend(wanted.sum(axis=(1, 2, 3), dtype=np.float64))
        differences.extend(found - wanted if found.shape == wanted.shape else np.full_like(wanted, np.inf))
    count_differences = [abs(difference.sum(dtype=np.float64)) for difference in differences]
    return Parity(
        images=len(counts),
        shapes=[list(shape) for shape in sorted(shapes)],
        mean_count=float(np.mean(counts)),
        mean_count_difference=float(np.mean(count_differences)),
        max_count_difference=float(np.max(count_differences)),
        max_density_difference=float(np.max([np.abs(difference).max() for difference in differences])),
        mean_misplaced=float(np.mean([np.abs(difference).sum() for difference in differences])),
        allowed_count_difference=max(tolerance.relative * float(np.mean(counts)), tolerance.floor),
    )


def synthetic_pairs() -> list[Pair]:
    rng = np.random.default_rng(0)
    scenes = [synthetic_scene(rng, *size, people=12, night=False) for size in _SYNTHETIC_SIZES]
    return [Pair(scene.rgb, scene.thermal) for scene in scenes]


def parity_batches(pairs: Sequence[Pair]) -> Iterator[Batch]:
    """Each pair whole, then a batch of three odd portrait windows of the last."""
    for pair in pairs:
        rgb, thermal = pair.filled()
        yield rgb[None], thermal[None]
    height = (rgb.shape[0] - 1) | 1
    width = (min(height, rgb.shape[1]) // 2) | 1
    lefts = np.linspace(0, rgb.shape[1] - width, 3).astype(int)
    rgbs, thermals = (np.stack([image[:height, left : left + width] for left in lefts]) for image in (rgb, thermal))
    yield rgbs, thermals
