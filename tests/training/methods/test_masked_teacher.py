import pytest
import torch

from heatcount.training.data.batches import Images, Step
from heatcount.training.losses import build_loss
from heatcount.training.methods.masked_teacher import MaskedTeacher, MaskedTeacherOptions, without_haze
from heatcount.training.models.model import CountingModel, build_model
from heatcount.training.models.network import Network


class Warmth(Network):
    """One person in each cell that is brighter than the mean colour."""

    def forward(self, rgb, thermal):
        return (torch.nn.functional.avg_pool2d(thermal[:, :1], 8) > 0.3).float()


def method_on(network=None, loss="l2", **options):
    torch.manual_seed(0)
    model = build_model("lite")
    model = CountingModel(network, model.metadata) if network else model
    return MaskedTeacher(model, build_loss(loss, {}), MaskedTeacherOptions(**options)).train()


def bright_on_the_left(batch=8):
    thermal = torch.zeros(batch, 32, 32, 3, dtype=torch.uint8)
    thermal[:, :, :8] = 255
    return Images(torch.zeros_like(thermal), thermal)


def consistency(method, progress=1.0):
    return float(method(Step(0, 0, None, bright_on_the_left(), progress)).get("consistency", 0))


@pytest.mark.parametrize("loss", ["l2", "poisson"])
def test_flips_are_undone_so_an_unmasked_student_agrees(loss):
    assert consistency(method_on(Warmth(), loss, hidden=0)) == pytest.approx(0, abs=1e-6)


@pytest.mark.parametrize(("progress", "expected"), [(0.2, 0), (0.25, 2), (0.4, 8), (1, 8)])
def test_a_blind_student_misses_the_four_people_by_a_rising_weight(progress, expected):
    assert consistency(method_on(Warmth(), hidden=1, weight=2), progress) == pytest.approx(expected)


def test_every_miss_is_in_a_hidden_cell():
    everywhere, hidden = (consistency(method_on(Warmth(), hidden=0.5, cells=cells)) for cells in ("all", "hidden"))
    assert 0 < hidden == everywhere < 4


def test_the_floor_keeps_a_person_spread_over_cells_and_clears_a_haze_that_sums_to_more():
    density = torch.full((1, 1, 20, 20), 0.01)
    density[..., 4:6, 4:6] = 0.25
    cleared = without_haze(density, 0.35)
    # Every 3×3 window with two of the person's cells reaches the floor: together a 6×6 square without its corners.
    assert cleared.sum() == pytest.approx(1 + 28 * 0.01)
    assert torch.equal(without_haze(density, 0), density)


class Haze(Network):
    def forward(self, rgb, thermal):
        return torch.full_like(thermal[:, :1, ::8, ::8], 0.01)


@pytest.mark.parametrize(
    ("loss", "floor", "opposed"), [("poisson", 0.35, True), ("poisson", 0, False), ("l2", 1, False)]
)
def test_a_student_is_taught_out_of_its_teachers_haze_under_the_poisson_loss(loss, floor, opposed):
    assert (consistency(method_on(Haze(), loss, floor=floor)) > 1e-6) == opposed


def test_an_absent_image_stays_black_and_only_one_of_a_pair_is_dropped():
    rgb, thermal = torch.full((2, 20, 4, 4, 3), 200.0)
    rgb[10:] = 0
    hidden = torch.zeros(20, 4, 4, dtype=torch.bool).index_fill(1, torch.tensor(0), True)
    rgb, thermal = method_on(drop_modality=1).obscure(Images(rgb, thermal), hidden)
    assert not rgb[10:].any()
    assert thermal[10:, :, 0, 0].round().tolist() == [[114, 200, 200, 200]] * 10
    assert (rgb[:10].flatten(1).any(1) != thermal[:10].flatten(1).any(1)).all()
    assert 0 < rgb[:10].flatten(1).any(1).sum() < 10


def test_masked_views_train_the_student_but_stay_out_of_its_running_statistics():
    method = method_on(loss="poisson")
    before = [buffer.clone() for buffer in method.student.buffers()]
    method(Step(0, 0, None, bright_on_the_left()))["consistency"].backward()
    assert all(map(torch.equal, before, method.student.buffers()))
    assert method.student.network.logit.weight.grad.any()
    method.student(*bright_on_the_left())
    assert not all(map(torch.equal, before, method.student.buffers()))
