"""The frames in an upload: a labelled set, a camera's folder of images, videos, or all of those."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import numpy as np

from heatcount.data.dataset import open_dataset
from heatcount.data.discovery import find_listings
from heatcount.data.folders import UNSPLIT
from heatcount.data.sample import Sample
from heatcount.data.unread import find_unread
from heatcount.errors import HeatcountError
from heatcount.imaging.camera_settings import CameraSettings
from heatcount.imaging.pair import Pair
from heatcount.serve.jobs.sources import upload_source
from heatcount.serve.sets.frame_sets import MOST_POINTS
from heatcount.sources.folders import VIDEO_SUFFIXES, all_files, natural_order, pair_folder, with_known_modality
from heatcount.sources.footage import Footage
from heatcount.sources.pairing import pair_files

MOST_VIDEO_FRAMES = 150
"""From each video, evenly spaced."""


class UploadedFrame(NamedTuple):
    """With its label, if it came with one."""

    name: str
    split: str
    pair: Pair
    points: np.ndarray | None = None
    confirmed: bool = False


class UploadedFrames:
    """`faults` gathers a sentence for each file that is not used. One bad file never stops the others."""

    def __init__(self, folder: Path, options: str, settings: CameraSettings) -> None:
        """`options` are a data set's, as after `DATA::`."""
        self.folder = folder
        self.faults: list[str] = []
        self._source = upload_source(options, folder)
        self._settings = self._source.camera_settings().over(settings)
        self._samples = self._labeled_set() or self._loose_images()
        self.expected = len(self._samples)
        self._videos: list[Footage] = []
        paths = [path for path in all_files(folder) if path.suffix.lower() in VIDEO_SUFFIXES]
        for scene in pair_files(paths).scenes:
            with self._noting_fault():
                video = Footage(folder / scene.images[0], self._settings, self._source.lone)
                self.expected += video.expected_frames(MOST_VIDEO_FRAMES)
                self._videos.append(video)

    def read(self, done: Collection[str]) -> Iterator[UploadedFrame]:
        """Those whose names are not among `done`."""
        for name, split, sample in self._samples:
            if name in done:
                continue
            sample = sample.with_camera_settings(self._settings)
            with self._noting_fault():
                yield self._frame_of(sample, name, split)
        for video in self._videos:
            with self._noting_fault():
                yield from (frame for frame in self._frames_of(video) if frame.name not in done)

    @contextmanager
    def _noting_fault(self) -> Iterator[None]:
        try:
            yield
        except HeatcountError as error:
            self.faults.append(str(error))

    def _frame_of(self, sample: Sample, name: str, split: str) -> UploadedFrame:
        pair = sample.read()
        if not sample.labeled:
            return UploadedFrame(name, split, pair)
        label = sample.label()
        # A set cannot store such an area, so it would train as empty ground.
        has_unlabeled_crowd = len(label.ignored) > 0
        if has_unlabeled_crowd:
            self.faults.append(f"{name} is not confirmed: its label leaves out a crowd. Mark those people first.")
        return UploadedFrame(name, split, pair, label.points, confirmed=not has_unlabeled_crowd)

    def _frames_of(self, video: Footage) -> Iterator[UploadedFrame]:
        path = video.thermal or video.rgb
        assert path is not None
        video_name = path.relative_to(self.folder).as_posix()
        for number, pair in video.frames(MOST_VIDEO_FRAMES):
            yield UploadedFrame(f"{video_name}, frame {number}", UNSPLIT, pair)
        self.faults += [warning.message for warning in video.warnings]

    def _labeled_set(self) -> list[tuple[str, str, Sample]]:
        """Empty unless the upload is a data set with labels."""
        try:
            find_listings(self._source)
        except HeatcountError:
            return []
        dataset = open_dataset(self._source)
        samples = [(split, sample) for split, own in dataset.splits.items() for sample in own]
        if not any(sample.labeled for _, sample in samples):
            return []
        samples = [(split, self._with_usable_label(sample)) for split, sample in samples]
        dataset.check_labels([sample for _, sample in samples])
        self.faults += [warning.message for warning in dataset.warnings() if "heatcount video" not in warning.message]
        samples.sort(key=lambda each: natural_order(each[1].id))
        return [(sample.id if split == UNSPLIT else f"{split}/{sample.id}", split, sample) for split, sample in samples]

    def _with_usable_label(self, sample: Sample) -> Sample:
        """A frame whose label cannot be used is still worth having, to be labelled on the page."""
        with self._noting_fault():
            people = len(sample.known_points())
            if people > MOST_POINTS:
                raise HeatcountError(
                    f"{sample.label_path} has {people} people, and a frame holds {MOST_POINTS} at most."
                )
            return sample
        return sample.without_label()

    def _loose_images(self) -> list[tuple[str, str, Sample]]:
        pairing = pair_folder(self.folder)
        images = {self.folder / path for scene in pairing.scenes for path in scene.images}
        unread = find_unread(self.folder, images)
        self.faults += [
            f"{path} was not read: {reason}."
            for path, reason in unread.items()
            if path.suffix.lower() not in VIDEO_SUFFIXES
        ]
        samples = []
        for scene in sorted(pairing.scenes, key=lambda scene: natural_order(scene.name)):
            with self._noting_fault():
                known = with_known_modality(self.folder, scene, self._source.lone)
                rgb = self.folder / known.rgb if known.rgb else None
                thermal = self.folder / known.thermal if known.thermal else None
                samples.append((scene.name, UNSPLIT, Sample(scene.name, rgb, thermal)))
        return samples
