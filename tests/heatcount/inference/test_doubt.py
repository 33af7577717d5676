"""Intervals and warnings that follow the model's doubt, with a stand-in whose responses are known."""

import cv2
import numpy as np
import pytest

from heatcount import Counter, open_dataset
from heatcount.inference.intervals import IntervalRule
from heatcount.scoring.metrics import ImageScore
from tests.support import polygons, record, scenery

RULE = IntervalRule(level=0.9, factor=0.5, exponent=2 / 3, images=9, doubt_weight=5)


class ReadsBars:
    """A white bar with its grey end down is a person. Any other bar is a fifth of one, which is rounded away."""

    description = "stand-in"

    def __init__(self, person_size=40):
        self.person_size = person_size
        lite = Counter("lite", runtime="onnxruntime").metadata
        preprocessing = lite.preprocessing.model_copy(update={"person_sizes": (20, 80)})
        changes = {"preprocessing": preprocessing, "rounds_people": True, "interval": RULE}
        self.metadata = lite.model_copy(update=changes)
        self.passes = 0

    def predict(self, rgb, thermal):
        self.passes += 1
        grey = rgb[0, ..., 0]
        maps = np.zeros((1, 3, -(-grey.shape[0] // 8), -(-grey.shape[1] // 8)), np.float32)
        maps[0, 1] = self.person_size
        for x, y in cv2.connectedComponentsWithStats((grey == 255).astype(np.uint8))[3][1:].astype(int):
            is_upright = y + 10 < len(grey) and 0 < grey[y + 10, x] < 255
            maps[0, [0, 2], y // 8, x // 8] = (1, 1) if is_upright else (0, 0.2)
        return maps


def picture(upright, upside_down=0, size=(640, 480)):
    image = np.zeros((size[1], size[0], 3), np.uint8)
    for number in range(upright + upside_down):
        row, column = divmod(number, 8)
        x, y = size[0] - 400 + 48 * column, size[1] - 300 + 48 * row
        image[y : y + 8, x : x + 8] = 255
        body = y + 8 if number < upright else y - 12
        image[body : body + 12, x : x + 8] = 128
    return image


def codes(result):
    return {warning.code for warning in result.warnings} & {"sideways", "unsure"}


def test_doubt_widens_the_interval_unless_its_region_is_ignored():
    counter = Counter(ReadsBars())
    # 7 + 1 = 2³, and with 19 fifths of a person, 7 + 1 + 5 · 3.8 = 3³.
    assert counter.count(picture(7)).interval == pytest.approx((5, 9))
    doubtful = counter.count(picture(7, 19))
    assert (doubtful.count, doubtful.doubt) == pytest.approx((7, 3.8))
    assert doubtful.interval == pytest.approx((2.5, 11.5))
    assert len(doubtful.candidates()) == 26

    lower_rows = polygons(clutter=[[0, 210], [640, 210], [640, 480], [0, 480]])
    lower_rows["features"][0]["properties"]["ignore"] = True
    assert counter.count(picture(7, 19), regions=lower_rows).doubt == pytest.approx(0.2)


@pytest.mark.parametrize("settings", [{}, {"max_side": 640}])
def test_people_who_are_too_small_for_the_model_widen_the_interval_without_a_warning(settings):
    result = Counter(ReadsBars(person_size=19), **settings).count(picture(4))
    # 4 + 1 + 5 · 4 = 25.
    reach = 0.5 * 25 ** (2 / 3)
    assert (result.count, result.doubt, codes(result)) == (4, 4, set())
    assert result.interval == pytest.approx((0, 4 + reach))
    assert Counter(ReadsBars(person_size=20), **settings).count(picture(4)).doubt == 0


@pytest.mark.parametrize(("person_size", "doubt"), [(26, 0.6 + 5 * 0.6), (27, 0.6)])
def test_a_faint_response_that_is_small_may_be_a_whole_person(person_size, doubt):
    """The stand-in knows sizes from 20, and three of its responses are a fifth of a person each."""
    result = Counter(ReadsBars(person_size), max_side=640).count(picture(4, 3))
    assert (result.count, result.doubt) == pytest.approx((4, doubt))


def test_people_stay_too_small_when_they_are_enlarged_unless_one_image_has_the_detail():
    class SeesOnePerson(ReadsBars):
        def predict(self, rgb, thermal):
            maps = np.zeros((1, 3, 120, 160), np.float32)
            maps[0, :, 5, 5] = 1, 30, 1
            return maps

    counter = Counter(SeesOnePerson())
    assert counter.count(scenery(640, 480), scale=2).doubt == 1
    assert counter.count(scenery(1280, 960), scenery(640, 480), scale=2).doubt == 0


def even_fog(image):
    return 170 + image // 8


def distant_fog(image):
    """Blue, and so thin nearby that the picture keeps most of its range."""
    contrast = np.linspace(0.3, 0.8, len(image))[:, None, None]
    return (contrast * image + (1 - contrast) * (170, 190, 220)).astype(np.uint8)


def distant_fog_in_grey(image):
    return distant_fog(image)[..., [1, 1, 1]]


@pytest.mark.parametrize("veiled", [even_fog, distant_fog, distant_fog_in_grey])
def test_an_obscured_view_widens_the_interval_unless_the_other_image_is_clear(veiled):
    class SeesTwoPeople(ReadsBars):
        def predict(self, rgb, thermal):
            maps = np.zeros((1, 3, 60, 80), np.float32)
            maps[0, :, 5, 5] = maps[0, :, 30, 30] = 1, 40, 1
            return maps

    counter = Counter(SeesTwoPeople())
    clear = picture(7)
    fogged = veiled(clear)
    result = counter.count(fogged)
    assert (result.count, result.doubt) == (2, 2 + 3)
    # 2 + 1 + 5 · 5 = 28.
    assert result.interval == pytest.approx((0, 2 + 0.5 * 28 ** (2 / 3)))
    assert counter.count(clear).doubt == counter.count(fogged, clear).doubt == 0


def test_a_sure_picture_costs_one_pass_and_has_no_warning():
    runtime = ReadsBars()
    assert codes(Counter(runtime).count(picture(9, 1))) == set()
    assert runtime.passes == 1


@pytest.mark.parametrize("size", [(640, 480), (1280, 960)])
@pytest.mark.parametrize("degrees", [90, 180, 270])
def test_a_turned_camera_is_told_the_turn_that_mends_it(degrees, size):
    mounted = np.rot90(picture(5, size=size), degrees // 90)
    result = Counter(ReadsBars()).count(mounted)
    (warning,) = [each for each in result.warnings if each.code == "sideways"]
    assert f"--rotate {degrees}" in warning.message
    mended = Counter(ReadsBars(), rotate=degrees).count(mounted)
    assert (mended.count, codes(mended)) == (5, set())


def test_a_picture_full_of_doubts_says_so():
    blots = picture(0, 12)
    blots[blots == 128] = 0
    assert codes(Counter(ReadsBars()).count(blots)) == {"unsure"}


def test_each_camera_weighs_the_same_in_a_shared_interval():
    # A count of 7 has a scale of 4. The busy camera alone would give 1 / 4.
    busy = [ImageScore(7, 8, ())] * 90
    hard = [ImageScore(7, 7 + error, ()) for error in (1, 2, 3, 4, 5, 6, 7, 8, 9)]
    assert IntervalRule.across_cameras([busy, hard]).factor == pytest.approx(8 / 4)


def test_the_default_model_notices_a_thermal_camera_on_its_side(cli, real_data, tmp_path):
    samples = open_dataset(real_data("msrs")).split("val")
    frames = [sample.read().thermal for sample in samples if len(sample.points()) >= 3][:5]
    for name, turns in (("upright", 0), ("sideways", 1)):
        video = record(tmp_path / f"{name}.avi", [np.rot90(frame, turns).copy() for frame in frames], 1)
        warnings = cli.json("video", "--thermal", video, "--csv", tmp_path / f"{name}.csv")["warnings"]
        assert any("--rotate 90" in warning["message"] for warning in warnings) == bool(turns)
