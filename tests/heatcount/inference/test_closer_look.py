"""The closer look at small people, with a stand-in whose density is the picture's brightness."""

import cv2
import numpy as np
import pytest

from heatcount import Counter
from heatcount.imaging.pair import Pair
from heatcount.inference.closer_look import looked_closer
from heatcount.inference.working_scale import Look

SMALLEST_KNOWN = 18
LEVELS_TO_A_PERSON = 50


class Brightness:
    """A cell holds a person for every 50 grey levels. So whatever is enlarged twice counts four times as many."""

    def __init__(self, person_size=20):
        self.person_size = person_size
        self.shown = []

    def look(self, pair):
        self.shown.append(pair)
        width, height = pair.size
        grey = np.pad(pair.frame[..., 0], ((0, -height % 8), (0, -width % 8))).astype(np.float32)
        density = cv2.resize(grey, None, fx=1 / 8, fy=1 / 8, interpolation=cv2.INTER_AREA) / LEVELS_TO_A_PERSON
        return Look(density, np.full_like(density, self.person_size), density)

    def both_looks(self, pair, scale=1):
        first = self.look(pair.scaled(scale))
        return first, looked_closer(pair, scale, first, SMALLEST_KNOWN, 8, self.look)


def picture(people, size=(320, 240)):
    """`people` gives how many are in each of some cells, by row and column."""
    image = np.zeros((size[1], size[0], 3), np.uint8)
    for (row, column), number in people.items():
        image[8 * row : 8 * row + 8, 8 * column : 8 * column + 8] = round(number * LEVELS_TO_A_PERSON)
    return image


def around(density, row, column):
    return density[max(row - 2, 0) : row + 3, max(column - 2, 0) : column + 3].sum()


def test_groups_and_faint_responses_are_counted_again_in_one_pass_and_nothing_else_is():
    people = {(5, 5): 3, (5, 20): 1, (20, 5): 0.5, (20, 20): 0.3, (0, 39): 2, (29, 0): 4}
    network = Brightness()
    _, closer = network.both_looks(Pair(picture(people), None))
    assert len(network.shown) == 3, "the frame, the spot check and the sheet"
    assert [around(closer.density, *cell) for cell in people] == pytest.approx([12, 1, 2, 0.3, 8, 16], rel=0.01)
    assert closer.density.sum() == pytest.approx(39.3, rel=0.01)
    assert np.array_equal(closer.raw_density, closer.density)


def test_someone_beside_a_group_is_in_its_close_up_but_counts_once():
    _, closer = Brightness().both_looks(Pair(picture({(10, 10): 4, (16, 10): 1}), None))
    assert closer.density[16, 10] == 1
    assert closer.density.sum() == pytest.approx(17, rel=0.01)


@pytest.mark.parametrize(
    ("people", "person_size", "scale"),
    [(4, 31, 1), (4, 20, 2), (2, 20, 1)],
    ids=["large people", "an enlarged frame", "two people"],
)
def test_there_is_no_further_pass_for(people, person_size, scale):
    network = Brightness(person_size)
    first, closer = network.both_looks(Pair(picture({(5, 5): people}), None), scale)
    assert closer is first
    assert len(network.shown) == 1


@pytest.mark.parametrize(("on_spot", "counted"), [(5, 5), (6.9, 5), (3.1, 5), (7.5, 7.5), (2.5, 2.5), (0, 0)])
def test_a_group_keeps_its_count_if_the_spot_check_agrees_within_one_person_plus_a_fifth_of_it(on_spot, counted):
    network = Brightness()
    pair = Pair(picture({(15, 20): 5}), None)

    def look_at(enlarged):
        look = network.look(enlarged)
        return Look(look.density * on_spot / 20, look.sizes, look.density * on_spot / 20)

    closer = looked_closer(pair, 1, network.look(pair), SMALLEST_KNOWN, 8, look_at)
    assert closer.density.sum() == pytest.approx(counted, rel=0.01)
    assert network.shown[1].size == (192, 192)
    assert len(network.shown) == (2 if counted == 5 else 3)


def test_a_frame_that_was_shrunk_shows_its_own_pixels():
    stripes = np.zeros((480, 640, 3), np.uint8)
    stripes[160:176, 160:176:2] = 250
    stripes[160:176, 161:176:2] = 150
    network = Brightness()
    first, closer = network.both_looks(Pair(stripes, None), scale=0.5)
    frame, _, sheet = network.shown
    assert set(np.unique(frame.rgb)) == {0, 200}, "shrinking blurs the stripes away"
    assert np.count_nonzero(sheet.rgb[..., 0] == 250) == 16 * 8
    assert (first.density[10, 10], closer.density[10, 10]) == pytest.approx((4, 16))


def test_a_pair_of_two_sizes_stays_aligned():
    rgb = np.zeros((480, 640, 3), np.uint8)
    rgb[160:176, 160:176:2] = 200
    network = Brightness()
    network.both_looks(Pair(rgb, picture({(10, 10): 4})), scale=1)
    sheet = network.shown[-1]
    assert np.count_nonzero(sheet.rgb[..., 0] == 200) == 16 * 8
    assert sheet.thermal[sheet.rgb == 200].min() > 100


@pytest.mark.parametrize("size", [(317, 235), (9, 9), (321, 17)])
def test_a_group_in_the_part_cells_at_the_frames_corner(size):
    image = np.zeros((size[1], size[0], 3), np.uint8)
    image[-8:, -8:] = 4 * LEVELS_TO_A_PERSON
    _, closer = Brightness().both_looks(Pair(image, None))
    assert closer.density.sum() == pytest.approx(16, rel=0.01)


def test_the_fullest_groups_come_first_and_the_cost_is_bounded():
    people = {(row, column): 2 for row in range(4, 130, 9) for column in range(4, 235, 9)} | {(121, 229): 5}
    network = Brightness()
    _, closer = network.both_looks(Pair(picture(people, (1920, 1080)), None))
    assert around(closer.density, 121, 229) == pytest.approx(20, rel=0.01)
    assert {round(around(closer.density, *cell)) for cell in people} == {2, 8, 20}
    assert np.prod(network.shown[-1].size) < 1.3 * 1920 * 1080


class AsRuntime(Brightness):
    description = "stand-in"

    def __init__(self):
        super().__init__()
        self.metadata = Counter(runtime="onnxruntime").metadata

    def predict(self, rgb, thermal):
        look = self.look(Pair(rgb[0], None))
        return np.stack([look.density, look.sizes, look.raw_density])[None]


def test_a_kept_scale_counts_as_a_chosen_one_and_max_side_takes_a_single_pass():
    counter = Counter(AsRuntime())
    image = picture({(5, 5): 4})
    chosen = counter.count(image)
    assert chosen.count == counter.count(image, scale=chosen.scale).count == 16
    assert counter.adjusted(max_side=320).count(image).count == 4
