"""The TIFFs of mapping software that OpenCV cannot read: a deep band with alpha, or a newer compression."""

import io
import logging
import math
import struct

import numpy as np
import tifffile
from tifffile import EXTRASAMPLE, PHOTOMETRIC

from heatcount.imaging.pixels import MAX_PIXELS

# A failure is reported with the file's name, and remarks on GDAL's own tags are of no use to anybody.
logging.getLogger("tifffile").setLevel(logging.CRITICAL)

_MOST_BANDS = 4
_ALPHAS = (EXTRASAMPLE.ASSOCALPHA, EXTRASAMPLE.UNASSALPHA)


class UnknownLayoutError(ValueError):
    """The file is sound, but its bands are no picture."""


def decode_mapping_tiff(content: bytes) -> np.ndarray:
    """The first page, as `[height, width]` or `[height, width, 3]`. A damaged file raises ValueError."""
    try:
        with tifffile.TiffFile(io.BytesIO(content)) as file:
            page = file.pages.first
            _check(page, len(content))
            bands = page.asarray(maxworkers=1)
            if "S" not in page.axes:
                bands = bands[..., None]
            elif page.axes.startswith("S"):
                bands = np.moveaxis(bands, 0, -1)
            return _picture(page, bands)
    except (LookupError, TypeError, ArithmeticError, RuntimeError, struct.error) as error:
        raise ValueError(error) from error


def _check(page: tifffile.TiffPage, file_bytes: int) -> None:
    """Before any memory is taken."""
    if page.samplesperpixel > _MOST_BANDS or page.imagedepth != 1 or page.bitspersample not in (8, 16, 32, 64):
        raise UnknownLayoutError
    if max(page.imagewidth * page.imagelength, math.prod(page.tile or ())) > MAX_PIXELS:
        raise ValueError("its tiles are larger than any image")
    if len(page.dataoffsets) < math.prod(page.chunked):
        raise ValueError("it lacks strips or tiles, which would be read as zeros")
    if any(start + length > file_bytes for start, length in zip(page.dataoffsets, page.databytecounts, strict=True)):
        raise ValueError("it is cut short")


def _picture(page: tifffile.TiffPage, bands: np.ndarray) -> np.ndarray:
    band = bands[..., 0]
    if page.photometric == PHOTOMETRIC.RGB:
        return bands[..., :3]
    if page.photometric == PHOTOMETRIC.PALETTE and page.colormap is not None:
        return (page.colormap.T >> 8).astype(np.uint8)[band]
    if page.photometric == PHOTOMETRIC.MINISWHITE and band.dtype == np.uint8:
        return 255 - band
    if page.photometric not in (PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.MINISWHITE):
        raise UnknownLayoutError
    if bands.shape[2] > 2:
        # GDAL calls three bands of more than 8 bits grey, whatever they hold.
        return bands[..., :3]
    if page.extrasamples and page.extrasamples[0] in _ALPHAS:
        return _without_transparent(band, bands[..., 1])
    return band


def _without_transparent(band: np.ndarray, alpha: np.ndarray) -> np.ndarray:
    """What lies outside the map may hold any value. It gets the lowest, which scaling takes for no data."""
    is_mapped = (alpha > 0) & np.isfinite(band)
    if not is_mapped.any():
        return band
    return np.where(alpha > 0, band, band[is_mapped].min())
