"""A visible and a thermal image of one scene, either of which may be absent."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from heatcount.alignment import Alignment, size_of
from heatcount.errors import ImageError
from heatcount.images import Decoded, Image, ImageSource, Reading, decode_image, resize
from heatcount.thermal_scaling import ValueRange


@dataclass(frozen=True)
class InputWarning:
    code: str
    message: str


@dataclass(frozen=True)
class Camera:
    """What is known of the camera that took a pair."""

    alignment: Alignment | None = None
    thermal_range: ValueRange | None = None
    """The raw values that become black and white. Unset, each frame gets its own."""

    def over(self, other: "Camera") -> "Camera":
        return Camera(self.alignment or other.alignment, self.thermal_range or other.thermal_range)


@dataclass(frozen=True)
class Pair:
    rgb: Image | None
    thermal: Image | None
    readings: dict[str, Reading] = field(default_factory=dict, compare=False)
    warnings: tuple[InputWarning, ...] = field(default=(), compare=False)
    """Those that arose in reading it."""

    def __post_init__(self) -> None:
        if self.rgb is None and self.thermal is None:
            raise ImageError("There is no image to count. Give an RGB image, a thermal image or both.")

    @classmethod
    def read(
        cls, rgb: ImageSource | None = None, thermal: ImageSource | None = None, camera: Camera | None = None
    ) -> "Pair":
        camera, warnings = camera or Camera(), []
        visible = None if rgb is None else decode_image(rgb, "rgb")
        heat = None if thermal is None else decode_image(thermal, "thermal", camera.thermal_range)
        if visible and visible.looks_thermal and not (heat and heat.looks_thermal):
            message = "The rgb image holds raw or radiometric values, as a thermal one does. Give it as thermal."
            warnings.append(InputWarning("swapped_inputs", message))
        if heat and heat.reading.source == "preview":
            warnings.append(InputWarning("preview_only", f"The thermal image is {heat.reading.description}."))
        if heat and camera.thermal_range and heat.reading.source != "raw":
            message = "The thermal range was not used: this thermal image is a picture, not raw values."
            warnings.append(InputWarning("range_unused", message))
        if visible and heat and camera.alignment:
            aligned = camera.alignment.apply(visible.image, size_of(heat.image))
            visible = Decoded(aligned, visible.reading.adding("aligned to the thermal view"))
            if camera.alignment.doubt:
                warnings.append(InputWarning("alignment_unsure", f"The alignment is unsure. {camera.alignment.doubt}"))
        visible = visible or (heat.photo if heat else None)
        readings = {name: each.reading for name, each in (("rgb", visible), ("thermal", heat)) if each}
        return cls(visible.image if visible else None, heat.image if heat else None, readings, tuple(warnings))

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
        return self.mapped(lambda image: resize(image, width, height))

    def mapped(self, change: Callable[[Image], Image]) -> "Pair":
        rgb, thermal = (None if image is None else change(image) for image in (self.rgb, self.thermal))
        return Pair(rgb, thermal)

    def filled(self) -> tuple[Image, Image]:
        """Both images, with zeros for an absent one: the form that every model takes."""
        return (
            np.zeros_like(self.frame) if self.rgb is None else self.rgb,
            np.zeros_like(self.frame) if self.thermal is None else self.thermal,
        )
