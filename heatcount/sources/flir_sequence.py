"""FLIR's `.seq` recordings: one FFF container after another, each with a raw frame and its time."""

import mmap
import struct
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from heatcount.imaging.flir import FLIR_FILE_MARK, FlirFrame
from heatcount.sources.interface import FrameSource


class FlirSequence(FrameSource):
    """The file is mapped, not loaded, for it may be gigabytes long."""

    @staticmethod
    def accepts(path: Path) -> bool:
        with path.open("rb") as file:
            return file.read(len(FLIR_FILE_MARK)) == FLIR_FILE_MARK

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        times = [container.time() for container in self._containers()]
        self.frames = len(times)
        if times and times[0] is not None and times[-1] is not None and times[-1] > times[0]:
            self.fps = (len(times) - 1) / (times[-1] - times[0])

    def read(self) -> Iterator[tuple[float | None, np.ndarray]]:
        for container in self._containers():
            try:
                pixels = container.raw()
            except (ValueError, struct.error, OSError, SyntaxError):
                self.damaged_frames += 1
                continue
            yield container.time(), pixels

    def _containers(self) -> Iterator[FlirFrame]:
        with self.path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
            start = 0
            while start >= 0:
                try:
                    container = FlirFrame(data, start)
                except struct.error:
                    container = None
                if container is None or container.end > len(data):
                    self.cut_short = True
                    return
                yield container
                start = data.find(FLIR_FILE_MARK, max(container.end, start + 1))
