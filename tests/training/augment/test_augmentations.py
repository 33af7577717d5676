import numpy as np
import pytest
from PIL import Image

from heatcount.imaging.pair import Pair
from heatcount.training.augment import build_augmentation
from heatcount.training.augment.benchmark import neighbour_distances, resized_window, share_inside

GEOMETRY_ONLY = dict.fromkeys(
    ("misalignment", "black_hot", "false_colour", "lose_rgb", "lose_thermal", "invent_partner", "empty"), 0
)
POINTS = np.array([[30.0, 25.0], [90.0, 60.0], [50.0, 70.0]])


def marked(background=0):
    image = np.full((96, 128, 3), background, np.uint8)
    for x, y in POINTS.astype(int):
        image[y - 6 : y + 6, x - 6 : x + 6] = 255
    return image


def crops(name, options, pair, side=64, count=200):
    augment = build_augmentation(name, options)
    return [augment(pair, POINTS, side, np.random.default_rng(seed)) for seed in range(count)]


@pytest.mark.parametrize("side", [64, 160])
@pytest.mark.parametrize(("name", "options"), [("robust", GEOMETRY_ONLY), ("benchmark", {})])
def test_points_stay_on_their_people_in_both_images(name, options, side):
    seen = 0
    for crop in crops(name, options, Pair(marked(), marked()), side):
        assert crop.rgb.shape == crop.thermal.shape == (side, side, 3)
        for x, y in crop.points.clip(0, side - 1).astype(int):
            assert min(crop.rgb[y, x].min(), crop.thermal[y, x].min()) > 90
            seen += 1
    assert seen > 150


def test_robust_crops_cover_palettes_scales_and_lost_cameras():
    made = [crop for crop in crops("robust", {}, Pair(marked(80), marked(20)), count=400) if len(crop.points)]

    def polarity(crop):
        x, y = crop.points[0].clip(0, 63).astype(int)
        return crop.thermal[y, x].mean() - np.median(crop.thermal)

    grey = [crop for crop in made if not np.ptp(crop.thermal, axis=2).any()]
    kinds = {
        "white-hot": [crop for crop in grey if polarity(crop) > 60],
        "black-hot": [crop for crop in grey if polarity(crop) < -60],
        "false colour": [crop for crop in made if np.ptp(crop.thermal, axis=2).max() > 100],
        "no rgb": [crop for crop in made if not crop.rgb.any()],
        "dark rgb": [crop for crop in made if 0 < crop.rgb.max() < 70],
        "no thermal": [crop for crop in made if not crop.thermal.any()],
        "small people": [crop for crop in made if crop.short_side < 0.7 * 96],
        "large people": [crop for crop in made if crop.short_side > 1.4 * 96],
    }
    assert {kind for kind, found in kinds.items() if len(found) >= 5} == kinds.keys()
    assert all(crop.rgb.any() or crop.thermal.any() for crop in made)


def test_the_thermal_image_is_never_taken_away_at_night():
    made = crops("robust", {"lose_rgb": 0, "lose_thermal": 1, "empty": 0}, Pair(marked() // 8, marked(60)))
    assert all(crop.thermal.any() for crop in made if len(crop.points))


def test_benchmark_weights_are_the_share_of_a_square_inside_the_crop():
    points = np.array([[100.0, 100], [5, 100], [0, 0], [223, 100], [-1, 100]])
    assert share_inside(points, np.array([20, 20, 20, 1, 500]), 224) == pytest.approx([1, 0.75, 0.25, 0.75, 19 / 40])
    assert neighbour_distances(np.array([[0.0, 0], [3, 4], [6, 8], [9, 12], [90, 120]]))[0] == 10
    assert neighbour_distances(np.zeros((1, 2))) == [np.inf]


@pytest.mark.parametrize(("size", "left", "top"), [((75, 60), 0, 0), ((75, 60), 43, 28), ((123, 98), 50, 66)])
def test_a_resized_window_is_that_part_of_the_resized_image(size, left, top):
    image = np.random.default_rng(0).integers(0, 256, (80, 100, 3), np.uint8)
    whole = np.asarray(Image.fromarray(image).resize(size, Image.Resampling.BICUBIC)).astype(int)
    assert np.abs(resized_window(image, size, left, top, 32) - whole[top : top + 32, left : left + 32]).max() <= 1
