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
        scale = log_uniform(rng, *sorted(self.wide_scale if rng.random() < self.wide_scale_chance else self.scale))
        window = max(1, round(side / scale))
        points = points.clip(0, np.array(pair.size) - 1e-3)
        corner = self.place_window(pair.size, points, window, rng)
        transform = scaled_from(corner, side / window) @ transform
        points = (points - corner) * side / window
        points = points[((points >= 0) & (points < side)).all(axis=1)]
        shift = rng.integers(-self.misalignment, self.misalignment + 1, 2) * (pair.thermal is not None)
        rgb, thermal = (
            None if image is None else resize(cut_window(image, left, top, window, window), side, side)
            for image, (left, top) in ((pair.rgb, corner + shift), (pair.thermal, corner))
        )
        emptied = rng.random() < self.empty
        if emptied:
            like = Pair(rgb, thermal).frame
            rgb, thermal = (useless_image(like, rng) * np.uint8(rng.random() < 0.7) for _ in range(2))
            points = points[:0]
        elif thermal is not None and (ground := self._ground(rgb is None, side, rng, draw_other)) is not None:
            rgb, thermal = vary_visible(with_traces(ground, thermal, rng), rng), self._render_thermal(thermal, rng)
        else:
            rgb, thermal = self._vary(Pair(rgb, thermal), rng).filled()
        if rng.random() < 0.5:
            rgb, thermal, points = mirror(rgb), mirror(thermal), points * (-1, 1) + (side, 0)
            transform = mirrored(side) @ transform
        short_side = min(pair.size) * side / window
        return Crop(rgb, thermal, points, np.ones(len(points)), short_side, None if emptied else transform)

    def whole_view(self, pair: Pair, number: int, rng: np.random.Generator) -> tuple[Pair, np.ndarray]:
        """A whole frame for a frozen backbone, and the transform to it.

        View 0 is the frame itself. Odd views are mirrored, and those after `plain_views` also vary in scale and look.
        """
        view = pair
        if number >= self.plain_views:
            scale = log_uniform(rng, *sorted(self.scale))
            width, height = (max(1, round(side * scale)) for side in pair.size)
            resized = pair.mapped(lambda image: resize(image, width, height))
            view = Pair(
                None if resized.rgb is None else vary_visible(resized.rgb, rng),
                None if resized.thermal is None else self._render_thermal(resized.thermal, rng),
            )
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
        if not self.scenery or draw_other is None or rng.random() >= self.scenery * (1 if lone else 0.25):
            return None
        return empty_ground(draw_other, side, rng)

    def _vary(self, pair: Pair, rng: np.random.Generator) -> Pair:
        rgb, thermal, draw = pair.rgb, pair.thermal, rng.random()
        if rgb is not None and thermal is not None:
            if draw < self.lose_rgb:
                lost = darken(rgb, rng, (0.02, 0.3)) if rng.random() < 0.3 else _absent_or_useless(rgb, rng)
                return Pair(lost, self._render_thermal(thermal, rng))
            if draw < self.lose_rgb + self.lose_thermal and rgb.mean() > DAYLIGHT:
                return Pair(vary_visible(rgb, rng), _absent_or_useless(thermal, rng))
        elif draw < self.invent_partner:
            return self._with_partner(pair, rng)
        elif rgb is not None and rng.random() < 0.08:
            rgb = darken(rgb, rng, (0.2, 0.6))
        return Pair(
            None if rgb is None else vary_visible(rgb, rng),
            None if thermal is None else self._render_thermal(thermal, rng),
        )

    def _with_partner(self, pair: Pair, rng: np.random.Generator) -> Pair:
        lone, useless = pair.frame, rng.random() < 0.35
        if pair.thermal is not None:
            partner = useless_image(lone, rng) if useless else vary_visible(_imitate(lone, rng), rng)
            if not useless and rng.random() < 0.4:
                partner = darken(partner, rng, (0.05, 0.5))
            return Pair(partner, self._render_thermal(lone, rng))
        if useless:
            return Pair(vary_visible(lone, rng), useless_image(lone, rng))
        rgb = darken(lone, rng, (0.02, 0.3)) if rng.random() < 0.25 else vary_visible(lone, rng)
        return Pair(rgb, self._render_thermal(_imitate(lone, rng), rng))

    def _render_thermal(self, image: Image, rng: np.random.Generator) -> Image:
        if self.grain and rng.random() < self.grain:
            image = add_grain(image, rng)
        return vary_thermal(image, rng, self.black_hot, self.false_colour)


def _absent_or_useless(like: Image, rng: np.random.Generator) -> Image | None:
    return None if rng.random() < 0.6 else useless_image(like, rng)


def _imitate(image: Image, rng: np.random.Generator) -> Image:
    """A rough stand-in for the other camera. People are mostly dark in visible light and bright in heat."""
    grey = np.asarray(cv2.GaussianBlur(luma(image), (0, 0), rng.uniform(0.3, 1.3)), np.uint8)
    return three_channels(255 - grey if rng.random() < 0.8 else grey)
