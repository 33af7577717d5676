"""A visible and a thermal image of one scene, either of which may be absent."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from heatcount.errors import ImageError
from heatcount.imaging.alignment import DETAILED_SIDE, Alignment, Zooms
from heatcount.imaging.appearance import Appearance
from heatcount.imaging.camera_settings import CameraSettings
from heatcount.imaging.decoding import ImageSource, decode_image
from heatcount.imaging.frame_transform import FrameTransform
from heatcount.imaging.pixels import Image, Modality, ModalityChoice, Size, resize, size_of
from heatcount.imaging.reading import Decoded, InputWarning, Reading

MOST_ENLARGEMENT = 2
"""Of a frame, by a model that chooses its scale. A tiny frame may get it for its size, and again for its people."""


@dataclass(frozen=True)
class Pair:
    """Two `[height, width, 3]` uint8 images in RGB order. They show one view, but may differ in size."""

    rgb: Image | None
    thermal: Image | None
    readings: dict[str, Reading] = field(default_factory=dict, compare=False)
    warnings: tuple[InputWarning, ...] = field(default=(), compare=False)
    """Those that arose in reading it."""
    zooms: Zooms = field(default=(1, 1), compare=False)
    resampled: frozenset[str] = field(default=frozenset(), compare=False)
    """The images that were upsampled or warped in reading."""
    detailed_rgb: Image | None = field(default=None, compare=False)
    """The aligned visible image with more pixels than a small thermal sensor has, for a model that enlarges frames."""

    def __post_init__(self) -> None:
        if self.rgb is None and self.thermal is None:
            raise ImageError("There is no image to count. Give an RGB image, a thermal image or both.")

    @classmethod
    def read(
        cls, rgb: ImageSource | None = None, thermal: ImageSource | None = None, settings: CameraSettings | None = None
    ) -> "Pair":
        """Decode both, scale raw values, align and turn, as the camera's `settings` say."""
        settings = settings or CameraSettings()
        return cls.assembled(decode_images(rgb, thermal, settings), settings)

    @classmethod
    def assembled(cls, decoded: dict[str, Decoded], settings: CameraSettings) -> "Pair":
        """Align and turn images that are decoded already."""
        decoded = dict(decoded)
        warnings = _reading_warnings(decoded, settings)
        zooms = (1.0, 1.0)
        detailed_rgb = None
        if len(decoded) == 2:
            zooms = decoded["rgb"].zoom, decoded["thermal"].zoom
            if settings.alignment:
                decoded["rgb"], detailed_rgb = _aligned(
                    decoded["rgb"], decoded["thermal"], settings.alignment, warnings
                )
        elif "thermal" in decoded and (photo := decoded["thermal"].photo):
            decoded = {"rgb": photo} | decoded
        images = {modality: each.image for modality, each in decoded.items()}
        readings = {modality: each.reading for modality, each in decoded.items()}
        resampled = frozenset(modality for modality, each in decoded.items() if each.resampled)
        picture = cls(
            images.get("rgb"), images.get("thermal"), readings, tuple(warnings), zooms, resampled, detailed_rgb
        )
        return picture.transformed(settings.transform)

    @property
    def frame(self) -> Image:
        """The image whose pixels all coordinates refer to: the thermal one where there is one."""
        frame = self.rgb if self.thermal is None else self.thermal
        assert frame is not None
        return frame

    @property
    def size(self) -> Size:
        """The frame's width and height."""
        return size_of(self.frame)

    @property
    def detail_side(self) -> int:
        """The longer side of the larger image."""
        return max(max(size_of(image)) for image in self.images.values())

    @property
    def images(self) -> dict[Modality, Image]:
        """Those that are present."""
        both: dict[Modality, Image | None] = {"rgb": self.rgb, "thermal": self.thermal}
        return {modality: image for modality, image in both.items() if image is not None}

    @cached_property
    def looks(self) -> dict[Modality, Appearance]:
        """Of each image that is present. Every check shares them."""
        return {modality: Appearance(image) for modality, image in self.images.items()}

    @property
    def modality(self) -> ModalityChoice:
        """Which images it has."""
        present = list(self.images)
        return "both" if len(present) == 2 else present[0]

    def fitted(self, max_side: int) -> "Pair":
        """Both images at the frame's size, resized down if its longer side is over `max_side`."""
        return self.scaled(min(1.0, max_side / max(self.size)))

    def scaled(self, scale: float) -> "Pair":
        """Both images at `scale` times the frame's size."""
        size = scaled_size(self.size, scale)
        return self.mapped(lambda image: resize(image, *size))

    def mapped(self, change: Callable[[Image], Image]) -> "Pair":
        """With `change` applied to each image that is present."""
        changed = {modality: change(image) for modality, image in self.images.items()}
        return Pair(changed.get("rgb"), changed.get("thermal"))

    def transformed(self, transform: FrameTransform) -> "Pair":
        """From the camera's pictures, which must be aligned already, to the frame."""
        if transform.is_identity:
            return self
        images = self.mapped(transform.image)
        readings = {modality: reading.adding(transform.describe()) for modality, reading in self.readings.items()}
        detailed_rgb = None if self.detailed_rgb is None else transform.image(self.detailed_rgb)
        return replace(self, rgb=images.rgb, thermal=images.thermal, readings=readings, detailed_rgb=detailed_rgb)

    def in_detail(self) -> "Pair":
        """With the `detailed_rgb`, if there is one."""
        return self if self.detailed_rgb is None else Pair(self.detailed_rgb, self.thermal)

    def filled(self) -> tuple[Image, Image]:
        """Both images, with zeros for an absent one: the form that every model takes."""
        if self.rgb is None:
            return np.zeros_like(self.frame), self.frame
        if self.thermal is None:
            return self.rgb, np.zeros_like(self.rgb)
        return self.rgb, self.thermal

    def warned(self, warning: InputWarning) -> "Pair":
        """With one more warning."""
        return replace(self, warnings=(*self.warnings, warning))


def scaled_size(size: Size, scale: float) -> Size:
    """In whole pixels."""
    return max(1, round(size[0] * scale)), max(1, round(size[1] * scale))


def decode_images(
    rgb: ImageSource | None, thermal: ImageSource | None, settings: CameraSettings, for_counting: bool = False
) -> dict[str, Decoded]:
    """Those that are present, by their inputs. `for_counting`, a partner is decoded no larger than the frame needs."""
    decoded = {}
    enough = None
    if thermal is not None:
        decoded["thermal"] = decode_image(thermal, "thermal", settings.thermal_range)
        if for_counting:
            enough = _enough_for(decoded["thermal"], settings.alignment)
    if rgb is not None:
        decoded = {"rgb": decode_image(rgb, "rgb", enough=enough)} | decoded
    return decoded


def _enough_for(thermal: Decoded, alignment: Alignment | None) -> int:
    """The visible image's longer side at which it has all the detail that any working scale can use."""
    side = MOST_ENLARGEMENT * max(*size_of(thermal.image), DETAILED_SIDE)
    if alignment is None:
        return side
    # The thermal view is only a part of the visible one, and a smaller part when it is zoomed in.
    matrix = alignment.matrix(alignment.rgb_size, alignment.thermal_size)
    view_side = math.sqrt(abs(np.linalg.det(matrix))) * max(alignment.thermal_size) / thermal.zoom
    return round(side * max(alignment.rgb_size) / view_side)


def _reading_warnings(decoded: dict[str, Decoded], settings: CameraSettings) -> list[InputWarning]:
    warnings = []
    if [modality for modality, each in decoded.items() if each.looks_thermal] == ["rgb"]:
        message = "The rgb image holds raw or radiometric values, as a thermal one does. Give it as thermal."
        warnings.append(InputWarning("swapped_inputs", message))
    for each in decoded.values():
        warnings.extend(each.warnings)
    if settings.thermal_range and "thermal" in decoded and decoded["thermal"].reading.source != "raw":
        message = "The thermal range was not used: this thermal image is a picture, not raw values."
        warnings.append(InputWarning("range_unused", message))
    return warnings


def _aligned(
    rgb: Decoded, thermal: Decoded, alignment: Alignment, warnings: list[InputWarning]
) -> tuple[Decoded, Image | None]:
    """The visible image in the thermal one's view, and any `detailed_rgb`. Doubts are added to `warnings`."""
    doubt = alignment.doubt
    if alignment.zooms:
        alignment = alignment.zoomed(rgb.zoom / alignment.zooms[0], thermal.zoom / alignment.zooms[1])
    else:
        # Such a file was made on whole raw frames.
        alignment = alignment.zoomed(1, thermal.cropped_by)
        if (rgb.zoom, thermal.zoom) != (1, thermal.cropped_by):
            doubt = doubt or "These images are zoomed, and it does not say at which zoom it was made. Align again."
    if doubt:
        warnings.append(InputWarning("alignment_unsure", f"The alignment is unsure. {doubt}"))
    frame_size = size_of(thermal.image)
    image = alignment.apply(rgb.image, frame_size)
    aligned = Decoded(image, rgb.reading.adding("aligned to the thermal view"), resampled=True)
    detailed_size = alignment.detailed_size(size_of(rgb.image), frame_size)
    return aligned, None if detailed_size == frame_size else alignment.apply(rgb.image, detailed_size)
