"""One scene of a data set. Nothing is opened until it is asked for, so hidden labels stay unread."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from heatcount.data.labels import Label, read_label
from heatcount.errors import HeatcountError
from heatcount.pairs import Pair


@dataclass(frozen=True)
class Sample:
    id: str
    rgb: Path | None
    thermal: Path | None
    label_path: Path | None = None
    parse_label: Callable[[Path], Label] | None = None

    @property
    def labeled(self) -> bool:
        return self.label_path is not None

    @property
    def frame_path(self) -> Path:
        path = self.thermal or self.rgb
        assert path is not None
        return path

    def read(self) -> Pair:
        return Pair.read(self.rgb, self.thermal)

    def label(self) -> Label:
        if self.label_path is None or self.parse_label is None:
            raise HeatcountError(f"{self.frame_path} has no label file.")
        return read_label(self.label_path, self.parse_label)

    def points(self) -> np.ndarray:
        """`[people, 2]`: x to the right and y down, in the frame's pixels."""
        return self.label().points

    def known_points(self) -> np.ndarray:
        """For cropping and drawing, never for counting: an unlabelled sample has none."""
        return self.points() if self.labeled else np.empty((0, 2))

    def without_label(self) -> "Sample":
        return replace(self, label_path=None, parse_label=None)


def spread(samples: list[Sample], count: int) -> list[Sample]:
    """At most `count`, evenly spaced: neighbours in a list are often frames of one scene."""
    return [samples[index] for index in np.linspace(0, len(samples) - 1, min(count, len(samples))).astype(int)]


def benchmark_order(sample_id: str) -> str:
    """The benchmark sorts its file names, and the suffix matters: 1000_RGB.jpg comes before 100_RGB.jpg."""
    return f"{sample_id}_RGB.jpg"
