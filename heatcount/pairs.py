"""A visible and a thermal image of one scene, either of which may be absent."""

from dataclasses import dataclass

import numpy as np

from heatcount.errors import ImageError
from heatcount.images import Image, ImageSource, read_image, resize


@dataclass(frozen=True)
class Pair:
    rgb: Image | None
    thermal: Image | None

    def __post_init__(self) -> None:
        if self.rgb is None and self.thermal is None:
            raise ImageError("There is no image to count. Give an RGB image, a thermal image or both.")

    @classmethod
    def read(cls, rgb: ImageSource | None = None, thermal: ImageSource | None = None) -> "Pair":
        return cls(
            None if rgb is None else read_image(rgb, "rgb"),
            None if thermal is None else read_image(thermal, "thermal"),
        )

    @property
    def frame(self) -> Image:
        """The image whose pixels all coordinates refer to: the thermal one where there is one."""
        frame = self.rgb if self.thermal is None else self.thermal
        assert frame is not None
        return frame

    @property
    def size(self) -> tuple[int, int]:
        """The frame's width and height."""
        return self.frame.shape[1], self.frame.shape[0]

    def fitted(self, max_side: int) -> "Pair":
        """Both images at the frame's size, scaled down if its longer side is over `max_side`."""
        scale = min(1.0, max_side / max(self.size))
        width, height = (max(1, round(side * scale)) for side in self.size)
        return Pair(*(None if image is None else resize(image, width, height) for image in (self.rgb, self.thermal)))

    def filled(self) -> tuple[Image, Image]:
        """Both images, with zeros for an absent one: the form that every model takes."""
        return (
            np.zeros_like(self.frame) if self.rgb is None else self.rgb,
            np.zeros_like(self.frame) if self.thermal is None else self.thermal,
        )
