import cv2
import numpy as np
import pytest

from heatcount.imaging.enlargement import times_enlarged
from tests.support import noise, scenery


@pytest.mark.parametrize("times", [1, 2, 3, 4])
def test_an_enlargement_is_found_through_a_jpeg(times):
    enlarged = cv2.resize(scenery(480, 360), None, fx=times, fy=times, interpolation=cv2.INTER_CUBIC)
    saved = cv2.imdecode(cv2.imencode(".jpg", enlarged, [cv2.IMWRITE_JPEG_QUALITY, 90])[1], cv2.IMREAD_COLOR)
    assert times_enlarged(saved) == times


def test_a_picture_that_is_stretched_one_way_keeps_its_size():
    assert times_enlarged(cv2.resize(scenery(480, 360), (1920, 360), interpolation=cv2.INTER_CUBIC)) == 1


@pytest.mark.parametrize("image", [np.full((900, 1600, 3), 90, np.uint8), noise(1600, 900), noise(1600, 1)])
def test_flat_and_grainy_pictures_keep_their_size(image):
    assert times_enlarged(image) == 1
