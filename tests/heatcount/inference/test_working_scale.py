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


def colour_frame(width=640, height=480):
    return np.full((height, width, 3), (60, 120, 40), np.uint8)


def seen_from_above(pair, faint=5, faint_size=20, counted=1, counted_size=20, enlarged_count=9):
    """The chosen scale and those tried, if the first look has `faint` tenths of a person that it rounds away."""
    tried = []

    def look_at(scale):
        tried.append(scale)
        density, sizes, raw = np.zeros((3, pair.size[1] // 8, pair.size[0] // 8))
        density[0, 0] = raw[0, 0] = counted if scale == 1 else enlarged_count
        sizes[0, 0] = counted_size * scale
        raw[1, :faint] = 0.1
        sizes[1, :faint] = faint_size * scale
        return Look(density, sizes, raw)

    return choose_scale(pair, KNOWN_SIZES, look_at)[0], tried


def test_faint_responses_to_small_things_get_an_enlarged_look():
    assert seen_from_above(Pair(colour_frame(), None)) == (2, [1, 2])
    assert seen_from_above(Pair(colour_frame(), None), counted=0, faint=2) == (2, [1, 2])
    assert seen_from_above(Pair(colour_frame(1280, 960), None), faint=8) == (2, [1, 2])


@pytest.mark.parametrize(("enlarged_count", "scale"), [(0, 1), (7.9, 1), (8.1, 2)])
def test_the_enlarged_look_counts_only_if_it_finds_a_fifth_more_and_two_people(enlarged_count, scale):
    pair = Pair(colour_frame(), None)
    assert seen_from_above(pair, faint=7, counted=5, enlarged_count=enlarged_count) == (scale, [1, 2])


@pytest.mark.parametrize(
    ("pair", "seen"),
    [
        (Pair(frame(640, 480) + 128, None), {}),
        (Pair(colour_frame() // 2, None), {}),
        (Pair(None, colour_frame()), {}),
        (Pair(colour_frame(), frame(640, 480)), {}),
        (Pair(colour_frame(), None), {"faint": 2}),
        (Pair(colour_frame(), None), {"faint_size": 27}),
        (Pair(colour_frame(), None), {"counted": 4}),
        (Pair(colour_frame(), None), {"counted_size": 61}),
        (Pair(colour_frame(1280, 960), None), {}),
    ],
    ids=["grey", "night", "thermal", "a pair", "little doubt", "large things", "sure", "someone near", "a large frame"],
)
def test_there_is_no_enlarged_look_for(pair, seen):
    assert seen_from_above(pair, **seen) == (1, [1])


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
