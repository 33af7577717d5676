"""What an image file says of itself. Its size is judged here, before any pixel is decoded."""

import io
import numbers
import struct
import warnings
from dataclasses import dataclass, replace
from pathlib import Path
from tokenize import TokenError
from typing import BinaryIO

import numpy as np
from PIL import Image as Pillow
from PIL.TiffImagePlugin import ImageFileDirectory_v2

from heatcount.errors import ImageError, ImageTooLargeError
from heatcount.imaging.flir import FLIR_FILE_MARK
from heatcount.imaging.pixels import FORMAT_NAMES, MAX_PIXELS, Size
from heatcount.imaging.radiometric import has_raw_frame
from heatcount.imaging.temperature_tables import read_temperatures, starts_like_temperatures

_PILLOW_FORMATS = ("JPEG", "PNG", "BMP", "TIFF", "WEBP")
_NPY_MARK = b"\x93NUMPY"
_TIFF_MARKS = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
_PNG_DEPTH_BYTE = 24
_MOST_PREVIEW_PAGES = 8
_MOST_ZOOM = 200
# LERC, LZMA, ZSTD under its old and new number, WebP, and JPEG XL under both of its numbers.
_NEWER_COMPRESSIONS = (34887, 34925, 34926, 50000, 50001, 50002, 52546)

# TIFF and EXIF tags.
_SUBFILE_TYPE = 254
_WIDTH = 256
_HEIGHT = 257
_BITS_PER_SAMPLE = 258
_COMPRESSION = 259
_PHOTOMETRIC = 262
_ORIENTATION = 274
_SAMPLES_PER_PIXEL = 277
_EXIF_DIRECTORY = 0x8769
_DIGITAL_ZOOM = 41988

# Pillow warns of odd EXIF and of sizes that are refused here anyway. A filter for each call would not be thread-safe.
warnings.filterwarnings("ignore", category=Pillow.DecompressionBombWarning)
warnings.filterwarnings("ignore", category=UserWarning, module=r"PIL\.(Tiff|Jpeg|Png)ImagePlugin")


@dataclass(frozen=True)
class Header:
    """`width` and `height` are as stored, before any EXIF rotation."""

    width: int
    height: int
    single_channel: bool
    format: str = ""
    orientation: int = 1
    radiometric: bool = False
    deep: bool = False
    """It has more than 8 bits in a channel."""
    multipage: bool = False
    zoom: float = 1
    """The camera's digital zoom."""
    is_mapping_tiff: bool = False
    """It has a deep band with alpha, or a compression that OpenCV lacks."""

    @property
    def upright_size(self) -> Size:
        """The width and height after EXIF rotation."""
        if self.orientation in (5, 6, 7, 8):
            return self.height, self.width
        return self.width, self.height


def read_header(source: Path | bytes, name: str | None = None) -> Header:
    """Of a file or its content. Messages call it `name`."""
    name = name or str(source)
    limit = f"the limit is {MAX_PIXELS // 10**6} megapixels. Scale it down."
    try:
        with _opened(source) as file:
            header = _any_header(file, name)
    except Pillow.DecompressionBombError as error:
        raise ImageTooLargeError(f"{name} has too many pixels; {limit}") from error
    except (OSError, ValueError, SyntaxError, TypeError, KeyError, EOFError, TokenError, struct.error) as error:
        raise ImageError(f"{name} is not a readable image. Use {FORMAT_NAMES}.") from error
    if header.width * header.height > MAX_PIXELS:
        raise ImageTooLargeError(f"{name} is {header.width}×{header.height} pixels; {limit}")
    return header


def open_picture(file: BinaryIO) -> Pillow.Image:
    """With Pillow, in one of the formats that are read. No pixel is decoded yet."""
    is_heif_container = file.read(8).endswith(b"ftyp")
    file.seek(0)
    if not is_heif_container:
        return Pillow.open(file, formats=_PILLOW_FORMATS)
    # Here, so that other files do not wait for its libraries to load.
    from pillow_heif import register_heif_opener

    register_heif_opener(thumbnails=False, depth_images=False, aux_images=False)
    try:
        return Pillow.open(file, formats=("AVIF", "HEIF"))
    except RuntimeError as error:
        raise ValueError(error) from error


def _opened(source: Path | bytes) -> BinaryIO:
    if isinstance(source, bytes):
        return io.BytesIO(source)
    return source.open("rb")


def _any_header(file: BinaryIO, name: str) -> Header:
    start = file.read(_PNG_DEPTH_BYTE + 1)
    file.seek(0)
    if start.startswith(_NPY_MARK):
        return _npy_header(file)
    if start.startswith(_TIFF_MARKS):
        return _tiff_header(file, name)
    if start.startswith(FLIR_FILE_MARK):
        raise ImageError(f"{name} is a FLIR recording. Count it with `heatcount video`.")
    if starts_like_temperatures(file):
        height, width = read_temperatures(file.read(), name).shape
        return Header(width, height, single_channel=True, format="CSV", deep=True)
    return _picture_header(file, start)


def _picture_header(file: BinaryIO, start: bytes) -> Header:
    with open_picture(file) as image:
        # For a PNG with no EXIF ahead of its pixels, asking would decode them.
        exif = image.getexif() if "exif" in image.info else Pillow.Exif()
        # A camera's MPO is a JPEG with a preview after it.
        file_format = "JPEG" if image.format == "MPO" else image.format or ""
        return Header(
            *image.size,
            single_channel=image.mode == "LA" or (image.mode != "P" and len(image.getbands()) == 1),
            format=file_format,
            orientation=exif.get(_ORIENTATION, 1),
            radiometric=has_raw_frame(image),
            deep=file_format == "PNG" and start[_PNG_DEPTH_BYTE] > 8,
            multipage=file_format != "JPEG" and getattr(image, "is_animated", False),
            zoom=_digital_zoom(exif),
        )


def _digital_zoom(exif: Pillow.Exif) -> float:
    """Cameras that do not zoom write 0, 1 or nonsense."""
    zoom = exif.get_ifd(_EXIF_DIRECTORY).get(_DIGITAL_ZOOM)
    if isinstance(zoom, numbers.Real) and 1 < float(zoom) <= _MOST_ZOOM:
        return float(zoom)
    return 1


def _tiff_header(file: BinaryIO, name: str) -> Header:
    """By its tags: Pillow refuses to open some sample types that OpenCV decodes, such as 64-bit floats."""
    start = file.read(8)
    is_big_tiff = b"+" in start[2:4]
    if is_big_tiff:
        start += file.read(8)
    tags = ImageFileDirectory_v2(start)
    file.seek(tags.next)
    tags.load(file)
    if 50706 in tags:  # DNGVersion. Its first page is only a thumbnail.
        raise ImageError(f"{name} is a DNG raw file. Export it as JPEG or TIFF.")
    is_palette = tags.get(_PHOTOMETRIC) == 3
    header = Header(
        int(tags[_WIDTH]),
        int(tags[_HEIGHT]),
        single_channel=tags.get(_SAMPLES_PER_PIXEL, 1) <= 2 and not is_palette,
        format="TIFF",
        orientation=tags.get(_ORIENTATION, 1),
        deep=int(np.max(tags.get(_BITS_PER_SAMPLE, 1))) > 8,
    )
    has_deep_alpha = header.deep and tags.get(_SAMPLES_PER_PIXEL) == 2
    is_mapping_tiff = has_deep_alpha or tags.get(_COMPRESSION) in _NEWER_COMPRESSIONS
    return replace(header, is_mapping_tiff=is_mapping_tiff, multipage=_has_another_page(file, tags))


def _has_another_page(file: BinaryIO, tags: ImageFileDirectory_v2) -> bool:
    """Reduced copies and masks are no pages."""
    for _ in range(_MOST_PREVIEW_PAGES):
        if not tags.next:
            break
        file.seek(tags.next)
        tags.load(file)
        if _WIDTH in tags and not tags.get(_SUBFILE_TYPE, 0) & 0b101:
            return True
    return False


def _npy_header(file: BinaryIO) -> Header:
    if np.lib.format.read_magic(file) == (1, 0):
        shape, _, dtype = np.lib.format.read_array_header_1_0(file)
    else:
        shape, _, dtype = np.lib.format.read_array_header_2_0(file)
    channels = shape[2:]
    if len(shape) < 2 or channels not in ((), (1,), (3,), (4,)) or min(shape) < 1 or dtype.kind not in "uif":
        raise ValueError("not an image")
    return Header(shape[1], shape[0], channels in ((), (1,)), "NPY", deep=dtype != np.uint8)
