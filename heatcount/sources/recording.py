"""One camera's recording, of any kind, as frames on a clock that starts at zero and only goes forward."""

from collections.abc import Iterator
from pathlib import Path

from heatcount.errors import HeatcountError
from heatcount.imaging.reading import InputWarning
from heatcount.sources.interface import Frame
from heatcount.sources.registry import open_frames

DEFAULT_FPS = 1.0
"""For a source that states neither times nor a rate."""


class Recording:
    """`offset` is added to every time. `fps` replaces the file's own rate and time stamps."""

    def __init__(self, path: Path, offset: float = 0, fps: float | None = None) -> None:
        self.path = path
        self._source = open_frames(path)
        self.offset = offset
        self._uses_stamps = fps is None
        self.rate_is_known = bool(fps or self._source.fps)
        self.fps = fps or self._source.fps or DEFAULT_FPS
        self.frames = self._source.frames
        """How many it claims to hold; 0 where it does not say."""
        self.frames_read = 0
        self.cut_short_at: float | None = None

    def __iter__(self) -> Iterator[Frame]:
        seconds = -1 / self.fps
        last_stamp = None
        for stamp, pixels in self._source.read():
            if self._uses_stamps and stamp is not None and last_stamp is not None and stamp > last_stamp:
                seconds += stamp - last_stamp
            else:
                seconds += 1 / self.fps
            last_stamp = stamp
            self.frames_read += 1
            yield Frame(round(seconds, 9) + self.offset, pixels)
        if not self.frames_read:
            raise HeatcountError(f"{self.path} has no frame that can be decoded. Convert it to H.264 in MP4.")
        if self._source.cut_short:
            self.cut_short_at = seconds

    def warnings(self) -> list[InputWarning]:
        """What went wrong, once it has been read. The last frame of a cut file is often damaged too."""
        warnings = []
        damaged = self._source.damaged_frames
        if self.cut_short_at is not None:
            message = f"{self.path} cannot be decoded past {self.cut_short_at:.1f} s. Copy it again."
            warnings.append(InputWarning("cut_short", message))
            damaged -= 1
        if damaged > 0:
            message = f"{self.path} has {damaged} damaged frames, which are wrong or were left out. Copy it again."
            warnings.append(InputWarning("damaged_frames", message))
        return warnings
