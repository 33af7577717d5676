import cv2
import numpy as np
import pytest

from heatcount import Counter
from heatcount.imaging.pair import Pair
from heatcount.inference.working_scale import Look, choose_scale, deciding_size
from tests.support import scenery

KNOWN_SIZES = (20, 80)


def frame(width, height):
    return np.zeros((height, width, 3), np.uint8)


def scales_tried(pair, person_size):
    """By a network that sees one person of that many frame pixels, unless they are shrunk to under six."""
    tried = []

    def look_at(scale):
        tried.append(scale)
        seen = person_size * scale
        return Look(np.full((1, 1), float(seen >= 6)), np.full((1, 1), seen))

    chosen, look = choose_scale(pair, KNOWN_SIZES, look_at)
    assert look.sizes[0, 0] == person_size * chosen
    return tried


@pytest.mark.parametrize(
    ("size", "person_size", "scales"),
    [
        ((640, 480), 40, [1]),
        ((640, 480), 0, [1]),
        ((640, 480), 15, [1]),
        ((640, 480), 13, [1, 2]),
        ((640, 480), 7, [1, 2]),
        ((640, 480), 150, [1, 0.5]),
        ((160, 120), 15, [2]),
        ((5120, 3840), 160, [0.25]),
        ((5120, 3840), 320, [0.25, 0.125]),
        ((5120, 3840), 80, [0.25, 0.5]),
        ((5120, 3840), 44, [0.25, 1]),
        ((1920, 1080), 70, [1]),
        ((1920, 1080), 150, [1, 0.5]),
        ((2560, 1440), 40, [0.5, 1]),
        ((5120, 3840), 12, [0.25, 1]),
    ],
)
def test_the_scale_follows_the_people(size, person_size, scales):
    assert scales_tried(Pair(frame(*size), None), person_size) == pytest.approx(scales, rel=1e-3)


def test_a_small_thermal_sensor_does_not_shrink_the_visible_image_to_its_size():
    assert scales_tried(Pair(frame(1024, 768), frame(160, 120)), person_size=8) == [4]


def test_an_enlarged_frame_is_counted_as_at_the_size_of_its_detail():
    sharp = scenery(640, 480)
    enlarged = cv2.resize(sharp, None, fx=3, fy=3, interpolation=cv2.INTER_CUBIC)
    assert scales_tried(Pair(enlarged, None), person_size=75) == pytest.approx([1 / 3])
    assert scales_tried(Pair(enlarged, None), person_size=24) == pytest.approx([1 / 3, 2 / 3])
    assert scales_tried(Pair(enlarged, None), person_size=0) == pytest.approx([1 / 3, 1])
    assert scales_tried(Pair(scenery(1920, 1440), enlarged), person_size=60) == [1]


@pytest.mark.parametrize(("size_close_up", "count", "scale"), [(80, 1, 176 / 640), (20, 0, 1)])
def test_a_faint_response_is_looked_at_as_a_close_up_and_kept_if_it_is_large(size_close_up, count, scale):
    def look_at(scale):
        if scale == 1:
            return Look(np.zeros((1, 1)), np.full((1, 1), 200.0), raw_density=np.full((1, 1), 0.2))
        return Look(np.ones((1, 1)), np.full((1, 1), float(size_close_up)))

    chosen, look = choose_scale(Pair(frame(640, 480), None), KNOWN_SIZES, look_at)
    assert (chosen, look.density.sum()) == (scale, count)


def test_haze_does_not_decide_the_size():
    density = np.array([[0.001] * 900 + [1, 1, 1]])
    sizes = np.array([[8.0] * 900 + [30, 50, 70]])
    assert deciding_size(Look(density, sizes)) == 30
    assert deciding_size(Look(density[:, :900], sizes[:, :900])) is None


class TinyPeople:
    """A runtime that finds one person of 8 pixels, at any scale, in the first cell."""

    description = "stand-in"

    def __init__(self):
        lite = Counter("lite", runtime="onnxruntime").metadata
        preprocessing = lite.preprocessing.model_copy(update={"person_sizes": KNOWN_SIZES})
        self.metadata = lite.model_copy(update={"preprocessing": preprocessing, "rounds_people": False})

    def predict(self, rgb, thermal):
        maps = np.zeros((1, 2, rgb.shape[1] // 8, rgb.shape[2] // 8), np.float32)
        maps[0, :, 0, 0] = 1, 8
        return maps


def test_the_map_keeps_the_frames_grid_and_points_its_pixels_unless_max_side_overrules():
    counter = Counter(TinyPeople())
    result = counter.count(rgb=frame(640, 480))
    assert (result.scale, result.density.shape, result.count) == (2, (60, 80), 1)
    assert result.points.tolist() == [[2, 2]]
    assert counter.adjusted(max_side=320).count(rgb=frame(640, 480)).scale == 0.5
