"""One scene of a data set. Nothing is opened until it is asked for, so hidden labels stay unread."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from heatcount.console import notify
from heatcount.data.labels import Label, LabelParser, as_points, point_in_box, read_label
from heatcount.errors import HeatcountError, ImageError
from heatcount.imaging.camera_settings import CameraSettings
from heatcount.imaging.frame_transform import upright_places
from heatcount.imaging.headers import Header, read_header
from heatcount.imaging.pair import Pair

_SHAPE_TOLERANCE = 0.02
_IN_SHARES = (1, 1)


@dataclass(frozen=True)
class Sample:
    """Its files. Either image may be absent, and so may the label.

    >>> from heatcount import open_dataset
    >>> sample = open_dataset("scenes").split("test")[0]
    >>> sample.labeled, sample.read().size, sample.points().shape[1]
    (True, (320, 240), 2)
    """

    id: str
    rgb: Path | None
    thermal: Path | None
    label_path: Path | None = None
    parse_label: LabelParser | None = None
    camera_settings: CameraSettings = field(default_factory=CameraSettings)

    @property
    def labeled(self) -> bool:
        """Whether it has a label file. Without one it is unlabelled, never empty."""
        return self.label_path is not None

    @property
    def frame_path(self) -> Path:
        """The image whose pixels the points are in: the thermal one where there is one."""
        path = self.thermal or self.rgb
        assert path is not None
        return path

    def read(self) -> Pair:
        """Decode its images."""
        return Pair.read(self.rgb, self.thermal, self.camera_settings)

    def label(self) -> Label:
        """Its points, boxes and ignored areas in the frame's pixels, whichever image and size they were drawn on.

        >>> from heatcount import open_dataset
        >>> label = open_dataset("scenes").split("test")[0].label()
        >>> label.boxes, label.ignored, label.ignored_mask((320, 240)).shape
        (None, (), (240, 320))
        """
        if self.label_path is None or self.parse_label is None:
            raise HeatcountError(f"{self.frame_path} has no label file.")
        label = read_label(self.label_path, self.parse_label)
        if label.drawn_on is not None:
            label = self._in_picture(label, label.drawn_on)
        transform = self.camera_settings.transform
        if transform.is_identity:
            return label
        picture_size = read_header(self.frame_path).upright_size
        return _turned(label, lambda places: transform.places(places, picture_size))

    def points(self) -> np.ndarray:
        """`[people, 2]`: x to the right and y down, in the frame's pixels."""
        return self.label().points

    def known_points(self) -> np.ndarray:
        """For cropping and drawing, never for counting: an unlabelled sample has none."""
        return self.points() if self.labeled else np.empty((0, 2))

    def without_label(self) -> "Sample":
        """No later code can then read the label."""
        return replace(self, label_path=None, parse_label=None)

    def with_camera_settings(self, settings: CameraSettings) -> "Sample":
        """With those of the `settings` that its data set does not give."""
        return replace(self, camera_settings=self.camera_settings.over(settings))

    def _in_picture(self, label: Label, image: Path) -> Label:
        """From the pixels of `image` to those of the frame's file."""
        frame_size = read_header(self.frame_path).upright_size
        # Both images may have the label's name. Its size then says which it was drawn on.
        other_size = label.drawn_size not in (None, _IN_SHARES, frame_size)
        if self.rgb and other_size and label.drawn_size == read_header(self.rgb).upright_size:
            image = self.rgb
        header = read_header(image)
        label = replace(self._upright(label, image, header), drawn_on=None, drawn_size=None)
        alignment = self.camera_settings.alignment
        if image == self.frame_path or alignment is None:
            return _moved(label, lambda places: places * np.divide(frame_size, header.upright_size))
        to_frame = np.linalg.inv(alignment.matrix(header.upright_size, frame_size))
        label = _moved(label, lambda places: places @ to_frame[:2, :2].T + to_frame[:2, 2])
        # The thermal camera does not see the others.
        seen = ((label.points >= 0) & (label.points <= frame_size)).all(axis=1)
        boxes = None if label.boxes is None else label.boxes[seen]
        return replace(label, points=label.points[seen], boxes=boxes)

    def _upright(self, label: Label, image: Path, header: Header) -> Label:
        """In the pixels of `image` after its EXIF rotation."""
        size = header.upright_size
        drawn = label.drawn_size or size
        if drawn == _IN_SHARES or _same_shape(drawn, size):
            return _moved(label, lambda places: places * np.divide(size, drawn))
        if _same_shape(drawn, (header.width, header.height)):
            # The tool ignored the EXIF rotation.
            return _turned(label, lambda places: upright_places(places / drawn, header.orientation) * size)
        raise HeatcountError(
            f"{self.label_path} takes {image.name} to be {drawn[0]:.0f}×{drawn[1]:.0f}, and upright it is "
            f"{size[0]}×{size[1]}. If the image was cropped, or lost its EXIF rotation, label it again."
        )


def _moved(label: Label, move: Callable[[np.ndarray], np.ndarray]) -> Label:
    """`move` maps `[places, 2]` x, y. A box becomes the box around its moved corners."""
    boxes = label.boxes
    if boxes is not None:
        corners = boxes[:, [0, 1, 2, 1, 2, 3, 0, 3]].reshape(-1, 2)
        moved_corners = move(corners).reshape(-1, 4, 2)
        boxes = np.hstack([moved_corners.min(axis=1), moved_corners.max(axis=1)])
    ignored = tuple(move(polygon) for polygon in label.ignored)
    return replace(label, points=move(label.points), boxes=boxes, ignored=ignored)


def _turned(label: Label, turn: Callable[[np.ndarray], np.ndarray]) -> Label:
    """As `_moved`, for a label that was drawn with its people on their sides or heads. Each box gets a new top."""
    label = _moved(label, turn)
    if label.boxes is None:
        return label
    points = [point_in_box(left, top, right, bottom, label.point_height) for left, top, right, bottom in label.boxes]
    return replace(label, points=as_points(points))


def _same_shape(first: tuple[float, float], second: tuple[float, float]) -> bool:
    return abs(first[0] * second[1] - first[1] * second[0]) <= _SHAPE_TOLERANCE * first[1] * second[0]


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
    indices = np.linspace(0, len(samples) - 1, min(count, len(samples))).astype(int)
    return [samples[index] for index in indices]


def benchmark_order(sample_id: str) -> str:
    """The benchmark sorts its file names, and the suffix matters: 1000_RGB.jpg comes before 100_RGB.jpg."""
    return f"{sample_id}_RGB.jpg"
