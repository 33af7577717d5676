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
    """How an exported model's output differs from PyTorch's. Counts and differences are in people."""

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
        """Whether both the counts and the density maps are within the tolerance."""
        allowed = self.allowed_count_difference
        return self.mean_count_difference <= allowed and self.mean_misplaced <= _DENSITY_ALLOWANCE * allowed

    @property
    def fault(self) -> str:
        """Why it did not pass, as the end of a sentence."""
        if not np.isfinite(self.mean_misplaced):
            return "its maps have another shape than PyTorch's, or values that overflow or are not numbers."
        return (
            f"it differs from PyTorch by {self.mean_count_difference:.4g} people an image "
            f"({self.allowed_count_difference:.4g} allowed), and its map by {self.mean_misplaced:.4g}."
        )


def compare(reference: Runtime, exported: Runtime, batches: Iterable[Batch], tolerance: Tolerance) -> Parity:
    """Run both on every batch. A density map of the wrong shape counts as infinitely wrong."""
    shapes = set()
    counts: list[float] = []
    differences: list[np.ndarray] = []
    for rgb, thermal in batches:
        wanted = reference.predict(rgb, thermal)[:, :1]
        found = exported.predict(rgb, thermal)[:, :1]
        shapes.add(rgb.shape[:3])
        counts.extend(wanted.sum(axis=(1, 2, 3), dtype=np.float64))
        if found.shape == wanted.shape:
            differences.extend(found - wanted)
        else:
            differences.extend(np.full_like(wanted, np.inf))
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
    """The same few scenes of different sizes every time, for an export that is given no images."""
    rng = np.random.default_rng(0)
    scenes = [synthetic_scene(rng, *size, people=12, night=False) for size in _SYNTHETIC_SIZES]
    return [Pair(scene.rgb, scene.thermal) for scene in scenes]


def parity_batches(pairs: Sequence[Pair], metadata: ModelMetadata) -> Iterator[Batch]:
    """Each pair whole, then a batch of three odd portrait windows of the last; all fitted as `Counter` would."""
    for pair in pairs:
        resized = shrunk(pair, metadata)
        rgb, thermal = padded(resized, metadata)
        yield rgb[None], thermal[None]
    frame_width, frame_height = resized.size
    # Setting the lowest bit makes a side odd.
    height = (frame_height - 1) | 1
    width = (min(height, frame_width) // 2) | 1
    filled = Pair(*resized.filled())
    rgb_windows = []
    thermal_windows = []
    for left in np.linspace(0, frame_width - width, 3).astype(int):
        crop = itemgetter(np.s_[:height, left : left + width])
        rgb, thermal = padded(filled.mapped(crop), metadata)
        rgb_windows.append(rgb)
        thermal_windows.append(thermal)
    yield np.stack(rgb_windows), np.stack(thermal_windows)


def game_change(reference: Runtime, exported: Runtime, samples: Sequence[Sample]) -> dict[str, Any]:
    """GAME(0–3) of each model on labelled samples, and the exported model's minus PyTorch's."""
    before = evaluate(Counter(reference), tracked(samples, "Scoring")).game
    after = evaluate(Counter(exported), tracked(samples, "Scoring")).game
    return {
        "samples": len(samples),
        "pytorch": before,
        "exported": after,
        "change": np.subtract(after, before).tolist(),
    }
