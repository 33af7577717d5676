"""Comparing an exported model with PyTorch, at sizes and batch sizes other than the traced one."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from operator import itemgetter
from typing import Any

import numpy as np

from heatcount.console import tracked
from heatcount.data import Sample
from heatcount.data.synthetic import synthetic_scene
from heatcount.export.graphs import Batch
from heatcount.imaging.pair import Pair
from heatcount.inference.counter import Counter
from heatcount.inference.input_size import padded, shrunk
from heatcount.inference.metadata import ModelMetadata
from heatcount.inference.runtimes import Runtime
from heatcount.scoring.evaluation import evaluate

_SYNTHETIC_SIZES = ((320, 240), (203, 301), (97, 65))


@dataclass(frozen=True)
class Tolerance:
    """The mean count difference may be `relative` times the mean count, or `floor` people if that is more."""

    relative: float
    floor: float

    def scaled_to(self, relative: float) -> "Tolerance":
        """The floor moves with it, so that a stricter limit also holds in sparse scenes."""
        return Tolerance(relative, self.floor * relative / self.relative)


TOLERANCES = {"fp32": Tolerance(0.001, 0.001), "fp16": Tolerance(0.01, 0.02), "int8": Tolerance(0.05, 0.1)}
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

    @property
    def fault(self) -> str:
        if not np.isfinite(self.mean_misplaced):
            return "its maps have another shape than PyTorch's, or values that overflow or are not numbers."
        return (
            f"it differs from PyTorch by {self.mean_count_difference:.4g} people an image "
            f"({self.allowed_count_difference:.4g} allowed), and its map by {self.mean_misplaced:.4g}."
        )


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
        allowed_count_difference=max(tolerance.relative * float(np.mean(np.abs(counts))), tolerance.floor),
    )


def synthetic_pairs() -> list[Pair]:
    rng = np.random.default_rng(0)
    scenes = [synthetic_scene(rng, *size, people=12, night=False) for size in _SYNTHETIC_SIZES]
    return [Pair(scene.rgb, scene.thermal) for scene in scenes]


def parity_batches(pairs: Sequence[Pair], metadata: ModelMetadata) -> Iterator[Batch]:
    """Each pair whole, then a batch of three odd portrait windows of the last; all fitted as `Counter` would."""
    for pair in (shrunk(pair, metadata) for pair in pairs):
        rgb, thermal = padded(pair, metadata)
        yield rgb[None], thermal[None]
    height = (pair.size[1] - 1) | 1
    width = (min(height, pair.size[0]) // 2) | 1
    windows = [
        padded(Pair(*pair.filled()).mapped(itemgetter(np.s_[:height, left : left + width])), metadata)
        for left in np.linspace(0, pair.size[0] - width, 3).astype(int)
    ]
    rgbs, thermals = (np.stack(images) for images in zip(*windows, strict=True))
    yield rgbs, thermals


def game_change(reference: Runtime, exported: Runtime, samples: Sequence[Sample]) -> dict[str, Any]:
    before, after = (evaluate(Counter(runtime), tracked(samples, "Scoring")).game for runtime in (reference, exported))
    return {
        "samples": len(samples),
        "pytorch": before,
        "exported": after,
        "change": np.subtract(after, before).tolist(),
    }
