"""A camera of 320×256 with a plain floor. A person is a bright square, and a model's response lies in one cell."""

import numpy as np
import pytest

from heatcount.adaptation.model_labels import Sighting, model_labels
from heatcount.imaging.near_duplicates import thumbnail
from heatcount.imaging.pair import Pair

SIZE = (320, 256)


def sighting(*things):
    """Each thing is a column and a row of cells, and the model's responses there at its two looks."""
    image = np.full((256, 320, 3), 60, np.uint8)
    plain, closer = np.zeros((2, 32, 40), np.float32)
    for column, row, first, second in things:
        image[8 * row - 8 : 8 * row + 16, 8 * column - 8 : 8 * column + 16] = 200
        plain[row, column] = first
        closer[row, column] = second
    return Sighting(SIZE, thumbnail(Pair(None, image)), plain, closer)


def cells(points):
    return sorted((points // 8).astype(int).tolist())


def walker(frame, first=1, second=1):
    """Far from where they were in the frame before."""
    return 3 + 8 * frame, 26, first, second


@pytest.mark.parametrize(("first", "second", "is_kept"), [(0.6, 0, True), (1, 1, True), (0.45, 1, False)])
def test_what_never_moves_is_furniture_unless_the_model_takes_it_for_a_person(first, second, is_kept):
    labels = model_labels([sighting((20, 5, first, second), walker(frame)) for frame in range(5)])
    still = [[20, 5]] if is_kept else []
    assert [cells(points) for points in labels] == [sorted([*still, [3 + 8 * frame, 26]]) for frame in range(5)]


def test_faint_furniture_does_not_add_up_to_a_person():
    furniture = [(column, 5, 0.4, 0.4) for column in (5, 15, 25, 35)]
    labels = model_labels([sighting(*furniture, walker(frame)) for frame in range(5)])
    assert [len(points) for points in labels] == [1] * 5


def test_the_closer_look_finds_someone_who_moves():
    labels = model_labels([sighting(walker(frame, first=0.2)) for frame in range(5)])
    assert [cells(points) for points in labels] == [[[3 + 8 * frame, 26]] for frame in range(5)]


@pytest.mark.parametrize(("response", "people"), [(0.7, 3), (1, 4)])
def test_a_doubtful_response_in_one_frame_of_a_recording_is_dropped(response, people):
    group = [(column, 26, 1, 1) for column in (5, 15, 25)]
    moments = [sighting(*group), sighting(*group, (30, 5, response, response)), sighting(*group)]
    labels = model_labels([*moments, *[sighting()] * 4])
    assert [len(points) for points in labels[:3]] == [3, people, 3]


def test_the_same_response_stays_among_frames_from_other_times():
    labels = model_labels([sighting(walker(0)), sighting((30, 5, 0.7, 0.7)), sighting(walker(2))])
    assert cells(labels[1]) == [[30, 5]]
