"""Images in the wrong input, and two sensors in one picture."""

import av
import cv2
import numpy as np
import pytest

from heatcount import Counter, HeatcountError
from heatcount.data.synthetic import synthetic_scene
from heatcount.imaging.camera_settings import CameraSettings
from heatcount.imaging.pair import Pair
from heatcount.imaging.sensors import SensorSorter
from tests.support import TINY_MODEL, noise

SCENE = synthetic_scene(np.random.default_rng(0), 320, 240, people=8, night=False)
GREY = SCENE.thermal[..., 0]
RAW = 7000 + 8 * GREY.astype(np.uint16)
# One scene of tiles, as each sensor sees it.
PHOTO = cv2.resize(90 + noise(16, 12) // 4, (320, 240), interpolation=cv2.INTER_NEAREST_EXACT)
PHOTO = np.roll(PHOTO, 10, axis=1)
HEAT = np.dstack([PHOTO[..., 1] - 80] * 3)


def read(rgb=None, thermal=None, sorter=None):
    return (sorter or SensorSorter()).read(rgb, thermal, CameraSettings())


def codes(pair):
    return [warning.code for warning in pair.warnings]


def side_by_side(left, right):
    return np.pad(np.hstack([left, right]), ((60, 60), (0, 0), (0, 0)))


@pytest.mark.parametrize(
    "raw", [RAW, RAW / 100 - 60, RAW / 100 - 80, RAW / 100 + 200], ids=["counts", "°C", "frost", "K"]
)
@pytest.mark.parametrize("other", [None, PHOTO], ids=["alone", "beside a photo"])
def test_raw_values_given_as_rgb_are_swapped(raw, other):
    pair = read(rgb=raw, thermal=other)
    np.testing.assert_equal(pair.images, Pair.read(other, raw).images)
    assert codes(pair) == ["swapped_inputs"]


def test_a_table_of_temperatures_is_swapped_unless_both_inputs_are_thermal():
    table = "\n".join(",".join(f"{value / 100:.2f}" for value in row) for row in RAW).encode()
    np.testing.assert_equal(read(rgb=table).images, Pair.read(thermal=table).images)
    with pytest.raises(HeatcountError, match="table of temperatures"):
        read(table, RAW)


def test_a_counter_sorts_its_inputs():
    counter = Counter(TINY_MODEL)
    assert counter.count(PHOTO, RAW).count == counter.count(rgb=RAW, thermal=PHOTO).count
    assert counter.count(PHOTO, HEAT).count == counter.count(side_by_side(HEAT, PHOTO)).count


@pytest.mark.parametrize("scale", [16, 1 / 255, 0.999])
def test_a_monochrome_cameras_deep_picture_stays_visible(scale):
    picture = noise(320, 240, channels=1).astype(np.uint16) * scale
    assert read(rgb=picture).modality == "rgb"
    np.testing.assert_array_equal(read(picture, GREY).thermal[..., 0], GREY)


def test_two_views_side_by_side_are_a_pair_in_any_input():
    for picture in (side_by_side(HEAT, PHOTO), np.hstack([PHOTO, HEAT])):
        for pair in (read(rgb=picture), read(thermal=picture), read(picture, picture)):
            np.testing.assert_equal(pair.images, {"rgb": PHOTO, "thermal": HEAT})
            assert codes(pair) == []


def test_views_that_cannot_be_told_apart_are_warned_of_unless_the_camera_is_known():
    at_night = side_by_side(HEAT, HEAT + 90)
    assert (read(at_night).size, codes(read(at_night))) == ((640, 360), ["two_views"])
    sorter = SensorSorter()
    read(side_by_side(HEAT, PHOTO), sorter=sorter)
    np.testing.assert_array_equal(read(at_night, sorter=sorter).thermal, HEAT)


def test_a_panorama_stays_whole():
    panorama = cv2.resize(SCENE.rgb, (640, 240))
    assert (read(panorama).size, codes(read(panorama))) == ((640, 240), [])


@pytest.mark.parametrize("celsius", [-20, 20, 45])
def test_a_usb_cameras_stacked_frame_is_its_upper_half(celsius):
    picture = GREY[:192, :256]
    sixty_fourths = (64 * (273.15 + celsius + picture / 25)).astype("<u2")
    upper = np.dstack([picture, np.full_like(picture, 128)])
    yuyv = np.vstack([upper, sixty_fourths.view(np.uint8).reshape(192, 256, 2)])
    pixels = av.VideoFrame.from_ndarray(yuyv, "yuyv422").to_ndarray(format="rgb24")
    np.testing.assert_equal(read(thermal=pixels).images, {"thermal": pixels[:192]})
    assert read(np.vstack([PHOTO[:192, :256], pixels[192:]])).size == (256, 384)
