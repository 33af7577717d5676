"""Stretching flat pictures."""

import cv2
import numpy as np
import pytest

from heatcount import Counter, open_dataset
from heatcount.imaging.contrast import with_full_contrast
from heatcount.training.data.loading import SampleCache


def stripes(*levels):
    """A grey picture with as many columns of each level."""
    row = np.repeat(np.array(levels, np.uint8), 60)
    return np.tile(row[None, :, None], (100, 1, 3))


def levels_of(image):
    return image[50, ::60, 0].tolist()


@pytest.mark.parametrize(
    ("levels", "stretched"),
    [
        # The 155 unused levels become 55, and 93 of them were below: 93 · 55 / 155 = 33.
        ((93, 143, 193), [33, 133, 233]),
        ((0, 25, 50), [0, 100, 200]),
        ((205, 230, 255), [55, 155, 255]),
        # At most four times: 47 · 175 / 235 = 35.
        ((47, 57, 67), [35, 75, 115]),
    ],
    ids=["haze", "dusk", "glare", "almost flat"],
)
def test_a_flat_picture_is_stretched(levels, stretched):
    assert levels_of(with_full_contrast(stripes(*levels))) == stretched


@pytest.mark.parametrize("image", [stripes(20, 220), stripes(0), stripes(128), stripes(255), stripes(9)[:1, :1]])
def test_a_clear_or_a_blank_picture_stays_as_it_is(image):
    assert with_full_contrast(image) is image


def test_a_clock_and_stuck_pixels_do_not_decide_the_range_and_nothing_clips():
    image = stripes(93, 143, 193)
    image[2:10, :90] = 255
    image[90:98, :90] = 0
    image[40, 10:13] = [[0], [224], [255]]
    stretched = with_full_contrast(image)
    assert levels_of(stretched) == [33, 133, 233]
    # 224 lies halfway from 193 to white.
    assert stretched[40, 10:13, 0].tolist() == [0, 244, 255]


def test_grey_stays_grey_and_a_colour_keeps_its_hue():
    image = stripes(93, 143, 193)
    image[50, 5] = (163, 143, 123)
    assert with_full_contrast(image)[50, 5].tolist() == [173, 133, 93]


def in_fog(image):
    return (0.3 * image + 140).astype(np.uint8)


@pytest.mark.parametrize("model", ["bundled", "lite"])
def test_the_shipped_models_count_a_crowd_in_fog_as_on_a_clear_day(model, real_data):
    counter = Counter(model, runtime="onnxruntime")
    frames = [sample.read().rgb for sample in open_dataset(real_data("brt")).split("val")[:6]]
    clear = sum(counter.count(frame).count for frame in frames)
    foggy = [counter.count(in_fog(frame)) for frame in frames]
    assert sum(result.count for result in foggy) == pytest.approx(clear, rel=0.15)
    assert np.array_equal(foggy[0].pair.rgb, in_fog(frames[0])), "a result shows the picture as it came"


def test_training_reads_a_frame_as_counting_does(tmp_path):
    cv2.imwrite(str(tmp_path / "haze_RGB.png"), stripes(93, 143, 193))
    (sample,) = open_dataset(tmp_path).training()
    assert levels_of(SampleCache(2048, 0, full_contrast=True).read(sample).pair.rgb) == [33, 133, 233]
    assert levels_of(SampleCache(2048, 0).read(sample).pair.rgb) == [93, 143, 193]
