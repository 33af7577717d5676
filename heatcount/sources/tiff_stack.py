"""A TIFF with a page for each frame, as ImageJ and some cameras write."""

import itertools
import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from PIL import Image as Pillow

from heatcount.errors import HeatcountError
from heatcount.imaging.headers import read_header
from heatcount.sources.interface import FrameSource

_DESCRIPTION_TAG = 270


class TiffStack(FrameSource):
    """Only ImageJ's stacks state their frame rate."""

    @staticmethod
    def accepts(path: Path) -> bool:
        return path.suffix.lower() in (".tif", ".tiff")

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        read_header(path)
        try:
            with Pillow.open(path, formats=["TIFF"]) as stack:
                description = str(stack.getexif().get(_DESCRIPTION_TAG, ""))
        except OSError as error:
            raise HeatcountError(f"{path} is no stack of 8-bit, 16-bit or 32-bit frames. Save it as one.") from error
        stated = dict(re.findall(r"^(fps|finterval|images)=(\d+(?:\.\d+)?)$", description, re.MULTILINE))
        self.frames = int(float(stated.get("images", 0)))
        if float(stated.get("finterval", 0)):
            self.fps = 1 / float(stated["finterval"])
        elif float(stated.get("fps", 0)):
            self.fps = float(stated["fps"])

    def read(self) -> Iterator[tuple[float | None, np.ndarray]]:
        with Pillow.open(self.path, formats=["TIFF"]) as stack:
            for page in itertools.count():
                try:
                    stack.seek(page)
                    is_plain = stack.mode == "RGB" or (stack.mode != "P" and len(stack.getbands()) == 1)
                    image = stack if is_plain else stack.convert("RGB")
                    pixels = np.asarray(image)
                except EOFError:
                    self.cut_short = page < self.frames
                    return
                except (OSError, ValueError, TypeError, SyntaxError, Pillow.DecompressionBombError):
                    self.cut_short = True
                    return
                yield None, pixels
