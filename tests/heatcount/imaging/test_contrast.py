"""Stretching flat pictures, and taking fog out."""

import cv2
import numpy as np
import pytest

from heatcount import Counter, open_dataset
from heatcount.data.synthetic import synthetic_scene
from heatcount.imaging.contrast import is_foggy, with_full_contrast
from heatcount.training.data.loading import SampleCache


def stripes(*levels):
    """A grey picture whose columns take these levels in turn."""
    row = np.resize(np.array(levels, np.uint8), 180)
    return np.tile(row[None, :, None], (100, 1, 3))


def levels_of(image):
    return image[50, :3, 0].tolist()


@pytest.mark.parametrize(
    ("levels", "stretched"),
    [
        # The 155 unused levels become 95, and 93 of them were below: 93 · 95 / 155 = 57.
        ((93, 143, 193), [57, 137, 217]),
        # At most four times: 10 · 95 / 215 = 4.
        ((10, 30, 50), [4, 84, 164]),
        ((205, 230, 255), [95, 175, 255]),
        # 47 · 175 / 235 = 35.
        ((47, 57, 67), [35, 75, 115]),
    ],
    ids=["haze", "dusk", "glare", "almost flat"],
)
def test_a_flat_picture_is_stretched(levels, stretched):
    assert levels_of(with_full_contrast(stripes(*levels))) == stretched


@pytest.mark.parametrize("image", [stripes(20, 180), stripes(0), stripes(128), stripes(255), stripes(9)[:1, :1]])
def test_a_clear_or_a_blank_picture_stays_as_it_is(image):
    assert with_full_contrast(image) is image


def test_a_clock_a_lamp_and_black_bars_do_not_decide_the_range_and_nothing_clips():
    image = stripes(93, 143, 193)
    image[2:10] = 255
    image[90:98] = 20
    image[:, -30:] = 0
    image[40, 10:13] = [[31], [224], [255]]
    stretched = with_full_contrast(image)
    assert levels_of(stretched) == [57, 137, 217]
    # 31 is a third of 93, and 224 lies halfway from 193 to white.
    assert stretched[40, 10:13, 0].tolist() == [19, 236, 255]
    assert not stretched[:, -30:].any()


def test_a_colour_keeps_its_hue():
    image = stripes(93, 143, 193)
    image[50, 5] = (163, 143, 123)
    assert with_full_contrast(image)[50, 5].tolist() == [169, 137, 105]


def test_a_blue_dusk_loses_its_tint():
    dusk = stripes(10, 30, 50) + np.array([0, 20, 50], np.uint8)
    assert np.array_equal(with_full_contrast(dusk), stripes(4, 84, 164))


def in_fog(image, far=0.3, near=0.3):
    """That share of the contrast is left at the top, and at the bottom."""
    contrast = np.linspace(far, near, len(image))[:, None, None]
    return np.rint(contrast * image + (1 - contrast) * 200).astype(np.uint8)


def coloured_stripes():
    """Black, red, and the fog's own grey."""
    return np.tile(np.array([(0, 0, 0), (180, 60, 30), (200, 200, 200)], np.uint8), (100, 60, 1))


def test_even_fog_is_taken_out_of_a_colour_picture():
    cleared = with_full_contrast(in_fog(coloured_stripes()))
    np.testing.assert_allclose(cleared, coloured_stripes(), atol=1)


def test_fog_that_thickens_with_distance_is_taken_out_row_by_row():
    foggy = in_fog(coloured_stripes(), far=0.3, near=0.9)
    assert (foggy[30, 0, 0], foggy[85, 0, 0]) == (104, 37)
    np.testing.assert_allclose(with_full_contrast(foggy)[25:88], coloured_stripes()[25:88], atol=10)


@pytest.mark.parametrize(("rows", "columns"), [(0, 31), (31, 0), (31, 31)], ids=["sides", "above and below", "around"])
def test_fog_is_taken_out_between_black_bars(rows, columns):
    framed = np.pad(in_fog(coloured_stripes()), ((rows, rows), (columns, columns), (0, 0)))
    # A clock in the bar, and the specks that compression leaves along its edge.
    framed[3:9, 3:25] = 255
    framed[:, columns - 2 : columns] = 9
    cleared = with_full_contrast(framed)
    np.testing.assert_allclose(
        cleared[rows + 10 : rows + 100, columns : columns + 180], coloured_stripes()[10:], atol=1
    )
    assert not cleared[-1, -1].any()


def test_fog_is_taken_out_behind_a_dark_post_and_a_wall():
    image = in_fog(coloured_stripes())
    image[:, :30] = image[:, 100:104] = 25
    np.testing.assert_allclose(with_full_contrast(image)[:, 30:100], coloured_stripes()[:, 30:100], atol=1)


def test_something_dark_in_the_distance_shows_that_there_is_no_fog():
    image = in_fog(coloured_stripes())
    image[15:30, 100:104] = 25
    assert not is_foggy(image)


def test_a_grey_picture_counts_alike_in_either_slot_and_only_a_visible_one_is_doubted_for_fog():
    scene = synthetic_scene(np.random.default_rng(0), 320, 240, 6, night=True).thermal
    grey = in_fog(scene, far=0.4, near=0.9)
    counter = Counter(runtime="onnxruntime")
    visible, thermal = counter.count(grey), counter.count(thermal=grey)
    assert visible.count == thermal.count
    assert visible.doubt == pytest.approx(thermal.doubt + visible.count + 3)


def test_a_lit_wall_in_a_black_night_is_not_taken_for_fog_between_bars():
    night = np.zeros((100, 400, 3), np.uint8)
    night[:, 110:290] = in_fog(coloured_stripes())
    night[:10, 110:170] = 0
    assert not is_foggy(night)


def test_thick_fog_gains_no_more_than_four_times():
    # Black shows as 180, which is 20 from the fog.
    assert with_full_contrast(in_fog(coloured_stripes(), far=0.1, near=0.1))[50, 0].tolist() == [120, 120, 120]


def under_a_pale_sky():
    image = coloured_stripes()
    image[:55] = (170, 200, 230)
    return image


def pale_grass():
    return np.tile(np.array([(90, 115, 90), (250, 255, 250)], np.uint8), (100, 90, 1))


def warm_ground():
    """In a thermal frame."""
    return stripes(90, 120, 255)


@pytest.mark.parametrize("scene", [under_a_pale_sky, pale_grass, warm_ground])
def test_a_clear_scene_with_nothing_dark_at_its_top_is_not_taken_for_fog(scene):
    image = scene()
    assert with_full_contrast(image) is image


@pytest.mark.parametrize("near", [0.3, 0.9], ids=["even", "distant"])
@pytest.mark.parametrize("model", ["bundled", "lite"])
def test_the_shipped_models_count_a_crowd_in_fog_as_on_a_clear_day(model, near, real_data):
    counter = Counter(model, runtime="onnxruntime")
    frames = [sample.read().rgb for sample in open_dataset(real_data("brt")).split("val")[:6]]
    clear = sum(counter.count(frame).count for frame in frames)
    foggy = [counter.count(in_fog(frame, near=near)) for frame in frames]
    assert sum(result.count for result in foggy) == pytest.approx(clear, rel=0.15)
    assert np.array_equal(foggy[0].pair.rgb, in_fog(frames[0], near=near)), "a result shows the picture as it came"


def test_training_reads_a_frame_as_counting_does(tmp_path):
    cv2.imwrite(str(tmp_path / "haze_RGB.png"), stripes(93, 143, 193))
    (sample,) = open_dataset(tmp_path).training()
    assert levels_of(SampleCache(2048, 0, full_contrast=True).read(sample).pair.rgb) == [57, 137, 217]
    assert levels_of(SampleCache(2048, 0).read(sample).pair.rgb) == [93, 143, 193]
