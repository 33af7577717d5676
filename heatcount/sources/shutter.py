"""A thermal camera closes its shutter for a moment to calibrate. Those frames say nothing of who is there."""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

import cv2
import numpy as np

from heatcount.sources.interface import Frame
from heatcount.sources.recording import Recording

# In seconds. A picture that stays flat for longer is counted, and is warned of as obscured.
_LONGEST_CLOSURE = 3
# All of a closed frame spans less than this share of what the bulk of the scene did.
_MOST_CONTRAST_SHARE = 1 / 8
# In grey levels, for an 8-bit picture.
_MOST_LEVELS = 16
# At this size the noise is averaged away.
_THUMBNAIL_SIZE = (80, 60)


class _Contrast(NamedTuple):
    whole: float
    bulk: float
    """Without small things, so that people who leave an even scene do not look like a shutter."""
    may_be_closed: bool


def with_open_shutter(recording: Recording) -> Iterator[Frame]:
    """The frames of a thermal recording that show the scene. The others are counted in its `closed_frames`."""
    if not recording.rate_is_known:
        # These may be unrelated stills.
        yield from recording
        return
    scene_contrast = None
    last_open = recording.offset
    for frame in recording:
        contrast = _contrast(frame.pixels)
        if scene_contrast is None:
            scene_contrast = _opening_contrast(recording) if contrast.may_be_closed else contrast.bulk
        is_flat = contrast.may_be_closed and contrast.whole < _MOST_CONTRAST_SHARE * scene_contrast
        if is_flat and frame.seconds - last_open <= _LONGEST_CLOSURE:
            recording.closed_frames += 1
            continue
        scene_contrast = contrast.bulk
        last_open = frame.seconds
        yield frame


def _opening_contrast(recording: Recording) -> float:
    """A recording may begin with the shutter closed, and the scene is then found by looking ahead."""
    end = recording.offset + _LONGEST_CLOSURE
    opening = itertools.takewhile(lambda frame: frame.seconds <= end, recording.again())
    return max(_contrast(frame.pixels).bulk for frame in opening)


def _contrast(pixels: np.ndarray) -> _Contrast:
    step = max(1, len(pixels) // (4 * _THUMBNAIL_SIZE[1]))
    thumbnail = cv2.resize(pixels[::step, ::step].astype(np.float32), _THUMBNAIL_SIZE, interpolation=cv2.INTER_AREA)
    channels = thumbnail.reshape(_THUMBNAIL_SIZE[0] * _THUMBNAIL_SIZE[1], -1)
    # The ends are left out, for dead pixels. Missing values give NaN, which is never flat.
    with np.errstate(invalid="ignore"):
        lowest, low, high, highest = np.percentile(channels, [0.1, 10, 90, 99.9], axis=0)
        whole = float((highest - lowest).max())
        bulk = float((high - low).max())
    return _Contrast(whole, bulk, may_be_closed=pixels.dtype != np.uint8 or whole <= _MOST_LEVELS)
