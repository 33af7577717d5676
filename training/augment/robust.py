"""Crops for a model that meets other cameras: any scale, any palette, and either modality absent or useless."""

from typing import Annotated

import cv2
import numpy as np
from pydantic import BaseModel, ConfigDict, Field, NonNegativeInt, PositiveFloat

from heatcount.imaging.pair import Pair
from heatcount.imaging.pixels import Image, resize
from heatcount.training.augment.appearance import add_grain, darken, useless_image, vary_thermal, vary_visible
from heatcount.training.augment.geometry import mirrored, scaled_from
from heatcount.training.augment.pixels import cut_window, log_uniform, luma, mirror, three_channels
from heatcount.training.augment.scenes import DrawSample, empty_ground, random_tilt, warped, with_traces
from heatcount.training.data.batches import Crop

Chance = Annotated[float, Field(ge=0, le=1)]
# Left out of saved settings while zero, so that runs which never had the option resume as the same run.
RareChance = Annotated[float, Field(ge=0, le=1, exclude_if=lambda chance: not chance)]

# Below this mean grey level, people may be visible in the thermal image alone.
DAYLIGHT = 50


class RobustAugmentation(BaseModel):
    """Makes a square crop of `side` pixels from a pair and its `[people, 2]` points, x, y in the pair's pixels."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    scale: tuple[PositiveFloat, PositiveFloat] = (0.75, 1.33)
    wide_scale: tuple[PositiveFloat, PositiveFloat] = (0.4, 2.5)
    wide_scale_chance: Chance = 0.2
    on_person: Chance = 0.4
    """Place the crop over someone; in sparse scenes most crops would otherwise be empty."""
    misalignment: NonNegativeInt = 3
    """The most that the visible image is shifted against the thermal one, in pixels."""
    black_hot: Chance = 0.2
    false_colour: Chance = 0.25
    lose_rgb: Chance = 0.2
    """Of a pair: make the visible image absent, dark or useless."""
    lose_thermal: Chance = 0.2
    """Of a pair in daylight: make the thermal image absent or useless."""
    invent_partner: Chance = 0.4
    """Of a lone image: add a useless or imitated other one, so that an absent input does not betray the set."""
    empty: Chance = 0.015
    """Replace the crop by useless images with nobody in them."""
    tilt: RareChance = 0
    """Turn and squash the view, as another mounting would."""
    scenery: RareChance = 0
    """Of a thermal image: pair it with an empty part of another visible image, which shows people faintly or not."""
    lose_channels: float = Field(default=0, ge=0, lt=1, exclude_if=lambda share: not share)
    """Of cached features: the share of channels that a crop loses. A head cannot then memorise a few frames."""
    grain: RareChance = 0
    """Of a thermal image: add the strong noise of a small or warm sensor."""
    plain_views: int = Field(default=2, ge=1, le=2, exclude_if=lambda views: views == 2)
    """Of cached features: how many views keep the frame's scale and look."""

    def __call__(
        self, pair: Pair, points: np.ndarray, side: int, rng: np.random.Generator, draw_other: DrawSample | None = None
    ) -> Crop:
        transform = np.eye(3)
        if self.tilt and rng.random() < self.tilt:
            transform = random_tilt(pair.size, rng)
            pair, points = warped(pair, points, transform)
        scale_range = self.scale
        if rng.random() < self.wide_scale_chance:
            scale_range = self.wide_scale
        scale = log_uniform(rng, *sorted(scale_range))
        window = max(1, round(side / scale))
        points = points.clip(0, np.array(pair.size) - 1e-3)
        corner = self.place_window(pair.size, points, window, rng)
        transform = scaled_from(corner, side / window) @ transform
        points = (points - corner) * side / window
        points = points[((points >= 0) & (points < side)).all(axis=1)]
        shift = rng.integers(-self.misalignment, self.misalignment + 1, 2)
        # The points belong to the thermal image if there is one, so a lone visible image must not move.
        rgb_corner = corner if pair.thermal is None else corner + shift
        rgb = _resized_window(pair.rgb, rgb_corner, window, side)
        thermal = _resized_window(pair.thermal, corner, window, side)
        emptied = rng.random() < self.empty
        if emptied:
            like = Pair(rgb, thermal).frame
            rgb = _useless_or_black(like, rng)
            thermal = _useless_or_black(like, rng)
            points = points[:0]
        elif thermal is not None and (ground := self._ground(rgb is None, side, rng, draw_other)) is not None:
            rgb = vary_visible(with_traces(ground, thermal, rng), rng)
            thermal = self._render_thermal(thermal, rng)
        else:
            rgb, thermal = self._vary(Pair(rgb, thermal), rng).filled()
        if rng.random() < 0.5:
            rgb = mirror(rgb)
            thermal = mirror(thermal)
            points = points * (-1, 1) + (side, 0)
            transform = mirrored(side) @ transform
        short_side = min(pair.size) * side / window
        from_frame = None if emptied else transform
        return Crop(rgb, thermal, points, np.ones(len(points)), short_side, from_frame)

    def whole_view(self, pair: Pair, number: int, rng: np.random.Generator) -> tuple[Pair, np.ndarray]:
        """A whole frame for a frozen backbone, and the transform to it.

        View 0 is the frame itself. Odd views are mirrored, and those after `plain_views` also vary in scale and look.
        """
        view = pair
        if number >= self.plain_views:
            scale = log_uniform(rng, *sorted(self.scale))
            width = max(1, round(pair.size[0] * scale))
            height = max(1, round(pair.size[1] * scale))
            resized = pair.mapped(lambda image: resize(image, width, height))
            view = self._vary_appearance(resized.rgb, resized.thermal, rng)
        transform = scaled_from((0, 0), np.divide(view.size, pair.size))
        if number % 2:
            return view.mapped(mirror), mirrored(view.size[0]) @ transform
        return view, transform

    def place_window(
        self, size: tuple[int, int], points: np.ndarray, window: int, rng: np.random.Generator
    ) -> np.ndarray:
        """The left and top of a square of side `window`. They are negative where it is larger than `size`."""
        slack = np.array(size) - window
        if len(points) and rng.random() < self.on_person:
            corner = points[rng.integers(len(points))] - rng.uniform(0.1, 0.9, 2) * window
        else:
            # Drawn past the edges and pushed back, so that borders are seen about as often as the middle.
            corner = rng.uniform(-window / 4, np.maximum(slack, 0) + window / 4)
        return corner.clip(np.minimum(slack, 0), np.maximum(slack, 0)).astype(int)

    def _ground(self, lone: bool, side: int, rng: np.random.Generator, draw_other: DrawSample | None) -> Image | None:
        """A real pair is worth more than an invented one, so it gives up its visible image less often."""
        chance = self.scenery if lone else self.scenery * 0.25
        if not self.scenery or draw_other is None or rng.random() >= chance:
            return None
        return empty_ground(draw_other, side, rng)

    def _vary(self, pair: Pair, rng: np.random.Generator) -> Pair:
        rgb = pair.rgb
        thermal = pair.thermal
        draw = rng.random()
        if rgb is not None and thermal is not None:
            if draw < self.lose_rgb:
                if rng.random() < 0.3:
                    lost: Image | None = darken(rgb, rng, (0.02, 0.3))
                else:
                    lost = _absent_or_useless(rgb, rng)
                return Pair(lost, self._render_thermal(thermal, rng))
            if draw < self.lose_rgb + self.lose_thermal and rgb.mean() > DAYLIGHT:
                return Pair(vary_visible(rgb, rng), _absent_or_useless(thermal, rng))
        elif draw < self.invent_partner:
            return self._with_partner(pair, rng)
        elif rgb is not None and rng.random() < 0.08:
            rgb = darken(rgb, rng, (0.2, 0.6))
        return self._vary_appearance(rgb, thermal, rng)

    def _vary_appearance(self, rgb: Image | None, thermal: Image | None, rng: np.random.Generator) -> Pair:
        if rgb is not None:
            rgb = vary_visible(rgb, rng)
        if thermal is not None:
            thermal = self._render_thermal(thermal, rng)
        return Pair(rgb, thermal)

    def _with_partner(self, pair: Pair, rng: np.random.Generator) -> Pair:
        lone = pair.frame
        useless = rng.random() < 0.35
        if pair.thermal is not None:
            if useless:
                partner = useless_image(lone, rng)
            else:
                partner = vary_visible(imitate(lone, rng), rng)
                if rng.random() < 0.4:
                    partner = darken(partner, rng, (0.05, 0.5))
            return Pair(partner, self._render_thermal(lone, rng))
        if useless:
            return Pair(vary_visible(lone, rng), useless_image(lone, rng))
        is_dark = rng.random() < 0.25
        rgb = darken(lone, rng, (0.02, 0.3)) if is_dark else vary_visible(lone, rng)
        return Pair(rgb, self._render_thermal(imitate(lone, rng), rng))

    def _render_thermal(self, image: Image, rng: np.random.Generator) -> Image:
        if self.grain and rng.random() < self.grain:
            image = add_grain(image, rng)
        return vary_thermal(image, rng, self.black_hot, self.false_colour)


def _resized_window(image: Image | None, corner: np.ndarray, window: int, side: int) -> Image | None:
    """The square of `window` pixels whose left and top are `corner`, resized to `side`."""
    if image is None:
        return None
    left, top = corner
    return resize(cut_window(image, left, top, window, window), side, side)


def _useless_or_black(like: Image, rng: np.random.Generator) -> Image:
    image = useless_image(like, rng)
    if rng.random() < 0.7:
        return image
    return np.zeros_like(image)


def _absent_or_useless(like: Image, rng: np.random.Generator) -> Image | None:
    if rng.random() < 0.6:
        return None
    return useless_image(like, rng)


def imitate(image: Image, rng: np.random.Generator) -> Image:
    """A rough stand-in for the other camera. People are mostly dark in visible light and bright in thermal."""
    grey = np.asarray(cv2.GaussianBlur(luma(image), (0, 0), rng.uniform(0.3, 1.3)), np.uint8)
    if rng.random() < 0.8:
        grey = 255 - grey
    return three_channels(grey)
