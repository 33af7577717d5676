"""What cameras add to a picture that is not in the scene: text, scale bars, stuck pixels, tints and compression."""

import string
from functools import cache
from pathlib import Path

import cv2
import numpy as np
from PIL import Image as Pillow
from PIL import ImageDraw, ImageFont

from heatcount.imaging.pixels import Image, resize
from heatcount.training.augment.appearance import false_colour_palettes
from heatcount.training.augment.pixels import log_uniform, luma, three_channels

_FONT_FILES = ("DejaVuSans*", "DejaVuSerif*", "STIXGeneral*", "cmr10*", "cmss10*", "cmtt10*", "cmb10*")
_WORDS = ("CAM", "Camera", "IPC", "CH", "Gate", "Entrance", "REC", "MAX", "MIN", "Avg", "Spot", "ALT", "ZOOM", "Mon")
_LETTERS = list(string.ascii_letters + string.digits + "-_:/.%")


def with_overlays(image: Image, rng: np.random.Generator) -> Image:
    """A few lines of text, and sometimes a palette's scale or a cross hair."""
    image = image.copy()
    if rng.random() < 0.25:
        _draw_scale_bar(image, rng)
    if rng.random() < 0.25:
        _draw_marker(image, rng)
    for _ in range(rng.integers(1, 4)):
        image = _with_text(image, rng)
    return image


def with_stuck_pixels(image: Image, rng: np.random.Generator) -> Image:
    """Dots that are always hot or cold. They are larger where a small sensor's frame has been enlarged."""
    height, width = image.shape[:2]
    dot = int(rng.choice([1, 1, 2, 2, 3, 4]))
    count = round(log_uniform(rng, 2, 120))
    lefts = rng.integers(width, size=count)
    tops = rng.integers(height, size=count)
    levels = rng.choice([255, 0], count, p=[0.75, 0.25])
    image = image.copy()
    for left, top, level in zip(lefts, tops, levels, strict=True):
        image[top : top + dot, left : left + dot] = level
    return image


def night_tinted(image: Image, rng: np.random.Generator) -> Image:
    """Little colour of its own, under the purple of a missing infrared filter or the cast of a street lamp."""
    colour_left = rng.uniform(0, 0.4)
    faded = cv2.addWeighted(image, colour_left, three_channels(luma(image)), 1 - colour_left, 0)
    purple = rng.uniform((0.95, 0.55, 0.95), (1.25, 0.85, 1.3))
    any_cast = rng.uniform(0.5, 1.2, 3)
    gains = purple if rng.random() < 0.6 else any_cast
    return np.asarray(cv2.transform(faded, np.diag(gains)), np.uint8)


def coarsened(image: Image, factor: float) -> Image:
    """As a sensor with `factor` times fewer pixels on a side would show it."""
    height, width = image.shape[:2]
    small = resize(image, max(1, round(width / factor)), max(1, round(height / factor)))
    return resize(small, width, height)


def smeared(image: Image, rng: np.random.Generator) -> Image:
    """The blur of a camera or a crowd that moves."""
    length = int(rng.choice([3, 5, 7]))
    kernel = np.zeros((length, length), np.float32)
    kernel[length // 2] = 1
    turn = cv2.getRotationMatrix2D((length // 2, length // 2), rng.uniform(0, 180), 1)
    turned = cv2.warpAffine(kernel, turn, (length, length))
    return np.asarray(cv2.filter2D(image, -1, turned / turned.sum()), np.uint8)


def compressed(image: Image, rng: np.random.Generator, qualities: tuple[int, int] = (12, 60)) -> Image:
    """Through a JPEG whose quality lies between the two `qualities`."""
    _, encoded = cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(*qualities))])
    return np.asarray(cv2.imdecode(encoded, cv2.IMREAD_COLOR), np.uint8)


@cache
def _fonts() -> list[Path]:
    """Matplotlib's own, so that every machine draws the same crops."""
    from matplotlib import get_data_path

    folder = Path(get_data_path(), "fonts/ttf")
    return sorted(path for name in _FONT_FILES for path in folder.glob(f"{name}.ttf") if "Display" not in path.name)


def _with_text(image: Image, rng: np.random.Generator) -> Image:
    height, width = image.shape[:2]
    letter_height = round(log_uniform(rng, 8, 44))
    fonts = _fonts()
    font = ImageFont.truetype(fonts[rng.integers(len(fonts))], letter_height)
    any_level = int(rng.integers(256))
    level = int(rng.choice([255, 0, any_level], p=[0.7, 0.15, 0.15]))
    colour = (level,) * 3 if rng.random() < 0.85 else tuple(rng.choice([0, 255], 3).tolist())
    opposite = (0, 0, 0) if level > 127 else (255, 255, 255)
    outline = int(rng.choice([0, 1, 2], p=[0.5, 0.35, 0.15]))
    corner = rng.uniform((-0.3 * width, -0.5 * letter_height), (0.8 * width, height)).tolist()
    text = _random_text(rng)

    canvas = Pillow.fromarray(image)
    pen = ImageDraw.Draw(canvas)
    if rng.random() < 0.3:
        # Many recorders draw without anti-aliasing.
        pen.fontmode = "1"
    if rng.random() < 0.15:
        pen.rectangle(pen.textbbox(corner, text, font), opposite)
    pen.text(corner, text, colour, font, stroke_width=outline, stroke_fill=opposite)
    return np.array(canvas)


def _random_text(rng: np.random.Generator) -> str:
    year, month, day, hour, minute, second = rng.integers((2005, 1, 1, 0, 0, 0), (2035, 13, 29, 24, 60, 60))
    word = str(rng.choice(_WORDS))
    forms = (
        f"{year}-{month:02}-{day:02} {hour:02}:{minute:02}:{second:02}",
        f"{hour:02}:{minute:02}:{second:02} {day:02}/{month:02}/{year}",
        f"{word} {day:02}",
        f"{word} {rng.uniform(-20, 120):.1f}C",
        f"{rng.uniform(-20, 120):.1f}",
        "".join(rng.choice(_LETTERS, rng.integers(1, 16))),
    )
    return forms[rng.integers(len(forms))]


def _draw_scale_bar(image: Image, rng: np.random.Generator) -> None:
    height, width = image.shape[:2]
    bar_width = min(int(rng.integers(4, 24)), width)
    bar_height = int(rng.integers(height // 3, height + 1))
    left = int(rng.integers(width - bar_width + 1))
    top = int(rng.integers(height - bar_height + 1))
    levels = np.linspace(255, 0, bar_height).astype(np.uint8)
    palettes = false_colour_palettes()
    colours = palettes[rng.integers(len(palettes))][levels] if rng.random() < 0.3 else levels[:, None]
    image[top : top + bar_height, left : left + bar_width] = colours[:, None]
    if rng.random() < 0.6:
        cv2.rectangle(image, (left, top), (left + bar_width, top + bar_height), (255, 255, 255))


def _draw_marker(image: Image, rng: np.random.Generator) -> None:
    place = rng.integers(image.shape[1::-1]).tolist()
    shape = int(rng.choice([cv2.MARKER_CROSS, cv2.MARKER_SQUARE, cv2.MARKER_DIAMOND, cv2.MARKER_TRIANGLE_DOWN]))
    cv2.drawMarker(image, place, (255, 255, 255), shape, int(rng.integers(6, 40)), int(rng.integers(1, 3)))
