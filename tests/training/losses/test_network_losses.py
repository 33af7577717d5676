"""Expected values come from the authors' own loss functions, or from the papers' equations by hand."""

import pytest
import torch

from heatcount.training.data.batches import Target
from heatcount.training.losses import build_loss
from heatcount.training.losses.grid import sample_points, spread_points
from heatcount.training.losses.mtcp import credibility
from heatcount.training.losses.p3net import distribution_loss
from heatcount.training.models.dacount import DacountOutputs
from heatcount.training.models.density_levels import (
    COARSE_BORDERS,
    COARSE_VALUES,
    FINE_BORDERS,
    FINE_VALUES,
    density_level,
)
from heatcount.training.models.irast import IrastOutputs
from heatcount.training.models.mtcp import MtcpOutputs
from heatcount.training.models.p3net import blend_branches


def cells(*values):
    return torch.tensor(values).float().view(1, 1, 1, -1)


def target(*points, weight=1.0):
    return Target(torch.tensor(points).float().reshape(-1, 2), torch.full((len(points),), weight), 200)


def near(value):
    return pytest.approx(value, abs=2e-6, rel=2e-6)


def total(losses):
    return sum(losses.values()).item()


ABOVE = torch.cat(
    [cells(0.95, 0.04, 0.03, 0.6), cells(0.92, 0.95, 0.02, 0.05), cells(0.05, 0.02, 0.01, 0.5)], 1
).logit()


def test_irast_on_a_labelled_crop():
    outputs = IrastOutputs(cells(0.15, 0, 0.01, 0.2), ABOVE)
    assert total(build_loss("irast", {}).compare(outputs, cells(0.1, 0.02, 0, 0.3))) == near(0.048604)


def test_irast_learns_only_from_answers_that_the_other_tasks_support():
    above = ABOVE.clone().requires_grad_()
    loss = build_loss("irast", {}).unlabeled(above)
    loss.backward()
    assert 300 * loss.item() == near(0.081752 + 0.103584 + 0.081546)
    assert (-above.grad.sign())[0, :, 0].T.tolist() == [[1, 1, -1], [0, 0, -1], [-1, -1, -1], [0, 0, 0]]


def test_irast_targets_are_sampled_and_have_a_finite_reach():
    maps = sample_points([target((32 + x, 32 + y)) for x in range(8) for y in range(8)], torch.Size((9, 9)), 8)
    people = maps.sum((1, 2, 3))
    assert [people.min(), people.mean(), people.max()] == pytest.approx([0.78, 1, 1.25], abs=0.01)
    assert not maps[:, :, :2].any()
    assert not sample_points([target()], torch.Size((2, 3)), 8).any()


@pytest.mark.parametrize(("progress", "expected"), [(0.5, 0.039488), (0.51, 0.291988)])
def test_mtcp_on_a_labelled_crop(progress, expected):
    outputs = MtcpOutputs(cells(0.25, 0, 0, 0.05), cells(0.8, 0.3, 0.1, 0.6).logit(), cells(0.7, 0.6, 0.9, 0.5))
    assert total(build_loss("mtcp", {}).compare(outputs, cells(0.2, 0.1, 0, 0), progress)) == near(expected)


def test_mtcp_stretches_confidence_within_each_class():
    pseudo = MtcpOutputs(cells(*[1] * 6), cells(1, 1, 1, -1, -1, -1), cells(0.9, 0.7, 0.6, 0.99, 0.95, 0.79))
    assert credibility(pseudo).flatten().tolist() == near([1, 1 / 3, 0, 1, 0.8, 0])
    assert build_loss("mtcp", {}).unlabeled(1 + cells(0.1, -0.3, 0.5, 0.02, 0.1, 0.2), pseudo).item() == near(0.01452)
    assert not credibility(pseudo._replace(foreground=cells(*[1] * 6))).any()
    assert not credibility(pseudo._replace(confidence=cells(*[0.5] * 6))).any()


def dacount_outputs():
    density, mask = cells(0.9, 0.6, 0.1, 0.2).view(1, 1, 2, 2), cells(0.9, 0.8, 0.4, 0.7).view(1, 1, 2, 2)
    return DacountOutputs(density.requires_grad_(), mask, torch.ones(1, 3, 2, 2), torch.ones(24, 3))


def test_dacount_targets_count_and_mask():
    reference = spread_points([target((8, 8), (20, 10), weight=0.4)], torch.Size((2, 2)), 16, 8, whole_people=True)
    assert reference.flatten().tolist() == near([0.995683, 0.702688, 0.154055, 0.147573])
    assert density_level(reference, COARSE_BORDERS).flatten().tolist() == [19, 17, 10, 10]
    losses = build_loss("dacount", {}).compare(dacount_outputs(), [target((8, 8), (20, 10))], 16)
    assert (losses["supervised"].item(), losses["mask"].item()) == near((0.427462, 0.1 * 0.5))
    assert build_loss("dacount", {}).compare(dacount_outputs(), [target()], 16)["supervised"].item() == near(1.8)


def test_dacount_never_pushes_a_large_error_to_grow():
    outputs = dacount_outputs()
    build_loss("dacount", {}).compare(outputs._replace(density=5 * outputs.density), [target((8, 8))], 16)[
        "supervised"
    ].backward()
    assert (outputs.density.grad > 0).all()


@pytest.mark.parametrize(("pull", "expected"), [("intended", 1.560864), ("released", 2.360847)])
def test_dacount_agents(pull, expected):
    features, agents = (
        torch.cat([cells(1, 0.6, -0.6), cells(0, 0.8, 0.8)], 1),
        torch.tensor([[1.0, 0], [0, 1], [-1, 0]]),
    )
    loss, levels = build_loss("dacount", {"pull": pull}), cells(1, 2, 0).long()
    assert loss.agent_loss(features, agents, levels).item() == near(expected)
    # The same cells in another order, as a second crop: each crop has its own first foreground cell.
    features, levels = (torch.cat([each, each.roll(1, 3)]) for each in (features, levels))
    assert loss.agent_loss(features, agents, levels).item() == near(expected)


def test_dacount_on_an_unlabelled_crop_trains_features_and_never_the_density():
    outputs = dacount_outputs()._replace(density=torch.zeros(1, 1, 2, 2, requires_grad=True))
    loss = build_loss("dacount", {}).unlabeled(outputs)
    assert loss.item() == near(5e-4 * 4 * 2)
    assert not loss.requires_grad


def test_p3net_with_three_intervals():
    first, second = (
        [[0.7, 0.2, 0.1], [0.1, 0.3, 0.6], [0.4, 0.4, 0.2]],
        [[0.6, 0.3, 0.1], [0.2, 0.2, 0.6], [0.1, 0.8, 0.1]],
    )
    predicted = torch.tensor([first, second]).transpose(1, 2)[None, :, :, None]
    values = torch.tensor([[0, 0.3, 1], [0, 0.5, 1.2]])
    assert distribution_loss(predicted, cells(0, 0.6, 0.15), [(0.1, 0.5), (0.2, 0.8)]).item() == near(1.86)
    assert build_loss("p3net", {}).unlabeled(predicted, values).item() == near(0.0029)
    assert blend_branches(predicted, values).flatten().tolist() == near([0.210769, 0.755, 0.453333])


def test_p3net_with_its_real_intervals():
    wanted = spread_points([target((12, 12))], torch.Size((4, 4)), 8, 8)
    assert density_level(wanted, FINE_BORDERS)[0, 0, [1, 3]].tolist() == [[9, 11, 9, 4], [3, 4, 3, 2]]
    assert density_level(wanted, COARSE_BORDERS)[0, 0, [1, 3]].tolist() == [[8, 11, 8, 4], [3, 4, 3, 1]]
    uniform = torch.full((1, 2, 25, 4, 4), 1 / 25)
    assert distribution_loss(uniform, wanted).item() == near(123.64)
    assert blend_branches(uniform, torch.tensor([FINE_VALUES, COARSE_VALUES])).mean().item() == near(0.805869)
    assert density_level(cells(0.00016, 0.000161), FINE_BORDERS).flatten().tolist() == [0, 1]


def test_l2_is_unsquared_and_has_a_gradient_at_no_error():
    density = torch.cat([cells(3, 4), cells(0, 0)]).requires_grad_()
    loss = build_loss("l2", {})(density, [target(), target()], 8)
    loss.backward()
    assert loss.item() == 2.5
    assert density.grad.flatten().tolist() == near([0.3, 0.4, 0, 0])
