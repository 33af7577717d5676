"""Image files as cameras write them, decoded to their own values. The size is judged before any pixel is."""

import io
import struct
import warnings
from dataclasses import dataclass
from pathlib import Path
from tokenize import TokenError
from typing import BinaryIO

import cv2
import numpy as np
from PIL import Image as Pillow

from heatcount.errors import ImageError, ImageTooLargeError
from heatcount.radiometric import has_raw_frame

MAX_PIXELS = 80_000_000
_FORMATS = ("JPEG", "PNG", "BMP", "TIFF", "WEBP")
_NPY_MARK = b"\x93NUMPY"
_TIFF_MARKS = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
_ORIENTATION_TAG = 274

# Failures are reported here, with the file's name; OpenCV's own log lines would only repeat them.
cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)


@dataclass(frozen=True)
class Header:
    width: int
    height: int
    single_channel: bool
    format: str = ""
    orientation: int = 1
    radiometric: bool = False

    @property
    def upright_size(self) -> tuple[int, int]:
        return (self.height, self.width) if self.orientation in (5, 6, 7, 8) else (self.width, self.height)


def read_header(source: Path | bytes, name: str | None = None) -> Header:
    """The size as stored, before any EXIF rotation. No pixel is decoded."""
    name = name or str(source)
    limit = f"the limit is {MAX_PIXELS // 10**6} megapixels. Scale it down."
    try:
        with (
            warnings.catch_warnings(action="ignore"),
            io.BytesIO(source) if isinstance(source, bytes) else source.open("rb") as file,
        ):
            mark = file.read(len(_NPY_MARK))
            file.seek(0)
            header = _npy_header(file) if mark == _NPY_MARK else _picture_header(file, mark.startswith(_TIFF_MARKS))
    except Pillow.DecompressionBombError as error:
        raise ImageTooLargeError(f"{name} has too many pixels; {limit}") from error
    except (OSError, ValueError, SyntaxError, TypeError, KeyError, EOFError, TokenError, struct.error) as error:
        raise ImageError(f"{name} is not a readable image. Use JPEG, PNG, TIFF, BMP, WebP or .npy.") from error
    if header.width * header.height > MAX_PIXELS:
        raise ImageTooLargeError(f"{name} is {header.width}×{header.height} pixels; {limit}")
    return header


def decode_file(content: bytes, name: str) -> tuple[np.ndarray, Header]:
    """Upright, in RGB order, at the file's own depth."""
    if not content:
        raise ImageError(f"{name} is empty (0 bytes). Copy the file again.")
    header = read_header(content, name)
    try:
        if header.format == "NPY":
            return np.load(io.BytesIO(content), allow_pickle=False), header
        # Unlike IMREAD_UNCHANGED, these flags keep the bit depth and still apply EXIF rotation.
        pixels = cv2.imdecode(np.frombuffer(content, np.uint8), cv2.IMREAD_ANYDEPTH | cv2.IMREAD_ANYCOLOR)
    except (cv2.error, ValueError, EOFError):
        pixels = None
    if pixels is None:
        raise ImageError(f"{name} is cut short or damaged. Copy the file again.")
    if pixels.ndim == 3:
        pixels = cv2.cvtColor(pixels, cv2.COLOR_BGR2RGB, pixels) if pixels.dtype == np.uint8 else pixels[..., 2::-1]
    return pixels, header


def upright(pixels: np.ndarray, orientation: int) -> np.ndarray:
    """What an EXIF orientation asks for."""
    if orientation in (5, 6, 7, 8):
        pixels = pixels.swapaxes(0, 1)
    return pixels[:: -1 if orientation in (3, 4, 7, 8) else 1, :: -1 if orientation in (2, 3, 6, 7) else 1]


def _picture_header(file: BinaryIO, is_tiff: bool) -> Header:
    if is_tiff:
        # Pillow refuses to open some sample types that OpenCV decodes, such as 64-bit floats.
        from PIL.TiffImagePlugin import ImageFileDirectory_v2

        start = file.read(8)
        tags = ImageFileDirectory_v2(start + file.read(8) if b"+" in start[2:4] else start)
        file.seek(tags.next)
        tags.load(file)
        grey = tags.get(277, 1) <= 2 and tags.get(262) != 3
        return Header(int(tags[256]), int(tags[257]), grey, "TIFF", tags.get(_ORIENTATION_TAG, 1))
    with Pillow.open(file, formats=_FORMATS) as image:
        # For a PNG with no EXIF ahead of its pixels, asking would decode them.
        orientation = image.getexif().get(_ORIENTATION_TAG, 1) if "exif" in image.info else 1
        kind = "JPEG" if image.format == "MPO" else image.format or ""
        grey = image.mode == "LA" or (image.mode != "P" and len(image.getbands()) == 1)
        return Header(*image.size, grey, kind, orientation, has_raw_frame(image))


def _npy_header(file: BinaryIO) -> Header:
    is_first_version = np.lib.format.read_magic(file) == (1, 0)
    read = np.lib.format.read_array_header_1_0 if is_first_version else np.lib.format.read_array_header_2_0
    shape, _, dtype = read(file)
    if len(shape) < 2 or shape[2:] not in ((), (1,), (3,), (4,)) or min(shape) < 1 or dtype.kind not in "uif":
        raise ValueError("not an image")
    return Header(shape[1], shape[0], shape[2:] in ((), (1,)), "NPY")
