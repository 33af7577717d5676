"""Telling a stream that repeats one picture from a still scene.

Compression blurs the difference. It may drop all of a sensor's noise between key frames, so that a live scene repeats
exactly; and it redraws a frozen picture a little after each key frame. So key frames are compared with each other.
"""

import av
import cv2
import numpy as np

from heatcount.sources.video_file import frame_pixels

# In grey levels, averaged over a block of pixels. Compression alone changes a picture by less.
_MOVEMENT = 8
_BLOCK = 8
# In seconds.
_MOVEMENT_INTERVAL = 0.4
# A mean difference, in grey levels. Through x264, one level of sensor noise moves key frames by 0.6 or more.
_SAME = 0.1
# An encoder that changes its quality alters a frozen picture's key frame too, but not this many in a row.
_NOISY_KEY_FRAMES = 3
# In seconds. A stream that has sent no key frame for this long is judged without one.
_LONGEST_KEY_INTERVAL = 60


class Stillness:
    """Follows one stream. Times are in seconds, on any steady clock."""

    def __init__(self) -> None:
        self._frame: np.ndarray = np.empty(0)
        self._key_frame: np.ndarray = np.empty(0)
        self._movement_checked = -np.inf
        self._blocks: np.ndarray = np.empty(0)
        self._new_key_frames = 0
        self._seen = 0.0
        self._changed = 0.0
        self._key_frame_repeated = False
        self._frame_repeated = False

    def see(self, seconds: float, frame: av.VideoFrame) -> None:
        """Take in each frame that is decoded."""
        levels = _levels(frame)
        if not self._frame_repeated:
            self._frame_repeated = _difference(levels, self._frame) < _SAME
        self._frame = levels
        self._seen = seconds
        if frame.key_frame:
            self._compare_key_frames()
        if seconds - self._movement_checked >= _MOVEMENT_INTERVAL:
            self._check_movement()

    def has_lasted(self, seconds: float) -> bool:
        """Whether the picture has stayed the same for so long."""
        unchanged = self._seen - self._changed
        spans_key_frames = self._key_frame_repeated or unchanged >= _LONGEST_KEY_INTERVAL
        return unchanged >= seconds and spans_key_frames and self._frame_repeated

    def _compare_key_frames(self) -> None:
        if _difference(self._frame, self._key_frame) < _SAME:
            self._key_frame_repeated = True
            self._new_key_frames = 0
        else:
            self._new_key_frames += 1
        if self._new_key_frames >= _NOISY_KEY_FRAMES:
            self._restart()
        self._key_frame = self._frame

    def _check_movement(self) -> None:
        self._movement_checked = self._seen
        size = (max(1, self._frame.shape[1] // _BLOCK), max(1, self._frame.shape[0] // _BLOCK))
        blocks = cv2.resize(self._frame, size, interpolation=cv2.INTER_AREA).astype(np.float32)
        if blocks.shape != self._blocks.shape or np.abs(blocks - self._blocks).max() > _MOVEMENT:
            self._blocks = blocks
            self._restart()

    def _restart(self) -> None:
        self._changed = self._seen
        self._key_frame_repeated = False
        self._frame_repeated = False


def _levels(frame: av.VideoFrame) -> np.ndarray:
    """The frame's brightness or its pixels, whichever costs less."""
    if frame.format.name not in ("yuv420p", "yuvj420p", "yuv422p", "yuvj422p"):
        return np.ascontiguousarray(frame_pixels(frame))
    rows = np.frombuffer(memoryview(frame.planes[0]), np.uint8).reshape(frame.height, -1)
    return rows[:, : frame.width]


def _difference(levels: np.ndarray, other: np.ndarray) -> float:
    """The mean over all pixels. It is infinite between pictures of different kinds."""
    if levels.shape != other.shape or levels.dtype != other.dtype:
        return np.inf
    return cv2.norm(levels, other, cv2.NORM_L1) / levels.size
