"""One camera's frames, checked before any time is spent on them."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from heatcount.console import notify
from heatcount.data import DataSource, Sample, open_dataset
from heatcount.data.sample import spread
from heatcount.errors import HeatcountError
from heatcount.files import write_bytes
from heatcount.imaging.pixels import Modality
from heatcount.sources.folders import natural_order
from heatcount.sources.footage import Footage

DEFAULT_MINUTES = 15

Source = str | os.PathLike[str] | DataSource

# Of the frame's side. A head at the very edge may be clicked just outside it.
_EDGE_TOLERANCE = 0.02
_MOST_STRAYS = 0.05


@dataclass(frozen=True)
class CameraFrames:
    """Any of the three lists may be empty."""

    source: DataSource
    labeled: list[Sample]
    """In the order of their names, which is usually the order in time."""
    unlabeled: list[Sample]
    videos: list[Footage]

    @property
    def name(self) -> str:
        return self.source.path.resolve().name

    @classmethod
    def open(cls, source: Source, more_unlabeled: Sequence[Source] = ()) -> "CameraFrames":
        parsed = DataSource.parse(source)
        if parsed.is_video:
            camera_frames = cls.of(parsed, [], [])
            camera_frames._add(parsed)
        else:
            camera_frames = cls._of_dataset(source)
        for extra in more_unlabeled:
            camera_frames._add(DataSource.parse(extra))
        return camera_frames

    @classmethod
    def _of_dataset(cls, source: Source) -> "CameraFrames":
        dataset = open_dataset(source)
        frames = dataset.own_frames()
        labeled = [sample for sample in frames if sample.labeled]
        dataset.check_labels(labeled)
        for warning in dataset.warnings(frames):
            notify(f"Warning: {warning.message}")
        return cls.of(dataset.source, labeled, [sample for sample in frames if not sample.labeled])

    @classmethod
    def of(cls, source: DataSource, labeled: list[Sample], unlabeled: list[Sample]) -> "CameraFrames":
        _check_labels(labeled, source.path)
        return cls(source, sorted(labeled, key=lambda sample: natural_order(sample.id)), list(unlabeled), [])

    def unlabeled_frames(self, most: int, folder: Path) -> list[Sample]:
        """Up to about `most`, evenly spaced. The frames taken from videos are written into `folder`."""
        frames = sorted(self.unlabeled, key=lambda sample: natural_order(str(sample.frame_path)))
        for index, video in enumerate(self.videos if most else ()):
            frames += _extract(video, most, folder / str(index))
        return spread(frames, most)

    def _add(self, source: DataSource) -> None:
        """It is the same camera, so what is known of the first frames holds for it too."""
        lone: Modality | None = source.lone
        if lone is None and len({(sample.rgb is None, sample.thermal is None) for sample in self.labeled}) == 1:
            first = self.labeled[0]
            lone = "thermal" if first.rgb is None else "rgb" if first.thermal is None else None
        settings = source.camera_settings().over(self.source.camera_settings())
        if source.is_video:
            self.videos.append(Footage(source.path, settings, lone))
            notify(f"Reading {self.videos[-1].describe()}.")
            return
        known = {sample.frame_path.resolve() for sample in self.labeled + self.unlabeled}
        for sample in open_dataset(source.model_copy(update={"lone": lone})).own_frames():
            if sample.frame_path.resolve() not in known:
                self.unlabeled.append(sample.without_label().with_camera_settings(settings))


def _extract(video: Footage, most: int, folder: Path) -> list[Sample]:
    samples = []
    for number, pair in video.frames(most):
        files = video.as_files(number, pair, folder)
        for path, content in files.items():
            write_bytes(path, content)
        paths = list(files)
        rgb = None if pair.rgb is None else paths[0]
        thermal = None if pair.thermal is None else paths[-1]
        samples.append(Sample(f"{video.name}-{number:06}", rgb, thermal))
    return samples


def _check_labels(labeled: list[Sample], path: Path) -> None:
    if not labeled:
        return
    if len(labeled) == 1:
        raise HeatcountError(
            f"Only one frame in {path} is labelled, so none would be left to judge the result by. "
            "Label at least two, and better ten: `heatcount suggest` chooses them."
        )
    _check_inside(labeled)
    if not any(len(sample.points()) for sample in labeled):
        raise HeatcountError(
            f"Every labelled frame in {path} is empty, which would teach the model to count nobody. "
            "Label some frames with people in them: `heatcount suggest` chooses them."
        )


def _check_inside(labeled: list[Sample]) -> None:
    """Real labels have a stray point here and there. Many mean that they were drawn at another size."""
    strays = {sample: _points_outside(sample) for sample in labeled}
    worst = max(labeled, key=lambda sample: len(strays[sample]))
    if not len(strays[worst]):
        return
    outside = sum(len(points) for points in strays.values())
    total = sum(len(sample.points()) for sample in labeled)
    x, y = strays[worst][0]
    width, height = worst.read().size
    fault = f"{worst.label_path} has a point at ({x:g}, {y:g}), outside the frame of {width}×{height}"
    if outside > _MOST_STRAYS * total:
        raise HeatcountError(
            f"{fault}, as are {outside} of all {total} points. "
            f"Points are x, y in the pixels of {worst.frame_path.name}: were they drawn at another size?"
        )
    notify(f"Warning: {fault}. Such points, {outside} of {total}, count at the nearest edge.")


def _points_outside(sample: Sample) -> np.ndarray:
    points, size = sample.points(), np.array(sample.read().size)
    if len(points) and ((points > 0) & (points < 1)).all():
        raise HeatcountError(f"The points in {sample.label_path} all lie between 0 and 1. Give them in pixels.")
    outside = (points < -_EDGE_TOLERANCE * size) | (points > (1 + _EDGE_TOLERANCE) * size)
    return points[outside.any(axis=1)]
