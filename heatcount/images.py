"""The one path from a file, bytes or an array to an 8-bit RGB image, with an account of how it was read."""

import os
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, Literal

import cv2
import numpy as np
from numpy.typing import NDArray

from heatcount.errors import ImageError, ImageTooLargeError
from heatcount.image_files import MAX_PIXELS, Header, decode_file, upright
from heatcount.image_files import read_header as read_header
from heatcount.radiometric import Radiometric, read_radiometric
from heatcount.thermal_scaling import ValueRange, scene_range, to_eight_bits

Image = NDArray[np.uint8]
ImageSource = str | os.PathLike[str] | bytes | bytearray | memoryview | np.ndarray
Modality = Literal["rgb", "thermal"]

IMAGE_SUFFIXES = frozenset({".jpg", ".jpeg", ".png", ".bmp", ".tif", ".tiff", ".webp"})
READABLE_SUFFIXES = IMAGE_SUFFIXES | {".npy"}
# Scaling takes several float copies. The largest thermal sensors have a sixteenth of this.
MAX_RAW_PIXELS = 25_000_000


@dataclass(frozen=True)
class Reading:
    """How an image was read."""

    source: Literal["picture", "raw", "preview", "embedded"]
    """`preview` is a radiometric file's picture; `embedded` is the photo inside the thermal file."""
    description: str
    width: int
    height: int
    range: tuple[float, float] | None = None
    """The raw values that became black and white."""

    def as_json(self) -> dict[str, Any]:
        return asdict(self) | {"range": self.range and list(self.range)}

    def adding(self, step: str) -> "Reading":
        return replace(self, description=f"{self.description}, {step}")


@dataclass(frozen=True)
class Decoded:
    image: Image
    reading: Reading
    looks_thermal: bool = False
    """Raw values or a radiometric file, whichever input it was given as."""
    photo: "Decoded | None" = None


def read_image(source: ImageSource, modality: Modality) -> Image:
    """Return `[height, width, 3]` uint8 in RGB order, upright according to EXIF."""
    return decode_image(source, modality).image


def decode_image(source: ImageSource, modality: Modality, thermal_range: ValueRange | None = None) -> Decoded:
    name = f"The {modality} image"
    try:
        if isinstance(source, np.ndarray):
            return _from_pixels(source, "array", modality, thermal_range, name)
        if isinstance(source, bytes | bytearray | memoryview):
            return _from_file(bytes(source), modality, thermal_range, name)
        if isinstance(source, str | os.PathLike):
            return _from_file(_read_file(Path(source)), modality, thermal_range, os.fspath(source))
        raise ImageError(f"{name} is a {type(source).__name__}. Pass a path, encoded bytes or a NumPy array.")
    except ImageError as error:
        error.modality = modality
        raise


def resize(image: Image, width: int, height: int) -> Image:
    if image.shape[:2] == (height, width):
        return image
    shrinking = width * height < image.shape[0] * image.shape[1]
    resized = cv2.resize(image, (width, height), interpolation=cv2.INTER_AREA if shrinking else cv2.INTER_LINEAR)
    return np.asarray(resized, np.uint8)


def encode_image(image: np.ndarray, suffix: str) -> bytes:
    if suffix.lower() not in IMAGE_SUFFIXES:
        raise ImageError(f"Pictures cannot be written as '{suffix}'. End the file's name with .png or .jpg.")
    pixels = cv2.cvtColor(image, cv2.COLOR_RGB2BGR) if image.ndim == 3 else image
    return cv2.imencode(suffix.lower(), pixels)[1].tobytes()


def _read_file(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise ImageError(f"{path} cannot be read: {error.strerror}. Check the path.") from error


def _from_file(content: bytes, modality: Modality, thermal_range: ValueRange | None, name: str) -> Decoded:
    pixels, header = decode_file(content, name)
    kind = header.format + (", turned upright" if header.orientation in range(2, 9) else "")
    decoded = _from_pixels(pixels, kind, modality, thermal_range, name)
    if not header.radiometric or modality == "rgb":
        return replace(decoded, looks_thermal=decoded.looks_thermal or header.radiometric)
    try:
        found = read_radiometric(content)
    except ValueError as error:
        description = f"the preview of a radiometric JPEG, whose raw frame cannot be used ({error})"
        return Decoded(decoded.image, replace(decoded.reading, source="preview", description=description), True)
    frame = upright(found.raw, header.orientation)
    kind = f"{frame.shape[1]}×{frame.shape[0]} frame of a {found.maker} radiometric {kind}"
    raw = _from_pixels(frame, kind, modality, thermal_range, name)
    # Regions and labels are drawn on the preview, which some cameras enlarge.
    size = decoded.reading.width, decoded.reading.height
    reading = replace(raw.reading, width=size[0], height=size[1])
    return Decoded(resize(raw.image, *size), reading, True, _embedded_photo(found, header, name))


def _embedded_photo(found: Radiometric, header: Header, name: str) -> Decoded | None:
    """Cut to the thermal view by the camera's own calibration. Without that, the two could not be aligned."""
    if not found.photo or not found.view:
        return None
    try:
        pixels = decode_file(found.photo, name)[0]
    except ImageError:
        return None
    photo = _from_pixels(pixels, "", "rgb", None, name).image
    (height, width), (wider, right, down) = photo.shape[:2], found.view
    step = width / wider / header.width
    left, top = width / 2 + right - step * header.width / 2, height / 2 + down - step * header.height / 2
    to_photo = np.array([[step, 0, left], [0, step, top]])
    view = cv2.warpAffine(photo, to_photo, (header.width, header.height), flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP)
    reading = Reading("embedded", "the photo inside the thermal file, cut to the thermal view", width, height)
    return Decoded(np.ascontiguousarray(upright(view, header.orientation), np.uint8), reading)


def _from_pixels(
    pixels: np.ndarray, kind: str, modality: Modality, thermal_range: ValueRange | None, name: str
) -> Decoded:
    pixels = _without_alpha(pixels, name)
    (height, width), depth = pixels.shape[:2], "float" if pixels.dtype.kind == "f" else f"{8 * pixels.itemsize}-bit"
    deep = pixels.dtype != np.uint8
    if deep and modality == "thermal" and pixels.ndim == 3 and _is_grey(pixels):
        pixels = pixels[..., 0]
    is_raw = deep and pixels.ndim == 2
    reading = Reading("picture", f"{depth} {'grey' if pixels.ndim == 2 else 'colour'} {kind}", width, height)
    if is_raw and modality == "thermal":
        if pixels.size > MAX_RAW_PIXELS:
            raise ImageTooLargeError(f"{name} is over the limit of {MAX_RAW_PIXELS // 10**6} megapixels of raw values.")
        if not np.isfinite(pixels).any():
            raise ImageError(f"{name} has no finite values.")
        low, high = value_range = thermal_range or scene_range(pixels)
        description = f"raw {depth} {kind}, scaled from {low:.5g} (black) to {high:.5g} (white)"
        pixels, reading = to_eight_bits(pixels, value_range), Reading("raw", description, width, height, (low, high))
    elif deep:
        pixels = _scale_picture(pixels, name)
    pixels = np.ascontiguousarray(pixels)
    image = cv2.cvtColor(pixels, cv2.COLOR_GRAY2RGB) if pixels.ndim == 2 else pixels
    return Decoded(np.asarray(image, np.uint8), reading, is_raw)


def _without_alpha(pixels: np.ndarray, name: str) -> np.ndarray:
    if pixels.ndim == 3 and pixels.shape[2] in (1, 2, 3, 4):
        pixels = pixels[..., 0] if pixels.shape[2] <= 2 else pixels[..., :3]
    elif pixels.ndim != 2:
        raise ImageError(f"{name} has shape {pixels.shape}. Pass [height, width] or [height, width, 1, 3 or 4].")
    if pixels.size == 0 or pixels.dtype.kind not in "uif":
        raise ImageError(f"{name} holds no numeric pixels (shape {pixels.shape}, type {pixels.dtype}).")
    if pixels.shape[0] * pixels.shape[1] > MAX_PIXELS:
        raise ImageTooLargeError(f"{name} is over the limit of {MAX_PIXELS // 10**6} megapixels. Scale it down.")
    return pixels


def _is_grey(pixels: np.ndarray) -> bool:
    return all(np.array_equal(pixels[..., 0], pixels[..., channel], equal_nan=True) for channel in (1, 2))


def _scale_picture(pixels: np.ndarray, name: str) -> Image:
    """Pictures come as 16-bit, as 0…1 or as 0…255."""
    low, high = pixels.min(), pixels.max()
    if pixels.dtype.kind == "u" and pixels.itemsize == 2:
        white = 65535
    elif low >= 0 and high <= 255:
        white = 1 if pixels.dtype.kind == "f" and high <= 1 else 255
    else:
        raise ImageError(
            f"{name} has values from {low} to {high}. Pass uint8, uint16, or floats in 0…1 or 0…255. "
            "Temperatures go in the thermal input, as one channel."
        )
    # Row by row, since a float copy of a 48-megapixel photo takes over half a gigabyte.
    return np.stack([np.rint(row.astype(np.float32) * (255 / white)).astype(np.uint8) for row in pixels])
