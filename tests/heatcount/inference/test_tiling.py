import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from heatcount import Counter
from heatcount.data.synthetic import synthetic_scene
from heatcount.imaging.pair import Pair
from heatcount.inference.metadata import Sizes
from heatcount.inference.points import find_positions
from heatcount.inference.tiling import predict_cells
from tests.support import noise

METADATA = Counter().metadata


class Corners:
    """Gives each cell its first pixel, so that a cell from the wrong place shows."""

    description = "test"

    def __init__(self, sizes):
        self.metadata = METADATA.model_copy(update={"sizes": sizes})

    def predict(self, rgb, thermal):
        size, sizes = np.array(rgb.shape[2:0:-1]), self.metadata.sizes
        assert (size >= sizes.smallest).all() and (size <= sizes.largest).all()
        return rgb[:, None, ::8, ::8, 0].astype(np.float32)


@given(st.tuples(*[st.integers(1, 900)] * 2), st.tuples(*[st.integers(32, 600)] * 2), st.booleans())
def test_every_cell_comes_from_its_own_place_once(size, largest, fixed):
    image, sizes = noise(*size), Sizes(smallest=largest if fixed else (1, 1), largest=largest)
    assert np.array_equal(predict_cells(Corners(sizes), Pair(image, None))[0], image[::8, ::8, 0])


def test_people_on_the_seams_count_once():
    scene, whole, tiled = synthetic_scene(np.random.default_rng(0), 1100, 300, 60, night=False), Counter(), Counter()
    tiled.runtime.metadata = METADATA.model_copy(update={"sizes": Sizes(smallest=(1, 1), largest=(512, 512))})
    # Before rounding, which can turn the least difference into a whole person.
    in_tiles, at_once = (counter.count(scene.rgb, scene.thermal).raw_density.sum() for counter in (tiled, whole))
    assert in_tiles == pytest.approx(at_once, rel=0.01)


def test_the_working_size_can_be_overridden():
    assert Counter(max_side=64).count(noise(256, 128)).density.shape == (4, 8)
    result = Counter(max_side=3000).count(noise(2400, 40))
    assert (result.density.shape, result.warnings) == ((5, 300), [])


def test_positions_are_in_the_frames_pixels():
    density = np.zeros((10, 20), np.float32)
    density[2, 3], density[7, 14:16], density[0, 19] = 1, 0.5, 2
    found = find_positions(density, (400, 100))
    assert sorted(found.tolist()) == [[70, 25], [300, 75], [390, 5], [390, 5]]
    assert find_positions(np.full((60, 80), 0.001, np.float32), (640, 480)).shape == (0, 2)
