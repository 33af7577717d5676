import cv2
import numpy as np
import pytest

from heatcount.imaging.pair import Pair
from heatcount.training.augment import mosaic
from heatcount.training.augment.mosaic import MosaicAugmentation
from heatcount.training.data.batches import Scene

SIDE = 128


def discs(width, height, radius):
    """White discs on grey, whose size is their diameter."""
    image = np.full((height, width, 3), 60, np.uint8)
    points = np.array([(x, y) for x in range(30, width, 60) for y in range(30, height, 60)])
    for point in points.tolist():
        cv2.circle(image, point, radius, (255, 255, 255), -1)
    return Scene(Pair(image, None), points + 0.5, np.full(len(points), 2.0 * radius))


@pytest.mark.parametrize("seed", range(12))
def test_points_and_sizes_follow_the_picture_through_every_pane(seed, monkeypatch):
    monkeypatch.setattr(mosaic, "_visible_look", lambda image, rng: image)
    monkeypatch.setattr(MosaicAugmentation, "_with_artifacts", lambda self, image, modality, rng: image)
    augment = MosaicAugmentation(person_size=(10, 16), wide_chance=0, turn=0.5, invent_partner=0)
    crop = augment(discs(120, 120, 12), SIDE, np.random.default_rng(seed), lambda: discs(240, 180, 8))

    assert len(crop.points) > 4 and not crop.thermal.any()
    assert ((crop.sizes >= 10) & (crop.sizes <= 16)).all()
    columns, rows = crop.points.astype(int).T
    assert (crop.rgb[rows, columns] > 200).all()
    white_pixels = (crop.rgb[..., 0] > 157).sum()
    assert white_pixels == pytest.approx((np.pi / 4 * crop.sizes**2).sum(), rel=0.35)


def test_the_same_seed_gives_the_same_crop_with_every_artifact():
    augment = MosaicAugmentation(overlays=1, invent_partner=0.5)
    scene = discs(200, 150, 10)
    for seed in range(20):
        first, second = (augment(scene, SIDE, np.random.default_rng(seed), lambda: scene) for _ in range(2))
        assert first.rgb.shape == (SIDE, SIDE, 3)
        assert np.array_equal(first.rgb, second.rgb) and np.array_equal(first.thermal, second.thermal)


def test_a_dense_crowd_is_enlarged_until_its_heads_are_apart():
    points = np.array([(x, y) for x in range(2, 200, 4) for y in range(2, 200, 4)], float)
    crowd = Scene(Pair(np.full((200, 200, 3), 90, np.uint8), None), points, np.full(len(points), np.nan))
    augment = MosaicAugmentation(scale=(0.5, 0.6), turn=0, tilt=0)
    for seed in range(5):
        # Nine pixels apart, or a little less where the person who sets the scale stands at the crowd's edge.
        assert 100 < len(augment(crowd, SIDE, np.random.default_rng(seed), lambda: crowd).points) < (SIDE / 6) ** 2


def test_textures_cover_empty_ground_and_never_people(monkeypatch):
    monkeypatch.setattr(MosaicAugmentation, "_as_cameras_show", lambda self, pair, rng: pair)
    monkeypatch.setattr(MosaicAugmentation, "_with_artifacts", lambda self, image, modality, rng: image)
    augment = MosaicAugmentation(textures=1, empty_scale=(1, 1.1), person_size=(20, 21), wide_chance=0, turn=0, tilt=0)
    ground = Scene(Pair(np.full((300, 300, 3), 60, np.uint8), None), np.empty((0, 2)), np.empty(0))
    source = ground._replace(pair=Pair(np.random.default_rng(0).integers(100, 256, (40, 40, 3), np.uint8), None))
    for seed in range(9):
        empty = augment(ground, SIDE, np.random.default_rng(seed), lambda: ground, lambda: source)
        assert (np.abs(empty.rgb.astype(int) - 60) > 10).mean() > 0.1
        peopled = augment(discs(300, 300, 10), SIDE, np.random.default_rng(seed), lambda: ground, lambda: source)
        assert np.isin(peopled.rgb, (60, 255)).mean() > 0.9


@pytest.mark.parametrize(("radius", "sizes"), [(7, (11.9, 16.8)), (3, (14, 15))])
def test_a_picture_keeps_its_own_scale_unless_counting_would_rescale_it(radius, sizes):
    wanted = (30, 31) if radius == 7 else (14, 15)
    augment = MosaicAugmentation(own_scale=1, person_size=wanted, wide_chance=0, on_person=1)
    scene = discs(300, 300, radius)
    for seed in range(6):
        crop = augment(scene, SIDE, np.random.default_rng(seed), lambda: scene)
        assert len(crop.sizes) and ((crop.sizes >= sizes[0]) & (crop.sizes <= sizes[1])).all()


@pytest.mark.parametrize("weather", ["hard_light", "haze"])
def test_weather_changes_the_visible_image_alone_and_moves_nobody(monkeypatch, weather):
    monkeypatch.setattr(MosaicAugmentation, "_as_cameras_show", lambda self, pair, rng: pair)
    monkeypatch.setattr(MosaicAugmentation, "_with_artifacts", lambda self, image, modality, rng: image)
    scene = discs(300, 300, 10)
    scene = scene._replace(pair=Pair(scene.pair.rgb, scene.pair.rgb))
    changed = 0
    for seed in range(12):
        plain, lit = (
            MosaicAugmentation(**{weather: chance}, turn=0, tilt=0, wide_chance=0)(
                scene, SIDE, np.random.default_rng(seed), lambda: scene
            )
            for chance in (0, 1)
        )
        assert np.array_equal(plain.thermal, lit.thermal) and np.array_equal(plain.points, lit.points)
        changed += not np.array_equal(plain.rgb, lit.rgb)
    assert changed >= 10
