"""A folder with one camera's frames as numbered images."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from heatcount.errors import HeatcountError
from heatcount.files import read_bytes
from heatcount.imaging.file_formats import decode_stored
from heatcount.sources.folders import image_files, natural_order
from heatcount.sources.interface import FrameSource
from heatcount.sources.pairing import pair_files


class FrameFolder(FrameSource):
    """In the order of their numbers, so that frame 9 comes before frame 10."""

    @staticmethod
    def accepts(path: Path) -> bool:
        return path.is_dir()

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self._files = sorted((path / name for name in image_files(path)), key=lambda file: natural_order(str(file)))
        if not self._files:
            raise HeatcountError(f"{path} holds no image. Give a video, or a folder of one camera's frames.")
        if any(scene.rgb and scene.thermal for scene in pair_files(self._files).scenes):
            raise HeatcountError(f"{path} holds both cameras' images. Count it with `heatcount count {path}`.")
        self.frames = len(self._files)

    def read(self) -> Iterator[tuple[float | None, np.ndarray]]:
        for file in self._files:
            stored = decode_stored(read_bytes(file), str(file))
            self.damaged_frames += bool(stored.damage)
            yield None, stored.pixels
