import math

import pytest
import torch

from heatcount.training.data.batches import Target
from heatcount.training.losses.sized import SizedLoss


def drawn(points, sizes, density):
    target = Target(torch.tensor(points), torch.ones(len(points)), 80, torch.tensor(sizes))
    return SizedLoss(leeway=0.2).drawn_to(density[None], [target], 8)[0].points.tolist()


def one_person_at(column, row):
    density = torch.zeros(6, 10)
    density[row, column] = 1
    return density


def test_a_boxs_point_moves_towards_the_person_as_worked_by_hand():
    # The cell's centre is (44, 12). The variance is 20² − 4², so the pull is e^(−256 / 768), against 0.15.
    (point,) = drawn([(28.0, 12.0)], [100.0], one_person_at(5, 1))
    assert point == pytest.approx([28 + 16 * 0.71653 / 0.86653, 12], abs=1e-3)


@pytest.mark.parametrize("size", [math.nan, 20.0], ids=["a point without a box", "a small person"])
def test_an_exact_point_stays(size):
    assert drawn([(40.0, 12.0)], [size], one_person_at(5, 1)) == [[40, 12]]


def test_a_person_who_is_missed_is_not_drawn_into_a_neighbour():
    missed, found = drawn([(14.0, 12.0), (44.0, 12.0)], [50.0, 50.0], one_person_at(5, 1))
    assert missed == pytest.approx([14, 12], abs=1) and found == [44, 12]
