"""Video files as frames with times, read one at a time, and two recordings paired by those times."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from heatcount.errors import HeatcountError
from heatcount.files import atomic_path
from heatcount.images import MAX_PIXELS, Image, resize
from heatcount.pairs import Camera, InputWarning, Pair
from heatcount.thermal_scaling import SteadyRange

# Failures are reported here, with the file's name.
os.environ.setdefault("OPENCV_FFMPEG_LOGLEVEL", "-8")

_GREY_16 = int.from_bytes(b"Y1\0\x10", "little")
_CODECS = {".mp4": "mp4v", ".avi": "MJPG", ".webm": "VP80"}


class Frame(NamedTuple):
    seconds: float
    pixels: np.ndarray


class Recording:
    def __init__(self, path: Path, offset: float = 0) -> None:
        if not path.is_file():
            raise HeatcountError(f"{path} does not exist. Give a video file.")
        self.path, self._offset = path, offset
        self._capture = cv2.VideoCapture(os.fspath(path.resolve()), cv2.CAP_FFMPEG)
        get = self._capture.get
        self.fps, self.frames = get(cv2.CAP_PROP_FPS), max(0, int(get(cv2.CAP_PROP_FRAME_COUNT)))
        if not self._capture.isOpened() or self.fps <= 0:
            raise HeatcountError(f"{path} is not a readable video. Use MP4, MOV, AVI, MKV or WebM.")
        if get(cv2.CAP_PROP_FRAME_WIDTH) * get(cv2.CAP_PROP_FRAME_HEIGHT) > MAX_PIXELS:
            raise HeatcountError(f"{path} has frames over the limit of {MAX_PIXELS // 10**6} megapixels.")
        if get(cv2.CAP_PROP_CODEC_PIXEL_FORMAT) == _GREY_16:
            self._capture.set(cv2.CAP_PROP_CONVERT_RGB, 0)
        self.cut_short_at: float | None = None
        self.frames_read = 0

    def __iter__(self) -> Iterator[Frame]:
        seconds = None
        while (read := self._capture.read())[0]:
            stamp = self._capture.get(cv2.CAP_PROP_POS_MSEC) / 1000
            # A bare stream has no time stamps.
            seconds = stamp if seconds is None or stamp > seconds else seconds + 1 / self.fps
            pixels = read[1]
            self.frames_read += 1
            yield Frame(seconds + self._offset, cv2.cvtColor(pixels, cv2.COLOR_BGR2RGB) if pixels.ndim == 3 else pixels)
        self._capture.release()
        if seconds is None:
            raise HeatcountError(f"{self.path} has no frame that can be decoded. Convert it to H.264 in MP4.")
        if seconds + 1 / self.fps < 0.95 * self.frames / self.fps - 0.5:
            self.cut_short_at = seconds


def paired_frames(
    rgb: Recording | None, thermal: Recording | None, camera: Camera, every: float = 0
) -> Iterator[tuple[float, Pair]]:
    """The thermal frames, at most one in `every` seconds, each with the visible frame nearest in time."""
    clock = thermal or rgb
    assert clock is not None
    nearest = _Nearest(rgb, 1 / min(rgb.fps, clock.fps)) if rgb and thermal else None
    steady, last_slot = SteadyRange(), None
    for seconds, pixels in clock:
        slot = (seconds + 0.01 / clock.fps) // every if every else seconds
        if slot == last_slot:
            continue
        last_slot = slot
        if not thermal:
            yield seconds, Pair.read(pixels)
            continue
        needs_range = pixels.dtype != np.uint8 and not camera.thermal_range
        scaled = replace(camera, thermal_range=steady.at(seconds, pixels)) if needs_range else camera
        partner = nearest.to(seconds) if nearest else None
        pair = Pair.read(partner, pixels, scaled)
        if nearest and partner is None:
            alone = InputWarning("unpaired", "The visible recording has no frame at this time.")
            pair = replace(pair, warnings=(*pair.warnings, alone))
        yield seconds, pair


class _Nearest:
    def __init__(self, recording: Recording, tolerance: float) -> None:
        self._frames, self._tolerance = iter(recording), tolerance
        self._current, self._next = next(self._frames), next(self._frames, None)

    def to(self, seconds: float) -> np.ndarray | None:
        while self._next and abs(self._next.seconds - seconds) <= abs(self._current.seconds - seconds):
            self._current, self._next = self._next, next(self._frames, None)
        return self._current.pixels if abs(self._current.seconds - seconds) <= self._tolerance else None


class VideoWriter:
    """Repeats or skips frames so that the result keeps the recording's time."""

    def __init__(self, path: Path, fps: float) -> None:
        self._path, self._fps, self._written = path, fps, 0
        self._writer: cv2.VideoWriter | None = None
        self._start, self._size = 0.0, (0, 0)

    def write(self, seconds: float, image: Image) -> None:
        if self._writer is None:
            # The codecs need even sides.
            self._start, self._size = seconds, (image.shape[1] + 1 & ~1, image.shape[0] + 1 & ~1)
            codec = cv2.VideoWriter.fourcc(*_CODECS[self._path.suffix.lower()])
            self._writer = cv2.VideoWriter(os.fspath(self._path.resolve()), codec, self._fps, self._size)
            if not self._writer.isOpened():
                raise HeatcountError(f"A {self._path.suffix} video cannot be written in {self._path.parent}.")
        pixels = cv2.cvtColor(resize(image, *self._size), cv2.COLOR_RGB2BGR)
        while self._written <= round((seconds - self._start) * self._fps):
            self._writer.write(pixels)
            self._written += 1

    def close(self) -> None:
        if self._writer:
            self._writer.release()


@contextmanager
def writing_video(path: Path, fps: float) -> Iterator[VideoWriter]:
    if path.suffix.lower() not in _CODECS:
        raise HeatcountError(f"Video cannot be written as '{path.suffix}'. End the name with {', '.join(_CODECS)}.")
    with atomic_path(path) as partial:
        writer = VideoWriter(partial, fps)
        try:
            yield writer
        finally:
            writer.close()
