"""The stage `collage`: frames pieced together from labelled images that are resized and tilted.

The training sets have no visible image from the air or from a ceiling, and few people under 30 pixels tall.
"""

from functools import cache
from pathlib import Path

import cv2
import numpy as np
from pydantic import BaseModel, ConfigDict, Field, PositiveFloat, PositiveInt

from heatcount.console import tracked
from heatcount.data import DataSource, Sample, open_dataset
from heatcount.errors import HeatcountError
from heatcount.imaging.pair import Pair
from heatcount.imaging.pixels import Image, Modality, resize
from heatcount.training.augment.geometry import move_points
from heatcount.training.augment.pixels import log_uniform, luma, three_channels
from heatcount.training.augment.robust import DAYLIGHT
from heatcount.training.stages.derived_data import write_sample
from heatcount.training.stages.stage import Stage, StageContext

_TILT_CHANCE = 0.5
# Seen from above, people are shorter.
_FLATTEST = 0.55
# In pixels. A thinner strip stays as it is.
_THINNEST_TILE = 16


class CollageSource(BaseModel):
    """A labelled data set that gives tiles."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    data: DataSource
    scale: tuple[PositiveFloat, PositiveFloat]
    """The least and the most that its images are resized by."""
    weight: PositiveFloat = 1
    """How often it gives a tile, against the other sources."""


class Collage(Stage):
    """Only training images are used, with their own labels."""

    sources: list[CollageSource]
    modality: Modality = "rgb"
    """What the collages show. A source that has only the other kind of image is inverted, to imitate it."""
    frames: PositiveInt = 100
    size: tuple[PositiveInt, PositiveInt] = (528, 528)
    most_degrees: float = Field(25, ge=0, le=180)
    """That a tile is turned by. Under a ceiling camera, people lean away from the frame's centre."""
    worn: float = Field(0, ge=0, le=1)
    """The share of collages that get the glare, blur and compression of a cheap camera."""
    speckled: float = Field(0, ge=0, le=1)
    """The share of collages that get stronger fine detail and patches of grain, as bright as people."""
    seed: int = 0

    def run(self, context: StageContext) -> Path:
        tiles = _Tiles(self.sources, self.modality, self.most_degrees)
        folder = context.folder / "frames"
        for number in tracked(range(self.frames), "Making collages"):
            rng = np.random.default_rng([self.seed, number])
            image, points = _collage(tiles, self.size, rng)
            if rng.random() < self.worn:
                image = _worn(image, rng)
            if rng.random() < self.speckled:
                image = _speckled(image, rng)
            pair = Pair(image, None) if self.modality == "rgb" else Pair(None, image)
            write_sample(folder, f"{self.modality}-{number:05}", pair, points, origin="carried over from the sources")
        return folder


class _Tiles:
    def __init__(self, sources: list[CollageSource], modality: Modality, most_degrees: float) -> None:
        self._most_degrees = most_degrees
        self._sources = sources
        self._modality = modality
        self._samples = [_labeled(source.data) for source in sources]
        weights = np.array([source.weight for source in sources])
        self._chances = weights / weights.sum()
        self._read = cache(self._read_shrunk)

    def draw(self, rng: np.random.Generator) -> tuple[Image, np.ndarray]:
        """A random image, resized and perhaps tilted, and its points."""
        index = rng.choice(len(self._sources), p=self._chances)
        sample = self._samples[index][rng.integers(len(self._samples[index]))]
        least, most = sorted(self._sources[index].scale)
        image, points, imitated = self._read(sample, most)
        if imitated and self._modality == "rgb":
            image = _coloured(image, rng)
        scale = np.full(2, log_uniform(rng, least, most) / most)
        tilted = rng.random() < _TILT_CHANCE
        if tilted:
            scale[1] *= log_uniform(rng, _FLATTEST, 1)
        image, points = _resized(image, points, scale)
        if rng.random() < 0.5:
            image = np.ascontiguousarray(image[:, ::-1])
            points = points * (-1, 1) + (image.shape[1], 0)
        if tilted:
            return _turned(image, points, rng.uniform(-self._most_degrees, self._most_degrees))
        return image, points

    def _read_shrunk(self, sample: Sample, scale: float) -> tuple[Image, np.ndarray, bool]:
        """The image, its points, and whether it imitates the other modality."""
        pair = sample.read()
        pair = pair.fitted(max(pair.size))
        wanted = pair.thermal
        other = pair.rgb
        if self._modality == "rgb":
            wanted, other = other, wanted
            if wanted is not None and other is not None and wanted.mean() <= DAYLIGHT:
                wanted = None
        if wanted is not None:
            return (*_resized(wanted, sample.points(), np.full(2, scale)), False)
        assert other is not None
        # People are mostly dark in visible light and bright in heat.
        return (*_resized(three_channels(255 - luma(other)), sample.points(), np.full(2, scale)), True)


def _labeled(source: DataSource) -> list[Sample]:
    samples = [sample for sample in open_dataset(source).training() if sample.labeled]
    if not samples:
        raise HeatcountError(f"{source.path} has no labelled training image to make a collage of. Leave it out.")
    return samples


def _collage(tiles: _Tiles, size: tuple[int, int], rng: np.random.Generator) -> tuple[Image, np.ndarray]:
    """Each tile goes into the corner of a free rectangle, and leaves two smaller ones."""
    canvas = np.full((size[1], size[0], 3), 114, np.uint8)
    all_points = [np.empty((0, 2))]
    free = [(0, 0, *size)]
    while free:
        left, top, free_width, free_height = free.pop()
        if min(free_width, free_height) < _THINNEST_TILE:
            continue
        image, points = tiles.draw(rng)
        width = min(image.shape[1], free_width)
        height = min(image.shape[0], free_height)
        x = rng.integers(image.shape[1] - width + 1)
        y = rng.integers(image.shape[0] - height + 1)
        canvas[top : top + height, left : left + width] = image[y : y + height, x : x + width]
        all_points.append(_inside(points - (x, y), (width, height)) + np.array([left, top]))
        free.append((left, top + height, free_width, free_height - height))
        free.append((left + width, top, free_width - width, height))
    return canvas, np.concatenate(all_points)


def _inside(points: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    return points[((points >= 0) & (points < size)).all(axis=1)]


def _resized(image: Image, points: np.ndarray, scale: np.ndarray) -> tuple[Image, np.ndarray]:
    old_size = np.array(image.shape[1::-1])
    new_size = np.rint(old_size * scale).astype(int).clip(_THINNEST_TILE)
    return resize(image, *new_size.tolist()), points * new_size / old_size


def _turned(image: Image, points: np.ndarray, degrees: float) -> tuple[Image, np.ndarray]:
    """About its centre. The corners get the mean colour: a mirrored border would show people without points."""
    height, width = image.shape[:2]
    transform = cv2.getRotationMatrix2D((width / 2, height / 2), degrees, 1)
    turned = cv2.warpAffine(image, transform, (width, height), borderValue=cv2.mean(image))
    return np.asarray(turned, np.uint8), _inside(move_points(points, transform), (width, height))


def _coloured(grey: Image, rng: np.random.Generator) -> Image:
    """Tinted by brightness and by place, so that a grey picture does not betray where it came from."""
    height, width = grey.shape[:2]
    by_level = rng.normal(0, 25, (4, 3)).astype(np.float32)
    tint_of_level = cv2.resize(by_level, (3, 256), interpolation=cv2.INTER_LINEAR)
    by_place = cv2.resize(rng.normal(0, 10, (5, 5, 3)).astype(np.float32), (width, height))
    coloured = grey * rng.uniform(0.6, 1) + tint_of_level[grey[..., 0]] + by_place
    return np.asarray(coloured.clip(0, 255), np.uint8)


def _worn(image: Image, rng: np.random.Generator) -> Image:
    height, width = image.shape[:2]
    glare = cv2.resize(rng.random((4, 4), np.float32) ** 2, (width, height))[..., None] * rng.uniform(0.2, 0.7)
    tinted = image * rng.uniform(0.75, 1, 3) * rng.uniform(0.5, 1.1)
    veiled = (tinted * (1 - glare) + rng.uniform(170, 255, 3) * glare).clip(0, 255).astype(np.uint8)
    coarseness = rng.uniform(1, 2.2)
    small = resize(veiled, round(width / coarseness), round(height / coarseness))
    _, jpeg = cv2.imencode(".jpg", small, [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(30, 85))])
    return resize(np.asarray(cv2.imdecode(jpeg, cv2.IMREAD_COLOR), np.uint8), width, height)


def _speckled(image: Image, rng: np.random.Generator) -> Image:
    detail = image - cv2.GaussianBlur(image.astype(np.float32), (0, 0), rng.uniform(2, 6))
    grain = cv2.GaussianBlur(rng.normal(0, 1, image.shape[:2]), (0, 0), rng.uniform(0.7, 2), sigmaY=rng.uniform(0.7, 2))
    patches = cv2.resize(rng.normal(0, 30, (5, 5)), image.shape[1::-1]).clip(0)
    speckled = image + rng.uniform(1, 4) * detail + (patches * grain / grain.std())[..., None]
    return np.asarray(speckled.clip(0, 255), np.uint8)
