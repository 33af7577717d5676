import numpy as np

from heatcount.imaging.pair import Pair
from heatcount.training.augment import build_augmentation
from heatcount.training.augment.scenes import empty_ground, random_tilt, warped


def test_a_tilt_keeps_each_point_at_the_centre_of_its_mark_in_both_images():
    image = np.zeros((96, 128), np.uint8)
    image[26:34, 36:44] = 255
    for seed in range(20):
        tilt = random_tilt((128, 96), np.random.default_rng(seed))
        pair, points = warped(Pair(image, image), np.array([[40.0, 30.0]]), tilt)
        for moved in (pair.rgb, pair.thermal):
            centre = [np.average(axis + 0.5, weights=moved) for axis in np.indices(moved.shape)[::-1]]
            assert np.abs(points[0] - centre).max() < 0.1
        assert np.abs(points[0] - (40, 30)).max() > 0.1


def test_empty_ground_shows_no_part_of_anybody():
    image = np.zeros((480, 640, 3), np.uint8)
    image[190:340, 290:350] = 255
    rng = np.random.default_rng(0)
    grounds = [empty_ground(lambda: (Pair(image, None), np.array([[320.0, 200.0]])), 96, rng) for _ in range(100)]
    assert all(ground.shape == (96, 96, 3) and not ground.any() for ground in grounds)
    assert empty_ground(lambda: (Pair(None, image), np.zeros((0, 2))), 96, rng) is None


def test_scenery_gives_a_lone_thermal_image_a_visible_partner_and_keeps_its_people():
    augment = build_augmentation("robust", {"scenery": 1, "empty": 0, "on_person": 1, "invent_partner": 0})
    rng = np.random.default_rng(0)
    thermal, street = rng.integers(60, 200, (2, 200, 200, 3), np.uint8)
    crops = [
        augment(
            Pair(None, thermal), np.array([[100.0, 100.0]]), 64, rng, lambda: (Pair(street, None), np.zeros((0, 2)))
        )
        for _ in range(20)
    ]
    assert all(crop.rgb.any() and len(crop.points) == 1 for crop in crops)


def test_options_left_at_zero_stay_out_of_saved_settings():
    assert not {"tilt", "scenery"} & build_augmentation("robust", {}).model_dump().keys()
