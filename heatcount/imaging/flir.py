"""FLIR's FFF container, which lies inside its JPEGs and makes up its `.seq` recordings.

The libraries for this are copyleft, or need ExifTool to give temperatures. Counting needs only the sensor's values,
which rise with temperature. The record layout is the one in ExifTool's FLIR tag tables.
"""

import io
import mmap
import struct

import numpy as np
from PIL import Image as Pillow

from heatcount.imaging.pixels import Size

FLIR_FILE_MARK = b"FFF\0"

_RAW_RECORD = 0x01
_PHOTO_RECORD = 0x0E
_CAMERA_RECORD = 0x20
_VIEW_RECORD = 0x2A
_DIRECTORY_ENTRY_BYTES = 32
_IMAGE_HEADER_BYTES = 32
_TIME_OFFSET = 0x384
_MOST_RECORDS = 256
_MOST_RAW_PIXELS = 4096 * 4096


class FlirFrame:
    """One container. Its methods raise ValueError or struct.error where it is damaged."""

    def __init__(self, data: bytes | mmap.mmap, start: int = 0) -> None:
        """It begins at `start` in `data`."""
        # Either byte order occurs; the version, about 100, tells which.
        big_endian_version = struct.unpack_from(">I", data, start + 20)[0]
        order = ">" if big_endian_version < 1000 else "<"
        directory, entries = struct.unpack_from(f"{order}II", data, start + 24)
        self._data = data
        self._records: dict[int, slice] = {}
        for entry in range(min(entries, _MOST_RECORDS)):
            place = start + directory + _DIRECTORY_ENTRY_BYTES * entry
            kind, offset, length = struct.unpack_from(f"{order}H10xII", data, place)
            if kind:
                self._records[kind] = slice(start + offset, start + offset + length)
        self.end = max((record.stop for record in self._records.values()), default=start + len(FLIR_FILE_MARK))

    def raw(self) -> np.ndarray:
        """`[height, width]` uint16."""
        record = self._record(_RAW_RECORD)
        if not record:
            raise ValueError("the camera stored none")
        order = _byte_order(record)
        width, height = struct.unpack_from(f"{order}HH", record, 2)
        pixels = record[_IMAGE_HEADER_BYTES:]
        if not 0 < width * height <= _MOST_RAW_PIXELS:
            raise ValueError(f"it claims to be {width}×{height} pixels")
        if pixels.startswith(b"\x89PNG"):
            return _png_frame(pixels, (width, height))
        if len(pixels) < 2 * width * height:
            raise ValueError("it is cut short or compressed in an unknown way")
        return np.frombuffer(pixels, f"{order}u2", width * height).reshape(height, width).astype(np.uint16)

    def photo(self) -> bytes | None:
        """The visible camera's file: a JPEG, or a PNG whose channels are Y, Cb and Cr."""
        return self._record(_PHOTO_RECORD)[_IMAGE_HEADER_BYTES:] or None

    def view(self) -> tuple[float, int, int] | None:
        """How many times wider the photo's view is, and the thermal view's offset from its centre in its pixels."""
        record = self._record(_VIEW_RECORD)
        if not record:
            return None
        wider, right, down = struct.unpack_from("<fhh", record)
        return (wider, right, down) if 0.5 < wider < 10 else None

    def time(self) -> float | None:
        """When it was taken, in seconds since 1970."""
        record = self._record(_CAMERA_RECORD)
        if len(record) < _TIME_OFFSET + 8:
            return None
        seconds, fraction = struct.unpack_from(f"{_byte_order(record)}II", record, _TIME_OFFSET)
        milliseconds = fraction & 0xFFFF
        return seconds + milliseconds / 1000

    def _record(self, kind: int) -> bytes:
        return self._data[self._records.get(kind, slice(0))]


def _byte_order(record: bytes) -> str:
    return "<" if record[:2] == b"\x02\0" else ">"


def _png_frame(content: bytes, size: Size) -> np.ndarray:
    with Pillow.open(io.BytesIO(content), formats=["PNG"]) as png:
        if png.size != size or png.mode != "I;16":
            raise ValueError("it is not the 16-bit frame that its header describes")
        frame = np.asarray(png)
    # Most cameras, but not all, write this PNG's samples in the wrong byte order. The right one is the smoother.
    return min(frame, frame.byteswap(), key=_roughness)


def _roughness(frame: np.ndarray) -> int:
    return int(np.abs(np.diff(frame.astype(np.int32))).sum())
