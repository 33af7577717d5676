"""One scene of a data set. Nothing is opened until it is asked for, so hidden labels stay unread."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from heatcount.alignment import scaling
from heatcount.console import notify
from heatcount.data.labels import Label, read_label
from heatcount.errors import HeatcountError, ImageError
from heatcount.images import read_header
from heatcount.pairs import Camera, Pair


@dataclass(frozen=True)
class Sample:
    id: str
    rgb: Path | None
    thermal: Path | None
    label_path: Path | None = None
    parse_label: Callable[[Path], Label] | None = None
    camera: Camera = field(default_factory=Camera)

    @property
    def labeled(self) -> bool:
        return self.label_path is not None

    @property
    def frame_path(self) -> Path:
        path = self.thermal or self.rgb
        assert path is not None
        return path

    def read(self) -> Pair:
        return Pair.read(self.rgb, self.thermal, self.camera)

    def label(self) -> Label:
        if self.label_path is None or self.parse_label is None:
            raise HeatcountError(f"{self.frame_path} has no label file.")
        label = read_label(self.label_path, self.parse_label)
        return replace(label, points=self._in_frame(label), drawn_on=None, drawn_size=None) if label.drawn_on else label

    def _in_frame(self, label: Label) -> np.ndarray:
        assert label.drawn_on is not None
        size, frame = (read_header(path).upright_size for path in (label.drawn_on, self.frame_path))
        width, height = label.drawn_size or size
        if (width, height) != (1, 1) and abs(width * size[1] - height * size[0]) > 0.02 * height * size[0]:
            raise HeatcountError(
                f"{self.label_path} takes {label.drawn_on.name} to be {width:.0f}×{height:.0f}, and upright it is "
                f"{size[0]}×{size[1]}. If the tool ignored EXIF rotation, remove that from the image."
            )
        aligned = self.camera.alignment if label.drawn_on != self.frame_path else None
        to_frame = np.linalg.inv(aligned.matrix(size, frame)) if aligned else scaling(size, frame)
        points = (label.points * size / (width, height)) @ to_frame[:2, :2].T + to_frame[:2, 2]
        # The thermal camera does not see the others.
        return points[((points >= 0) & (points <= frame)).all(axis=1)] if aligned else points

    def points(self) -> np.ndarray:
        """`[people, 2]`: x to the right and y down, in the frame's pixels."""
        return self.label().points

    def known_points(self) -> np.ndarray:
        """For cropping and drawing, never for counting: an unlabelled sample has none."""
        return self.points() if self.labeled else np.empty((0, 2))

    def without_label(self) -> "Sample":
        return replace(self, label_path=None, parse_label=None)


def readable_pairs(samples: Iterable[Sample]) -> Iterator[tuple[Sample, Pair]]:
    """For unlabelled frames, of which one can be spared: a damaged image is reported and left out."""
    for sample in samples:
        try:
            pair = sample.read()
        except ImageError as error:
            notify(f"Warning: left out {sample.id}. {error}")
            continue
        yield sample, pair


def spread(samples: list[Sample], count: int) -> list[Sample]:
    """At most `count`, evenly spaced: neighbours in a list are often frames of one scene."""
    return [samples[index] for index in np.linspace(0, len(samples) - 1, min(count, len(samples))).astype(int)]


def benchmark_order(sample_id: str) -> str:
    """The benchmark sorts its file names, and the suffix matters: 1000_RGB.jpg comes before 100_RGB.jpg."""
    return f"{sample_id}_RGB.jpg"
