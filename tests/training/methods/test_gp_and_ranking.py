import pytest
import torch

from heatcount.training.data.batches import Images, LabeledBatch, Step, Target
from heatcount.training.losses import build_loss
from heatcount.training.methods.gp import GpMethod, GpOptions, posterior, pseudo_label_loss
from heatcount.training.methods.gp_cells import cell_posterior, choose_cells
from heatcount.training.methods.ranking import excess_over_enclosing, nested_sides, nested_squares, square_counts
from heatcount.training.methods.views import shrunk, shrunk_density
from heatcount.training.models.gpnet import GpnetOutputs
from heatcount.training.models.model import CountingModel, build_model
from heatcount.training.models.network import Network
from heatcount.training.models.reviving import RevivingReLU


def test_the_posterior_and_its_loss_as_worked_by_hand():
    latents, maps = torch.tensor([[1, 0], [-1, 0], [0.6, 0.8]]), torch.tensor([[1, 0], [9, 9], [0.5, 2]])
    query = torch.tensor([[4.0, 3]], requires_grad=True)
    guess = posterior(query, latents, maps, neighbours=2)
    assert guess.mean[0].tolist() == pytest.approx([0.479121, 0.791209], abs=1e-6)
    assert guess.variance.item() == pytest.approx(1.395165, abs=1e-6)
    assert pseudo_label_loss(torch.tensor([[0.7, 1]]), guess).item() == pytest.approx(0.550867, abs=1e-6)
    assert guess.variance.requires_grad and not guess.mean.requires_grad


def test_one_identical_neighbour_gives_half_its_map():
    latent, known = torch.tensor([[1.0, 2]]), torch.tensor([[2.0, 4]])
    assert pseudo_label_loss(known, posterior(latent, latent, known, 16)).item() == pytest.approx(1.896177)


def test_gp_remembers_the_latest_labelled_crops_and_waits_for_its_warmup():
    torch.manual_seed(0)
    options = GpOptions(form="published", memory=3)
    method = GpMethod(build_model("gpnet", {"backbone": "resnet18"}), build_loss("l2", {}), options).train()
    images = Images(*torch.randint(256, (2, 2, 32, 32, 3)))

    def step(progress, *people):
        targets = [Target(torch.full((count, 2), 9.0), torch.ones(count), 32) for count in people]
        return method(Step(0, 0, LabeledBatch(images, targets), images, progress))

    assert list(step(0.2, 1, 2)) == ["supervised"]
    losses = step(0.3, 3, 4)
    assert method.maps.sum(1).tolist() == pytest.approx([2, 3, 4])
    assert method.latents.shape == (3, 64 * 4 * 4)
    density, latent = method.student.outputs(*images)
    unweighted = pseudo_label_loss(density.flatten(1), posterior(latent.flatten(1), method.latents, method.maps, 16))
    assert losses["gaussian_process"].item() == pytest.approx(0.6 * unweighted.item())


class Even(Network):
    """The same people and the same latent vector in a crop's one cell."""

    def __init__(self, people):
        super().__init__()
        self.people = people

    def forward(self, rgb, thermal):
        return self.outputs(rgb, thermal).density

    def outputs(self, rgb, thermal):
        cells = torch.ones_like(rgb[:, :1, :1, :1])
        return GpnetOutputs(self.people * cells, cells)


@pytest.mark.parametrize(("labeled_people", "target"), [(1, 1), (2, 1.0773)])
def test_the_adapted_form_teaches_the_corrected_map_as_worked_by_hand(labeled_people, target):
    model = CountingModel(Even(people=1), build_model("lite").metadata)
    method = GpMethod(model, build_loss("l2", {}), GpOptions()).train()
    method.student.network.people = 0
    one_cell = Images(*torch.full((2, 1, 8, 8, 3), 99))
    labels = [Target(torch.full((labeled_people, 2), 4.0), torch.ones(labeled_people), 8)]
    losses = method(Step(0, 0, LabeledBatch(one_cell, labels), one_cell))
    # The 64 stored latents are alike, so each kernel value is k = e^(−1/0.3). A missed person is a ninth of one in each
    # cell nearby, of which the process adds 64k/(64k + 1), or 0.0773. Its variance is 1 − 64k²/(64k + 1) = 0.9752.
    assert method.observations["gp_people"] == pytest.approx(target, abs=1e-3)
    assert losses["gaussian_process"].item() == pytest.approx(0.6 * target / (1 + 0.9752), abs=2e-3)


def test_a_shrunk_view_and_its_map_keep_everyone_in_place():
    crops = torch.zeros(1, 64, 64, 3)
    crops[:, :, :16] = 200
    density = torch.zeros(1, 1, 8, 8)
    density[..., 2:6, 2:4] = 0.5
    rgb, thermal = shrunk(Images(crops, torch.zeros_like(crops)), 32)
    assert rgb[0, 0, [0, 6, 9, 31], 0].tolist() == pytest.approx([200, 200, 0, 0])
    assert not thermal.any()
    smaller = shrunk_density(density, 4)[0, 0]
    assert smaller.sum().item() == pytest.approx(4, rel=0.04)
    assert smaller.sum(0).argmax() == 1


def test_ranking_penalises_only_pairs_out_of_order():
    excess = excess_over_enclosing(torch.tensor([[10, 12, 7, 7.5, 3], [9, 9, 4, 2, 0]]))
    assert excess.mean(1).tolist() == [0.25, 0]
    assert nested_sides(640, 480, 300, 250) == pytest.approx([460, 345, 258.75, 194.06, 145.55], abs=0.01)


def test_ranking_does_not_raise_cells_that_are_off():
    logits = torch.tensor([[1.0, -1], [1.5, -1], [0.3, -1], [0.2, -1], [0.1, -1]], requires_grad=True)
    excess_over_enclosing(square_counts(RevivingReLU()(logits).view(5, 1, 1, 2))).sum().backward()
    assert logits.grad.tolist() == [[-1, 0], [1, 0], [0, 0], [0, 0], [0, 0]]


def test_nested_squares_share_a_centre_and_cut_both_images_alike():
    torch.manual_seed(0)
    ramp = torch.arange(200)[None, None, :, None].expand(3, 200, 200, 3)
    rgb, thermal = nested_squares(Images(ramp, 255 - ramp))
    assert rgb.shape == (15, 200, 200, 3)
    assert torch.allclose(rgb, 255 - thermal, atol=1e-3)
    left, right = (rgb[:, 0, column, 0].view(3, 5) for column in (0, -1))
    sides, centres = right - left + 1, (left + right) / 2
    assert torch.allclose(sides[:, 1:], 0.75 * sides[:, :-1], atol=1.5)
    assert torch.allclose(centres, centres[:, :1], atol=1.5)


def test_the_posterior_over_cells_as_worked_by_hand():
    # The stored latents lie opposite each other, so their kernel is e^(−2/0.3) = 0.0013 and each stands alone.
    latents, errors = torch.tensor([[3.0, 1], [1, 1]]), torch.tensor([0.4, -0.2])
    guess = cell_posterior(torch.tensor([[5.0, 1], [2, 4]]), latents, errors)
    # At a stored latent, noise of 1 halves its error. At right angles to both, the kernel is e^(−1/0.3) = 0.0357.
    assert guess.mean.tolist() == pytest.approx([0.2, 0.0357 * 0.1], abs=3e-4)
    assert guess.variance.tolist() == pytest.approx([0.5, 1 - 0.0357**2], abs=3e-4)


def test_cells_are_chosen_by_the_prediction_and_keep_their_own_errors():
    torch.manual_seed(0)
    predicted = torch.zeros(1, 1, 10, 10)
    predicted[0, 0, 2, 7] = 1
    numbers = torch.arange(100.0).view(1, 1, 10, 10)
    latents, errors = choose_cells(torch.cat([numbers, -numbers], 1), predicted, 2 * numbers, 1000)
    assert torch.equal(2 * latents[:, 0], errors)
    assert 450 < (errors == 2 * 27).sum() < 550
