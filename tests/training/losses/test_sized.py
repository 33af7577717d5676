import math

import pytest
import torch

from heatcount.training.data.batches import Target
from heatcount.training.losses.sized import SizedLoss
from heatcount.training.models.base import BaseOutputs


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


def test_a_batch_of_unlike_crops_has_the_mean_of_their_own_losses():
    torch.manual_seed(0)
    sizes = [torch.tensor([60.0, math.nan, 25.0]), torch.empty(0), None, torch.tensor([120.0])]
    targets = [
        Target(40 * torch.rand(people, 2), torch.ones(people), 48, own)
        for people, own in zip((3, 0, 7, 1), sizes, strict=True)
    ]
    density, log_size = 0.2 * torch.rand(4, 1, 6, 10), 5 + torch.randn(4, 1, 6, 10)
    loss = SizedLoss(leeway=0.2)
    together = loss.of_outputs(BaseOutputs(density, log_size), targets, 8)
    alone = [loss.of_outputs(BaseOutputs(density[[n]], log_size[[n]]), [targets[n]], 8) for n in range(4)]
    for name, value in together.items():
        assert value.item() == pytest.approx(sum(each[name].item() for each in alone) / 4, rel=1e-5)
