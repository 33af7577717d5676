"""The raw frame that FLIR and DJI cameras keep inside a JPEG, beside the false-colour preview."""

import io
import math
import struct
from dataclasses import dataclass

import numpy as np
from PIL import Image as Pillow

from heatcount.imaging.flir import FlirFrame
from heatcount.imaging.pixels import Size

_FLIR_MARK = b"FLIR\0"
_FLIR_PART_HEADER_BYTES = 8
_MAKE_TAG = 271
# Smaller segments hold the camera's parameters.
_LEAST_RAW_BYTES = 2 * 80 * 60


@dataclass(frozen=True)
class Radiometric:
    """What a radiometric JPEG holds. `raw` is `[height, width]`, in the sensor's units."""

    maker: str
    raw: np.ndarray
    photo: bytes | None = None
    view: tuple[float, int, int] | None = None
    """How many times wider the photo's view is, and the thermal view's offset from its centre in its pixels."""


def has_raw_frame(jpeg: Pillow.Image) -> bool:
    """Whether an opened picture is a radiometric JPEG."""
    return bool(_flir_data(jpeg) or _dji_candidates(jpeg))


def read_radiometric(content: bytes) -> Radiometric:
    """Raises ValueError, with the cause, if the raw frame is damaged or of an unknown kind."""
    with Pillow.open(io.BytesIO(content), formats=["JPEG"]) as jpeg:
        flir_data = _flir_data(jpeg)
        if not flir_data:
            return _read_dji(_dji_candidates(jpeg), jpeg.size)
    try:
        frame = FlirFrame(flir_data)
        return Radiometric("FLIR", frame.raw(), frame.photo(), frame.view())
    except (struct.error, OSError, SyntaxError, Pillow.DecompressionBombError) as error:
        raise ValueError("it is cut short or damaged") from error


def _segments(jpeg: Pillow.Image, marker: str) -> list[bytes]:
    return [data for name, data in getattr(jpeg, "applist", ()) if name == marker]


def _flir_data(jpeg: Pillow.Image) -> bytes:
    parts = [data[_FLIR_PART_HEADER_BYTES:] for data in _segments(jpeg, "APP1") if data.startswith(_FLIR_MARK)]
    return b"".join(parts)


def _dji_candidates(jpeg: Pillow.Image) -> list[bytes]:
    """Most of DJI's thermal cameras keep the frame in APP3, and the Zenmuse XT S in APP4."""
    in_app3 = _segments(jpeg, "APP3")
    in_app4 = b"".join(_segments(jpeg, "APP4"))
    candidates = []
    # DJI's visible cameras write a single APP3 too.
    if len(in_app3) > 1 or (in_app3 and _dji_shape(len(in_app3[0]), jpeg.size)):
        candidates.append(b"".join(in_app3))
    if _dji_shape(len(in_app4), jpeg.size) or (in_app3 and len(_segments(jpeg, "APP4")) > 1):
        candidates.append(in_app4)
    is_dji = candidates and str(jpeg.getexif().get(_MAKE_TAG)).startswith("DJI")
    return sorted(candidates, key=len, reverse=True) if is_dji else []


def _dji_shape(length: int, preview_size: Size) -> tuple[int, int] | None:
    """The frame's height and width, which are not stored. The preview has the sensor's shape, and may be upsampled."""
    aspect = preview_size[0] / preview_size[1]
    width = round(math.sqrt(length // 2 * aspect))
    height = round(width / aspect)
    if length < _LEAST_RAW_BYTES or 2 * width * height != length:
        return None
    return height, width


def _read_dji(candidates: list[bytes], preview_size: Size) -> Radiometric:
    for data in candidates:
        if shape := _dji_shape(len(data), preview_size):
            return Radiometric("DJI", np.frombuffer(data, "<u2").reshape(shape))
    raise ValueError("its size does not fit the preview's shape")
