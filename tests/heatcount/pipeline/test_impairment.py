import cv2
import numpy as np
import pytest

from benchmarks.live_rig import crowd_frames
from heatcount import Counter
from heatcount.imaging.pair import Pair
from heatcount.imaging.reading import InputWarning
from heatcount.pipeline.camera import CameraPipeline
from heatcount.pipeline.moment import Moment
from tests.support import TINY_MODEL

RGB, THERMAL = (next(iter(crowd_frames(modality, (320, 256), 1, 1))) for modality in ("rgb", "thermal"))
LOST = InputWarning("thermal_lost", "The thermal stream is offline.")


def reasons(*pairs, check_view=True):
    pipeline = CameraPipeline(check_view)
    counter = Counter(TINY_MODEL)
    return [pipeline.update(Moment(seconds, pair, counter)).impaired for seconds, pair in enumerate(pairs)]


def lit(level):
    """A night with one lamp, so that it keeps its contrast."""
    image = np.full_like(RGB, level)
    image[100:110, 100:110] = 255
    return image


@pytest.mark.parametrize("rgb", [RGB, lit(10), np.zeros_like(RGB)], ids=["day", "night", "black night"])
def test_a_pair_with_a_clear_thermal_image_is_sound(rgb):
    assert reasons(Pair.read(rgb, THERMAL)) == [None]


@pytest.mark.parametrize(
    ("pair", "cause"),
    [
        (Pair.read(RGB).warned(LOST), "thermal stream is offline"),
        (Pair.read(RGB, np.full_like(THERMAL, 90)), "thermal image is blank"),
        (Pair.read(cv2.GaussianBlur(RGB, (0, 0), 9), THERMAL), "The rgb image"),
        (Pair.read(lit(10)), "too dark"),
    ],
)
def test_a_lost_stream_a_spoilt_view_and_darkness_are_named(pair, cause):
    assert cause in reasons(pair)[0]


def test_dusk_and_dawn_each_come_once():
    found = reasons(*(Pair.read(lit(level)) for level in (60, 42, 38, 42, 38, 50, 42)))
    assert list(map(bool, found)) == [False, False, True, True, True, False, False]


def test_without_the_check_of_the_view_only_a_lost_stream_counts():
    assert reasons(Pair.read(lit(10)), Pair.read(lit(10)).warned(LOST), check_view=False) == [None, LOST.message]
