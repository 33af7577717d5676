"""The raw frame that FLIR and DJI cameras keep inside a JPEG.

The libraries for this are copyleft, or need ExifTool or DJI's closed SDK to give temperatures. Counting needs only the
sensor's values, which rise with temperature. The record layout is the one in ExifTool's FLIR tag tables.
"""

import io
import math
import struct
from dataclasses import dataclass

import numpy as np
from PIL import Image as Pillow

_FLIR_MARK = b"FLIR\0"
_RAW_RECORD, _PHOTO_RECORD, _VIEW_RECORD = 0x01, 0x0E, 0x2A
_IMAGE_HEADER = 32
_MOST_RECORDS, _MOST_RAW_PIXELS = 256, 4096 * 4096
_MAKE_TAG = 271


@dataclass(frozen=True)
class Radiometric:
    maker: str
    raw: np.ndarray
    photo: bytes | None = None
    view: tuple[float, int, int] | None = None
    """How many times wider the photo's view is, and the thermal view's offset from its centre in its pixels."""


def has_raw_frame(jpeg: Pillow.Image) -> bool:
    return bool(_flir_parts(jpeg) or _dji_parts(jpeg))


def read_radiometric(content: bytes) -> Radiometric:
    """Raises ValueError, with the cause, if the raw frame is damaged or of an unknown kind."""
    with Pillow.open(io.BytesIO(content), formats=["JPEG"]) as jpeg:
        flir, dji, size = _flir_parts(jpeg), _dji_parts(jpeg), jpeg.size
    try:
        return _read_flir(b"".join(flir)) if flir else _read_dji(b"".join(dji), size)
    except (struct.error, OSError, SyntaxError, Pillow.DecompressionBombError) as error:
        raise ValueError("it is cut short or damaged") from error


def _flir_parts(jpeg: Pillow.Image) -> list[bytes]:
    return [data[8:] for name, data in getattr(jpeg, "applist", ()) if name == "APP1" and data.startswith(_FLIR_MARK)]


def _dji_parts(jpeg: Pillow.Image) -> list[bytes]:
    parts = [data for name, data in getattr(jpeg, "applist", ()) if name == "APP3"]
    # DJI's visible cameras write a short APP3 too.
    return parts if len(parts) > 1 and str(jpeg.getexif().get(_MAKE_TAG)).startswith("DJI") else []


def _read_dji(data: bytes, preview_size: tuple[int, int]) -> Radiometric:
    # The size is not stored. The preview has the sensor's shape, and may be enlarged.
    width = round(math.sqrt(len(data) // 2 * preview_size[0] / preview_size[1]))
    height = round(width * preview_size[1] / preview_size[0])
    if not data or 2 * width * height != len(data):
        raise ValueError("its size does not fit the preview's shape")
    return Radiometric("DJI", np.frombuffer(data, "<u2").reshape(height, width))


def _read_flir(data: bytes) -> Radiometric:
    # Either byte order occurs; the version, about 100, tells which.
    order = ">" if struct.unpack_from(">I", data, 20)[0] < 1000 else "<"
    directory, entries = struct.unpack_from(f"{order}II", data, 24)
    records = {}
    for entry in range(min(entries, _MOST_RECORDS)):
        kind, start, length = struct.unpack_from(f"{order}H10xII", data, directory + 32 * entry)
        if kind in (_RAW_RECORD, _PHOTO_RECORD, _VIEW_RECORD):
            records[kind] = data[start : start + length]
    if _RAW_RECORD not in records:
        raise ValueError("the camera stored none")
    view = struct.unpack_from("<fhh", records[_VIEW_RECORD]) if _VIEW_RECORD in records else None
    photo = records.get(_PHOTO_RECORD, b"")[_IMAGE_HEADER:] or None
    return Radiometric("FLIR", _flir_frame(records[_RAW_RECORD]), photo, view if view and 0.5 < view[0] < 10 else None)


def _flir_frame(record: bytes) -> np.ndarray:
    order = "<" if record[:2] == b"\x02\0" else ">"
    (width, height), pixels = struct.unpack_from(f"{order}HH", record, 2), record[_IMAGE_HEADER:]
    if not 0 < width * height <= _MOST_RAW_PIXELS:
        raise ValueError(f"it claims to be {width}×{height} pixels")
    if not pixels.startswith(b"\x89PNG"):
        if len(pixels) < 2 * width * height:
            raise ValueError("it is cut short or compressed in an unknown way")
        return np.frombuffer(pixels, f"{order}u2", width * height).reshape(height, width).astype(np.uint16)
    with Pillow.open(io.BytesIO(pixels), formats=["PNG"]) as png:
        if png.size != (width, height) or png.mode != "I;16":
            raise ValueError("it is not the 16-bit frame that its header describes")
        frame = np.asarray(png)
    # Most cameras, but not all, write this PNG's samples in the wrong byte order. The right one is the smoother.
    return min(frame, frame.byteswap(), key=lambda each: np.abs(np.diff(each.astype(np.int32))).sum())
