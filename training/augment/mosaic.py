"""Crops for a model that learns from many sets: people at every size and angle, through every kind of camera.

A picture that is smaller than the crop leaves room for others beside it, so that no arithmetic goes on padding.
"""

from collections.abc import Callable
from typing import NamedTuple, Self

import cv2
import numpy as np
from pydantic import BaseModel, ConfigDict, Field, PositiveFloat

from heatcount.imaging.pair import Pair
from heatcount.imaging.pixels import Image, Size, is_grey, resize
from heatcount.training.augment import artifacts
from heatcount.training.augment.appearance import add_grain, darken, useless_image, vary_thermal, vary_visible
from heatcount.training.augment.clutter import with_clutter
from heatcount.training.augment.geometry import move_points, scaled_from, warp
from heatcount.training.augment.haze import in_haze
from heatcount.training.augment.light import in_hard_light
from heatcount.training.augment.pixels import log_uniform, luma, three_channels
from heatcount.training.augment.robust import DAYLIGHT, Chance, RareChance, imitate
from heatcount.training.augment.textures import with_texture
from heatcount.training.data.batches import Box, Crop, Scene

Range = tuple[PositiveFloat, PositiveFloat]

# In pixels. A narrower strip stays black, like a letterbox.
_NARROWEST_PANE = 40
_SCALE_LIMITS = (0.1, 2.5)
_OWN_SCALE = (0.85, 1.2)
# In pixels. The working scale leaves a frame as it is if its people have such sizes.
_SIZES_AT_OWN_SCALE = (11, 90)
_MISALIGNMENT = 4
# In pixels. Where heads are closer than this, a crowd cannot be told from gravel.
_CLOSEST_HEADS = 9
_NEIGHBOURS = 4


class _Pane(NamedTuple):
    """One scene's part of the crop, with its people in the crop's pixels."""

    box: Box
    scene: Scene
    transform: np.ndarray


class MosaicAugmentation(BaseModel):
    """Makes a square crop of `side` pixels from a scene, and from more of them where that one is too small."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    person_size: Range = (13, 100)
    """In pixels. A picture with boxes is scaled so that one of its people has such a size."""
    wide_person_size: Range = (6, 220)
    wide_chance: Chance = 0.15
    """The network must still tell how large these people are, so that the frame can be rescaled for them."""
    scale: Range = (0.65, 1.7)
    """Of a picture whose people have no boxes."""
    empty_scale: Range = (0.25, 2.0)
    unlabeled_scale: Range | None = Field(None, exclude_if=lambda scale: scale is None)
    """Of unlabelled pictures, if not `empty_scale`. Everyday photos show people far larger than a camera does."""
    own_scale: RareChance = 0
    """Leave a picture near its own scale, as most frames are counted. Else small people are mostly seen enlarged."""
    on_person: Chance = 0.6
    tilt: Chance = 0.25
    """Turn the view by up to 20°."""
    turn: Chance = 0.1
    """Turn it by any angle."""
    overlays: Chance = 0.15
    """Draw in text and scale bars. Thermal images get them twice as often."""
    invent_partner: Chance = 0.12
    """Of a lone image: add a useless or imitated other one."""
    clutter: RareChance = 0
    """Strew small things that are not people over a visible image. Thermal images get them a third as often."""
    textures: Chance = 0
    """Cover part of a lone image's crop with made-up gravel or foliage, if it shows nobody."""
    hard_light: RareChance = 0
    """Cast shadows over a visible image, or expose it wrongly."""
    haze: RareChance = 0
    """Veil a visible image in haze, fog or smoke."""

    def __call__(
        self,
        scene: Scene,
        side: int,
        rng: np.random.Generator,
        draw_other: Callable[[], Scene],
        draw_empty: Callable[[], Scene | None] = lambda: None,
    ) -> Crop:
        """The two functions give any other labelled scene, and one with nobody in it if the data has any."""
        panes = self._panes(scene, (0, 0, side, side), rng, draw_other)
        panes[0] = self._cluttered(panes[0], rng, draw_empty)
        panes[0] = self._textured(panes[0], rng, draw_empty)
        panes[0] = self._lit(panes[0], rng)
        first = self._as_cameras_show(panes[0].scene.pair, rng)
        canvases = {modality: np.zeros((side, side, 3), np.uint8) for modality in first.images}
        for pane in panes:
            shown = first if pane is panes[0] else self._rendered(pane.scene.pair, rng)
            left, top, width, height = pane.box
            for modality, canvas in canvases.items():
                canvas[top : top + height, left : left + width] = shown.images.get(modality, shown.frame)
        finished = {modality: self._with_artifacts(image, modality, rng) for modality, image in canvases.items()}
        rgb, thermal = Pair(finished.get("rgb"), finished.get("thermal")).filled()
        points = np.concatenate([pane.scene.points for pane in panes])
        sizes = np.concatenate([pane.scene.sizes for pane in panes])
        return Crop(rgb, thermal, points, np.ones(len(points)), side, panes[0].transform, sizes)

    def for_unlabeled(self) -> Self:
        """An unlabelled scene has no points, so the augmentation cannot tell it from an empty one."""
        return self.model_copy(update={"empty_scale": self.unlabeled_scale or self.empty_scale})

    def _panes(self, scene: Scene, room: Box, rng: np.random.Generator, draw_other: Callable[[], Scene]) -> list[_Pane]:
        """`scene` takes the top left of `room`, and others the strips that it leaves to the right and below."""
        first = self._pane(scene, room, rng)
        left, top, room_width, room_height = room
        _, _, width, height = first.box
        panes = [first]
        beside = (left + width, top, room_width - width, height)
        below = (left, top + height, room_width, room_height - height)
        for strip in (beside, below):
            if min(strip[2:]) >= _NARROWEST_PANE:
                panes += self._panes(draw_other(), strip, rng, draw_other)
        return panes

    def _pane(self, scene: Scene, room: Box, rng: np.random.Generator) -> _Pane:
        person = int(rng.integers(len(scene.points))) if len(scene.points) else None
        scale = self._scale(scene, person, rng)
        stretch = log_uniform(rng, 0.87, 1.15)
        scales = scale * np.array([stretch, 1 / stretch])
        frame_size = np.array(scene.pair.size)
        size = np.minimum(np.maximum(frame_size * scales, 1).astype(int), room[2:])
        # In the frame's pixels from here on.
        window = size / scales
        if person is not None and rng.random() < self.on_person:
            centre = scene.points[person] + rng.uniform(-0.4, 0.4, 2) * window
        else:
            # Drawn past the edges and pushed back, so that borders are seen about as often as the middle.
            centre = rng.uniform(window / 4, frame_size - window / 4)
        centre = centre.clip(window / 2, frame_size - window / 2)
        transform = scaled_from(-size / 2, 1) @ self._turning(rng) @ scaled_from(centre, scales)

        shift = np.zeros(2)
        if scene.pair.modality == "both":
            shift = rng.uniform(-_MISALIGNMENT, _MISALIGNMENT, 2)
        pane_size = int(size[0]), int(size[1])
        rgb = _view(scene.pair.rgb, scaled_from(shift, 1) @ transform, pane_size, scale)
        thermal = _view(scene.pair.thermal, transform, pane_size, scale)
        points = move_points(scene.points.clip(0, frame_size - 1e-3), transform)
        inside = ((points >= 0) & (points < size)).all(axis=1)
        seen = Scene(Pair(rgb, thermal), points[inside] + room[:2], scene.sizes[inside] * scale)
        return _Pane((*room[:2], *pane_size), seen, transform)

    def _cluttered(self, pane: _Pane, rng: np.random.Generator, draw_empty: Callable[[], Scene | None]) -> _Pane:
        """Of a pair, the visible image gets it, for most such things are cold."""
        pair, points, _ = pane.scene
        chance = self.clutter / 3 if pair.rgb is None else self.clutter
        if not chance or rng.random() >= chance or (empty := draw_empty()) is None:
            return pane
        if pair.rgb is not None:
            pair = Pair(with_clutter(pair.rgb, points, empty.pair.frame, rng), pair.thermal)
        elif is_grey(pair.frame):
            pair = Pair(None, three_channels(luma(with_clutter(pair.frame, points, empty.pair.frame, rng))))
        return pane._replace(scene=pane.scene._replace(pair=pair))

    def _textured(self, pane: _Pane, rng: np.random.Generator, draw_empty: Callable[[], Scene | None]) -> _Pane:
        pair, points, _ = pane.scene
        if len(points) or pair.modality == "both" or rng.random() >= self.textures or (empty := draw_empty()) is None:
            return pane
        source = three_channels(luma(empty.pair.frame)) if is_grey(pair.frame) else empty.pair.frame
        return pane._replace(
            scene=pane.scene._replace(pair=pair.mapped(lambda image: with_texture(image, source, rng)))
        )

    def _lit(self, pane: _Pane, rng: np.random.Generator) -> _Pane:
        pair = pane.scene.pair
        if pair.rgb is None or pair.rgb.mean() < DAYLIGHT:
            return pane
        for chance, in_weather in ((self.hard_light, in_hard_light), (self.haze, in_haze)):
            if chance and rng.random() < chance:
                return pane._replace(scene=pane.scene._replace(pair=Pair(in_weather(pair.rgb, rng), pair.thermal)))
        return pane

    def _scale(self, scene: Scene, person: int | None, rng: np.random.Generator) -> float:
        if person is None:
            return log_uniform(rng, *self.empty_scale)
        size = scene.sizes[person]
        if np.isnan(size):
            enough = _CLOSEST_HEADS / max(_spacing(scene.points, person), 1)
            return min(max(log_uniform(rng, *self.scale), enough), _SCALE_LIMITS[1])
        smallest, largest = _SIZES_AT_OWN_SCALE
        if self.own_scale and smallest <= size <= largest and rng.random() < self.own_scale:
            return log_uniform(rng, *_OWN_SCALE)
        wanted = self.wide_person_size if rng.random() < self.wide_chance else self.person_size
        lowest, highest = np.clip(np.divide(wanted, size), *_SCALE_LIMITS)
        return log_uniform(rng, lowest, highest)

    def _turning(self, rng: np.random.Generator) -> np.ndarray:
        """About the origin, and mirrored half of the time."""
        draw = rng.random()
        angle = 0.0
        if draw < self.turn:
            angle = rng.uniform(-np.pi, np.pi)
        elif draw < self.turn + self.tilt:
            angle = np.radians(rng.uniform(-20, 20))
        turning = np.eye(3)
        turning[:2, :2] = [[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]]
        if rng.random() < 0.5:
            turning[0] *= -1
        return turning

    def _as_cameras_show(self, pair: Pair, rng: np.random.Generator) -> Pair:
        """Pairs lose an image and lone images gain one, so that each works alone and neither spoils the other."""
        if pair.rgb is None or pair.thermal is None:
            if rng.random() < self.invent_partner:
                return self._with_partner(pair, rng)
            return self._rendered(pair, rng)
        draw = rng.random()
        if draw < 0.2:
            return Pair(None, _thermal_look(pair.thermal, rng))
        if draw < 0.32 and pair.rgb.mean() > DAYLIGHT:
            return Pair(_visible_look(pair.rgb, rng), None)
        if draw < 0.42:
            return Pair(darken(pair.rgb, rng, (0.02, 0.3)), _thermal_look(pair.thermal, rng))
        if draw < 0.54:
            return self._rendered(Pair(pair.rgb, artifacts.coarsened(pair.thermal, rng.uniform(2, 5))), rng)
        return self._rendered(pair, rng)

    def _rendered(self, pair: Pair, rng: np.random.Generator) -> Pair:
        rgb = None if pair.rgb is None else _visible_look(pair.rgb, rng)
        thermal = None if pair.thermal is None else _thermal_look(pair.thermal, rng)
        return Pair(rgb, thermal)

    def _with_partner(self, pair: Pair, rng: np.random.Generator) -> Pair:
        lone = pair.frame
        partner = useless_image(lone, rng) if rng.random() < 0.3 else imitate(lone, rng)
        if pair.rgb is None:
            return Pair(darken(partner, rng, (0.05, 1)), _thermal_look(lone, rng))
        coarse_partner = artifacts.coarsened(partner, log_uniform(rng, 1, 6))
        return Pair(_visible_look(lone, rng), _thermal_look(coarse_partner, rng))

    def _with_artifacts(self, image: Image, modality: str, rng: np.random.Generator) -> Image:
        is_thermal = modality == "thermal"
        if rng.random() < (0.12 if is_thermal else 0.02):
            image = artifacts.with_stuck_pixels(image, rng)
        if rng.random() < self.overlays * (2 if is_thermal else 1):
            image = artifacts.with_overlays(image, rng)
        if rng.random() < 0.15:
            image = artifacts.compressed(image, rng)
        return image


def _spacing(points: np.ndarray, person: int) -> float:
    """The mean distance from one person to the nearest few others."""
    distances = np.sort(np.linalg.norm(points - points[person], axis=1))[1 : _NEIGHBOURS + 1]
    return float(distances.mean()) if len(distances) else np.inf


def _view(image: Image | None, transform: np.ndarray, size: Size, scale: float) -> Image | None:
    if image is None:
        return None
    if scale < 0.7:
        # A warp only samples, so it would alias what it shrinks.
        height, width = image.shape[:2]
        image = resize(image, max(1, round(width * scale)), max(1, round(height * scale)))
        transform = transform @ scaled_from((0, 0), np.divide((width, height), image.shape[1::-1]))
    return warp(image, transform, size, cv2.INTER_LINEAR)


def _visible_look(image: Image, rng: np.random.Generator) -> Image:
    draw = rng.random()
    if draw < 0.07:
        image = artifacts.night_tinted(image, rng)
    elif draw < 0.13:
        image = darken(image, rng, (0.2, 0.6))
    elif draw < 0.19:
        # Real thermal pictures of crowds and of people close by are few, and this is nearly one.
        return _thermal_look(three_channels(255 - luma(image)), rng)
    if rng.random() < 0.05:
        image = artifacts.smeared(image, rng)
    return vary_visible(image, rng)


def _thermal_look(image: Image, rng: np.random.Generator) -> Image:
    if rng.random() < 0.35:
        return image
    if rng.random() < 0.07:
        image = add_grain(image, rng)
    # Room for a gain, which would otherwise burn people out on ground that is nearly as warm.
    dimmed = np.asarray(cv2.convertScaleAbs(image, alpha=0.8), np.uint8)
    return vary_thermal(dimmed, rng, black_hot=0.25, false_colour=0.2)
