"""Warnings about inputs that can be counted but would silently spoil the count."""

from dataclasses import dataclass

import numpy as np

from heatcount.images import Image
from heatcount.pairs import InputWarning as InputWarning
from heatcount.pairs import Pair

_BLANK_SPREAD = 1.0
_WHITE, _MOST_WHITE = 253, 0.5
_ASPECT_TOLERANCE = 0.02
_GREY_CHROMA, _PALETTE_CHROMA = 2, 60
_SWAPPED = "The two images look swapped: {}. Check which is rgb and which is thermal."


@dataclass(frozen=True)
class _Look:
    blank: bool
    saturated: bool
    chroma: float
    pixels: np.ndarray

    @classmethod
    def of(cls, image: Image) -> "_Look":
        step = max(1, min(image.shape[:2]) // 48, max(image.shape[:2]) // 512)
        pixels = np.ascontiguousarray(image[::step, ::step].reshape(-1, 3).T, np.float32)
        darkest, brightest = pixels.min(axis=0), pixels.max(axis=0)
        blank, white = pixels.std(axis=1).max() < _BLANK_SPREAD, (darkest >= _WHITE).mean()
        return cls(bool(blank), bool(white > _MOST_WHITE), float((brightest - darkest).mean()), pixels)

    @property
    def has_natural_colour(self) -> bool:
        """A thermal palette is vivid, or else its colour follows from its brightness alone."""
        if self.blank or not _GREY_CHROMA < self.chroma < _PALETTE_CHROMA:
            return False
        brightness = self.pixels.mean(axis=0)
        levels, tints = (brightness // 4).astype(int), self.pixels - brightness
        sizes = np.bincount(levels).clip(1)
        unexplained = [tint - (np.bincount(levels, tint) / sizes)[levels] for tint in tints]
        return bool(np.abs(unexplained).mean() > 0.25 * np.abs(tints).mean())


def check_pair(pair: Pair) -> list[InputWarning]:
    found = list(pair.warnings)
    looks = {
        name: _Look.of(image) for name, image in (("rgb", pair.rgb), ("thermal", pair.thermal)) if image is not None
    }
    for modality, look in looks.items():
        if look.blank:
            found.append(InputWarning(f"blank_{modality}", f"The {modality} image is blank. Check the camera."))
        if look.saturated:
            message = f"Over half of the {modality} image is pure white. Check the camera's exposure or range."
            found.append(InputWarning(f"saturated_{modality}", message))
    if pair.rgb is None or pair.thermal is None:
        return found
    if not any(warning.code == "swapped_inputs" for warning in found) and not looks["rgb"].blank:
        if looks["rgb"].chroma <= _GREY_CHROMA and looks["thermal"].has_natural_colour:
            found.append(InputWarning("swapped_inputs", _SWAPPED.format("rgb is grey, and thermal looks like a photo")))
        elif looks["rgb"].chroma >= _PALETTE_CHROMA and looks["thermal"].has_natural_colour:
            found.append(
                InputWarning("swapped_inputs", _SWAPPED.format("rgb is vivid, and thermal looks like a photo"))
            )
    (rgb_height, rgb_width), (height, width) = pair.rgb.shape[:2], pair.thermal.shape[:2]
    if abs(rgb_width * height / (rgb_height * width) - 1) > _ASPECT_TOLERANCE:
        message = (
            f"The rgb image ({rgb_width}×{rgb_height}) was stretched to the thermal frame ({width}×{height}), "
            "which has another shape. Crop both to the same view, or use `heatcount align`."
        )
        found.append(InputWarning("aspect_mismatch", message))
    return found
