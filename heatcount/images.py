"""The one path from a file, bytes or an array to an 8-bit RGB image."""

import io
import os
import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image as Pillow

from heatcount.errors import ImageError, ImageTooLargeError

Image = NDArray[np.uint8]
ImageSource = str | os.PathLike[str] | bytes | bytearray | memoryview | np.ndarray
Modality = Literal["rgb", "thermal"]

IMAGE_SUFFIXES = frozenset({".jpg", ".jpeg", ".png", ".bmp", ".tif", ".tiff", ".webp"})
MAX_PIXELS = 80_000_000
_FORMATS = ("JPEG", "PNG", "BMP", "TIFF", "WEBP")
_RAW_PERCENTILES = (0.1, 99.9)

# Failures are reported here, with the file's name; OpenCV's own log lines would only repeat them.
cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)


@dataclass(frozen=True)
class Header:
    width: int
    height: int
    single_channel: bool


def read_header(source: Path | bytes, name: str | None = None) -> Header:
    """The size as stored, before any EXIF rotation. No pixel is decoded."""
    name = name or str(source)
    limit = f"the limit is {MAX_PIXELS // 10**6} megapixels. Scale it down."
    try:
        with (
            warnings.catch_warnings(action="ignore"),
            Pillow.open(io.BytesIO(source) if isinstance(source, bytes) else source, formats=_FORMATS) as image,
        ):
            header = Header(*image.size, single_channel=image.mode != "P" and len(image.getbands()) == 1)
    except Pillow.DecompressionBombError as error:
        raise ImageTooLargeError(f"{name} has too many pixels; {limit}") from error
    except (OSError, ValueError, SyntaxError) as error:
        raise ImageError(f"{name} is not a readable image. Use JPEG, PNG, TIFF, BMP or WebP.") from error
    if header.width * header.height > MAX_PIXELS:
        raise ImageTooLargeError(f"{name} is {header.width}×{header.height} pixels; {limit}")
    return header


def read_image(source: ImageSource, modality: Modality) -> Image:
    """Return `[height, width, 3]` uint8 in RGB order, upright according to EXIF."""
    name = f"The {modality} image"
    try:
        if isinstance(source, np.ndarray):
            pixels = source
        elif isinstance(source, bytes | bytearray | memoryview):
            pixels = _decode(bytes(source), name)
        elif isinstance(source, str | os.PathLike):
            name = os.fspath(source)
            pixels = _decode(_read_file(Path(source)), name)
        else:
            raise ImageError(f"{name} is a {type(source).__name__}. Pass a path, encoded bytes or a NumPy array.")
        return _as_rgb8(pixels, modality, name)
    except ImageError as error:
        error.modality = modality
        raise


def resize(image: Image, width: int, height: int) -> Image:
    if image.shape[:2] == (height, width):
        return image
    shrinking = width * height < image.shape[0] * image.shape[1]
    resized = cv2.resize(image, (width, height), interpolation=cv2.INTER_AREA if shrinking else cv2.INTER_LINEAR)
    return np.asarray(resized, np.uint8)


def encode_image(image: Image, suffix: str) -> bytes:
    if suffix.lower() not in IMAGE_SUFFIXES:
        raise ImageError(f"Pictures cannot be written as '{suffix}'. End the file's name with .png or .jpg.")
    pixels = cv2.cvtColor(image, cv2.COLOR_RGB2BGR) if image.ndim == 3 else image
    return cv2.imencode(suffix.lower(), pixels)[1].tobytes()


def _read_file(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise ImageError(f"{path} cannot be read: {error.strerror}. Check the path.") from error


def _decode(content: bytes, name: str) -> np.ndarray:
    if not content:
        raise ImageError(f"{name} is empty (0 bytes). Copy the file again.")
    read_header(content, name)
    try:
        # Unlike IMREAD_UNCHANGED, these flags keep the bit depth and still apply EXIF rotation.
        pixels = cv2.imdecode(np.frombuffer(content, np.uint8), cv2.IMREAD_ANYDEPTH | cv2.IMREAD_ANYCOLOR)
    except cv2.error:
        pixels = None
    if pixels is None:
        raise ImageError(f"{name} is cut short or damaged. Copy the file again.")
    return cv2.cvtColor(pixels, cv2.COLOR_BGR2RGB) if pixels.ndim == 3 else pixels


def _as_rgb8(pixels: np.ndarray, modality: Modality, name: str) -> Image:
    if pixels.ndim == 3 and pixels.shape[2] in (1, 3, 4):
        pixels = pixels[..., 0] if pixels.shape[2] == 1 else pixels[..., :3]
    elif pixels.ndim != 2:
        raise ImageError(f"{name} has shape {pixels.shape}. Pass [height, width] or [height, width, 1, 3 or 4].")
    if pixels.size == 0 or pixels.dtype.kind not in "uif":
        raise ImageError(f"{name} holds no numeric pixels (shape {pixels.shape}, type {pixels.dtype}).")
    if pixels.shape[0] * pixels.shape[1] > MAX_PIXELS:
        raise ImageTooLargeError(f"{name} is over the limit of {MAX_PIXELS // 10**6} megapixels. Scale it down.")
    if pixels.dtype != np.uint8:
        is_raw_frame = modality == "thermal" and pixels.ndim == 2
        pixels = _scale_raw_thermal(pixels, name) if is_raw_frame else _scale_picture(pixels, name)
    pixels = np.ascontiguousarray(pixels)
    return np.asarray(cv2.cvtColor(pixels, cv2.COLOR_GRAY2RGB) if pixels.ndim == 2 else pixels, np.uint8)


def _scale_picture(pixels: np.ndarray, name: str) -> Image:
    """Pictures come as 16-bit, as 0…1 or as 0…255."""
    low, high = pixels.min(), pixels.max()
    if pixels.dtype == np.uint16:
        white = 65535
    elif low >= 0 and high <= 255:
        white = 1 if pixels.dtype.kind == "f" and high <= 1 else 255
    else:
        raise ImageError(f"{name} has values from {low} to {high}. Pass uint8, uint16, or floats in 0…1 or 0…255.")
    return np.rint(pixels.astype(np.float32) * (255 / white)).astype(np.uint8)


def _scale_raw_thermal(pixels: np.ndarray, name: str) -> Image:
    """Sensor counts or temperatures have no fixed white: stretch between percentiles, which dead pixels do not move."""
    values = pixels.astype(np.float32)
    finite = np.isfinite(values)
    if not finite.any():
        raise ImageError(f"{name} has no finite values.")
    low, high = np.percentile(values[finite], _RAW_PERCENTILES)
    scaled = (np.where(finite, values, low) - low) * (255 / (high - low) if high > low else 0)
    return np.rint(scaled.clip(0, 255)).astype(np.uint8)
