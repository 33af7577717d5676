"""The warnings that say a count cannot be trusted, on real images. benchmarks/input_warnings.py has their rates."""

import cv2
import numpy as np
import pytest

from heatcount import Counter, open_dataset
from heatcount.data.synthetic import synthetic_scene
from heatcount.imaging.input_checks import check_pair, shows_nothing
from heatcount.imaging.pair import Pair

SPOILT = {
    "covered": lambda image: np.random.default_rng(0).integers(4, 20, image.shape, np.uint8),
    "blurred": lambda image: cv2.GaussianBlur(image, (0, 0), 6),
    "fogged": lambda image: (170 + 0.15 * image).astype(np.uint8),
}


def codes(rgb=None, thermal=None):
    return [warning.code for warning in check_pair(Pair.read(rgb, thermal))]


@pytest.fixture(scope="module")
def drone(real_data):
    return next(iter(open_dataset(real_data("dronergbt")).splits.values()))[0].read()


@pytest.mark.parametrize("spoil", SPOILT.values(), ids=SPOILT)
def test_an_obscured_lens(drone, spoil):
    assert "obscured" in codes(thermal=spoil(drone.thermal))
    assert "obscured" in codes(rgb=spoil(drone.rgb))


def test_an_empty_night_scene_is_faint_but_not_obscured():
    rng = np.random.default_rng(0)
    yard = rng.normal(40, 1, (240, 320))
    yard[40:120, 30:140] += 25
    yard[60:80, 50:120:12] -= 20
    yard = yard.round().astype(np.uint8)
    dark = SPOILT["covered"](np.dstack([yard] * 3))
    assert codes(thermal=yard) == codes(dark, yard) == []
    assert not shows_nothing(Pair.read(dark, yard))
    for spoil in SPOILT.values():
        assert "obscured" in codes(thermal=spoil(yard))


def test_a_wider_visible_camera(drone):
    width, height = drone.size
    centre = drone.thermal[height // 5 : -height // 5, width // 5 : -width // 5]
    counter = Counter("lite", threads=1)
    result = counter.count(drone.rgb, centre)
    alone = counter.count(thermal=centre)
    assert "misaligned" in [warning.code for warning in result.warnings]
    assert (result.count, result.interval) == (alone.count, alone.interval)


def test_a_lone_image_in_the_wrong_slot(drone):
    assert "swapped_inputs" in codes(rgb=drone.thermal)
    assert "swapped_inputs" in codes(thermal=drone.rgb)


@pytest.mark.parametrize("veil", [(90, 120, 160), (150, 110, 60)], ids=["blue haze", "brown smoke"])
def test_a_tinted_veil_is_not_taken_for_a_thermal_palette(drone, veil):
    assert "swapped_inputs" not in codes(rgb=(0.35 * drone.rgb + veil).astype(np.uint8))
    in_palette = cv2.cvtColor(cv2.applyColorMap(drone.thermal, cv2.COLORMAP_INFERNO), cv2.COLOR_BGR2RGB)
    assert "swapped_inputs" in codes(rgb=in_palette)


def test_a_sound_pair_has_none(drone):
    assert codes(drone.rgb, drone.thermal) == codes(rgb=drone.rgb) == codes(thermal=drone.thermal) == []


@pytest.mark.parametrize("night", [False, True])
def test_small_hot_people_on_smooth_ground_raise_no_warning(night):
    for seed in range(10):
        scene = synthetic_scene(np.random.default_rng(seed), 320, 240, people=20, night=night)
        assert codes(scene.rgb, scene.thermal) == []
