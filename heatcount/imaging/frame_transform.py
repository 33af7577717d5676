"""From a camera's picture to the frame. Images and labels go through the same transform, so they stay together."""

from dataclasses import dataclass

import numpy as np

from heatcount.imaging.pixels import Image, Size, upright

# The EXIF orientation that asks for each clockwise turn.
_ORIENTATIONS = {0: 1, 90: 6, 180: 3, 270: 8}
ROTATIONS = tuple(_ORIENTATIONS)


@dataclass(frozen=True)
class FrameTransform:
    """The picture is what a file or a stream shows, once it is decoded and aligned.

    >>> transform = FrameTransform(rotate=90)
    >>> transform.places(np.array([[10.0, 0.0]]), picture_size=(64, 48)).tolist()
    [[48.0, 10.0]]
    """

    rotate: int = 0
    """In degrees, clockwise."""

    @property
    def is_identity(self) -> bool:
        """Whether the frame is the picture itself."""
        return self == FrameTransform()

    def describe(self) -> str:
        """As a step in the account of how an image was read."""
        return f"turned {self.rotate}° clockwise"

    def image(self, picture: Image) -> Image:
        """The picture as the frame shows it."""
        return np.ascontiguousarray(upright(picture, _ORIENTATIONS[self.rotate]))

    def places(self, places: np.ndarray, picture_size: Size) -> np.ndarray:
        """`[places, 2]` x, y: from the picture's pixels to the frame's."""
        shares = upright_places(places / picture_size, _ORIENTATIONS[self.rotate])
        return shares * self._turned(picture_size)

    def picture_size(self, frame_size: Size) -> Size:
        """Of the picture that gives a frame of that size."""
        return self._turned(frame_size)

    def _turned(self, size: Size) -> Size:
        width, height = size
        return (height, width) if self.rotate in (90, 270) else size


def upright_places(shares: np.ndarray, orientation: int) -> np.ndarray:
    """What `upright` does to pixels, for `[places, 2]` x, y from 0 to 1."""
    if orientation in (5, 6, 7, 8):
        # These orientations swap the axes.
        shares = shares[:, ::-1]
    x, y = shares.T
    if orientation in (3, 4, 7, 8):
        y = 1 - y
    if orientation in (2, 3, 6, 7):
        x = 1 - x
    return np.column_stack([x, y])
