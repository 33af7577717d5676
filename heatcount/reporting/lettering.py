"""Text as pixels, in any script that a font on this machine has."""

import math
from contextlib import suppress
from functools import cache, lru_cache
from pathlib import Path

import numpy as np
from PIL import Image as Pillow
from PIL import ImageDraw, ImageFont

from heatcount.imaging.pixels import Image


def can_draw(text: str) -> bool:
    """Whether some font has every character."""
    return text.isascii() or _font_file(frozenset(text) - {" "}) is not None


def draw_label(text: str, pixels: int) -> Image:
    """White on black, with letters about `pixels` tall. A character that no font has shows as a box."""
    text = text.encode(errors="replace").decode()
    file = None
    if not text.isascii():
        file = _font_file(frozenset(text) - {" "})
    font = _font(file, pixels)
    margin = max(2, pixels // 4)
    label = Pillow.new("RGB", (math.ceil(font.getlength(text)) + 2 * margin, pixels + 2 * margin))
    ImageDraw.Draw(label).text((margin, label.height / 2), text, "white", font, anchor="lm")
    return np.asarray(label)


@lru_cache(maxsize=16)
def _font(file: str | None, pixels: int) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    if file:
        return ImageFont.truetype(file, pixels)
    return ImageFont.load_default(pixels)


@lru_cache(maxsize=1024)
def _font_file(characters: frozenset[str]) -> str | None:
    from matplotlib.ft2font import FT2Font

    for file in _font_files():
        with suppress(OSError, RuntimeError):
            font = FT2Font(file)
            if font.scalable and all(font.get_char_index(ord(character)) for character in characters):
                return file
    return None


@cache
def _font_files() -> list[str]:
    """Matplotlib's own first, which covers the European scripts, and then the system's."""
    import matplotlib
    from matplotlib.font_manager import findSystemFonts

    own = Path(matplotlib.get_data_path(), "fonts", "ttf", "DejaVuSans.ttf")
    return [str(own), *sorted(findSystemFonts(), key=lambda file: ("Sans" not in file, "Regular" not in file, file))]
