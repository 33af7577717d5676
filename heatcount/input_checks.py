"""Warnings about inputs that can be counted but would silently spoil the count."""

from dataclasses import dataclass

from heatcount.pairs import Pair

_BLANK_SPREAD = 1.0
_ASPECT_TOLERANCE = 0.02


@dataclass(frozen=True)
class InputWarning:
    code: str
    message: str


def check_pair(pair: Pair) -> list[InputWarning]:
    found = []
    for modality, image in (("rgb", pair.rgb), ("thermal", pair.thermal)):
        if image is None:
            continue
        step = max(1, min(image.shape[:2]) // 48)
        if image[::step, ::step].std(axis=(0, 1)).max() < _BLANK_SPREAD:
            found.append(InputWarning(f"blank_{modality}", f"The {modality} image is blank. Check the camera."))
    if pair.rgb is not None and pair.thermal is not None:
        (rgb_height, rgb_width), (height, width) = pair.rgb.shape[:2], pair.thermal.shape[:2]
        if abs(rgb_width * height / (rgb_height * width) - 1) > _ASPECT_TOLERANCE:
            message = (
                f"The rgb image ({rgb_width}×{rgb_height}) was stretched to the thermal frame ({width}×{height}), "
                "which has another shape. Crop both to the same view."
            )
            found.append(InputWarning("aspect_mismatch", message))
    return found
