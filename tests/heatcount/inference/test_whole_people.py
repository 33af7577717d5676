"""Counts in whole people, with a stand-in whose map is the picture itself."""

from types import SimpleNamespace

import numpy as np
import pytest

from heatcount import Counter
from heatcount.imaging.pair import Pair
from heatcount.inference.intervals import IntervalRule
from heatcount.pipeline.camera import CameraPipeline
from heatcount.pipeline.moment import Moment
from tests.support import polygons


class Responds:
    """With `people[n]` in the cell at row 4, column 4 + 8n, whatever it is shown."""

    description = "stand-in"

    def __init__(self, people, rounds=True):
        self.people = people
        self.metadata = Counter("lite", runtime="onnxruntime").metadata.model_copy(update={"rounds_people": rounds})

    def predict(self, rgb, thermal):
        maps = np.zeros((1, len(self.metadata.map_names), rgb.shape[1] // 8, rgb.shape[2] // 8), np.float32)
        for number, people in enumerate(self.people):
            maps[0, :, 4, 4 + 8 * number] = people
        return maps


PICTURE = np.tile(np.linspace(0, 255, 320, dtype=np.uint8)[None, :, None], (80, 1, 3))


def test_each_blob_is_rounded_by_itself():
    # The sum, 5.6, would round to 6.
    left = polygons(left=[[0, 0], [128, 0], [128, 80], [0, 80]])
    result = Counter(Responds([1.2, 2.3, 0.3, 0.5, 1.3])).count(PICTURE, regions=left)
    assert result.count == 5
    assert result.density[4, 4::8] == pytest.approx([1, 2, 0, 1, 1])
    assert result.regions["left"]["count"] == pytest.approx(3)
    assert len(result.positions()) == 5
    assert result.raw_density.sum() == pytest.approx(5.6)


def test_a_model_that_does_not_round_keeps_its_fractions():
    assert Counter(Responds([1.2, 0.3], rounds=False)).count(PICTURE).count == pytest.approx(1.5)


def test_an_empty_scene_also_learns_a_false_count_that_was_rounded_away():
    runtime = Responds([0.3])
    counter = Counter(runtime)
    pipeline = CameraPipeline()
    pipeline.empty_scene.learn_next()
    pipeline.update(Moment(0, Pair(PICTURE, None), counter))

    runtime.people = [0.4]
    assert counter.count(PICTURE).count == 1
    assert pipeline.update(Moment(60, Pair(PICTURE, None), counter)).result.count == 0


def test_exact_counts_do_not_leave_an_interval_without_width():
    # 7 + 1 = 2³, so half a person takes a factor of 0.5 / 2². 63 + 1 = 4³.
    exact = [SimpleNamespace(predicted=7, actual=7, modality="rgb", doubt=0)] * 9
    rule = IntervalRule.calibrated(exact)
    assert rule.around(7) == pytest.approx((6.5, 7.5))
    assert rule.around(63) == pytest.approx((61, 65))
