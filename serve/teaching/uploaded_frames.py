"""The frames in an upload: a labelled set, a camera's folder of images, videos, or all of those."""

from collections.abc import Collection, Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from heatcount.data.dataset import open_dataset
from heatcount.data.discovery import find_listings
from heatcount.data.folders import UNSPLIT
from heatcount.data.sample import Sample
from heatcount.data.unread import find_unread
from heatcount.errors import HeatcountError, ImageError
from heatcount.imaging.pair import Camera, Pair
from heatcount.serve.jobs.sources import upload_source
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
    points: np.ndarray | None


class UploadedFrames:
    """`faults` gathers a sentence for each file that is not used."""

    def __init__(self, folder: Path, options: str, camera: Camera) -> None:
        """`options` are a data set's, as after `DATA::`."""
        self.folder = folder
        self.faults: list[str] = []
        self._source = upload_source(options, folder)
        self._camera = self._source.camera().over(camera)
        self._samples = self._labeled_set() or self._loose_images()
        paths = [path for path in all_files(folder) if path.suffix.lower() in VIDEO_SUFFIXES]
        frames = [shot.thermal or shot.rgb or shot.unknown for shot in pair_files(paths).shots]
        self._videos = [Footage(folder / path, self._camera, self._source.lone) for path in frames if path]
        self.expected = len(self._samples) + sum(video.expected_frames(MOST_VIDEO_FRAMES) for video in self._videos)

    def read(self, done: Collection[str]) -> Iterator[UploadedFrame]:
        """Those whose names are not among `done`."""
        for name, split, sample in self._samples:
            if name in done:
                continue
            sample = replace(sample, camera=self._camera)
            try:
                yield UploadedFrame(name, split, sample.read(), sample.points() if sample.labeled else None)
            except ImageError as error:
                self.faults.append(str(error))
        for video in self._videos:
            path = video.thermal or video.rgb
            assert path is not None
            for number, pair in video.frames(MOST_VIDEO_FRAMES):
                name = f"{path.relative_to(self.folder).as_posix()}, frame {number}"
                if name not in done:
                    yield UploadedFrame(name, UNSPLIT, pair, None)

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
        dataset.check_labels([sample for _, sample in samples])
        self.faults += [warning.message for warning in dataset.warnings() if "heatcount video" not in warning.message]
        samples.sort(key=lambda each: natural_order(each[1].id))
        return [(sample.id if split == UNSPLIT else f"{split}/{sample.id}", split, sample) for split, sample in samples]

    def _loose_images(self) -> list[tuple[str, str, Sample]]:
        pairing = pair_folder(self.folder)
        images = {
            self.folder / path for shot in pairing.shots for path in (shot.rgb, shot.thermal, shot.unknown) if path
        }
        unread = find_unread(self.folder, images)
        self.faults += [
            f"{path} was not read: {reason}."
            for path, reason in unread.items()
            if path.suffix.lower() not in VIDEO_SUFFIXES
        ]
        samples = []
        for shot in sorted(pairing.shots, key=lambda shot: natural_order(shot.name)):
            try:
                known = with_known_modality(self.folder, shot, self._source.lone)
            except ImageError as error:
                self.faults.append(str(error))
                continue
            rgb = self.folder / known.rgb if known.rgb else None
            thermal = self.folder / known.thermal if known.thermal else None
            samples.append((shot.name, UNSPLIT, Sample(shot.name, rgb, thermal)))
        return samples
