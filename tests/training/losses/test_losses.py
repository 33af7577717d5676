import math

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from heatcount.training.data.batches import Target
from heatcount.training.losses import build_loss
from heatcount.training.losses.grid import spread_points

WORKED = Target(torch.tensor([[10.0, 12.0], [40.0, 30.0]]), torch.tensor([1.0, 0.75]), 480)
FLAT = torch.full((1, 1, 8, 8), 0.05)


def target_of(points):
    return Target(torch.tensor(points).float().reshape(-1, 2), torch.ones(len(points)), 480)


@pytest.mark.parametrize(
    ("options", "collected"),
    [({}, [0.6897, 1.1395, 1.3709]), ({"background": "margin", "background_ratio": 0.15}, [0.8711, 2.1050, 0.2240])],
)
def test_bayesian_shares_match_the_released_code(options, collected):
    loss = build_loss("bayesian", options)
    assert loss.expected_counts(FLAT[0, 0], WORKED, 8).tolist() == pytest.approx(collected, abs=1e-4)


def test_bayesian_loss_is_the_mean_over_crops_and_an_empty_one_costs_its_count():
    loss = build_loss("bayesian", {})
    assert loss(FLAT, [WORKED], 8).item() == pytest.approx(2.0707, abs=1e-4)
    assert loss(FLAT.repeat(2, 1, 1, 1), [WORKED, target_of([])], 8).item() == pytest.approx(2.63535, abs=1e-4)


@given(st.lists(st.tuples(st.floats(0, 24), st.floats(0, 16)), min_size=1, max_size=4), st.integers(0, 99))
def test_bayesian_loss_equals_a_loop_over_cells(points, seed):
    density, collected = np.random.default_rng(seed).random((4, 6)), np.zeros(len(points) + 1)
    for (row, column), mass in np.ndenumerate(density):
        squares = [math.dist(point, (4 * column + 2, 4 * row + 2)) ** 2 for point in points]
        likelihoods = np.exp(-np.array([*squares, 480**2 / (min(squares) + 1e-5)]) / (2 * 8**2))
        collected += mass * likelihoods / likelihoods.sum()
    found = build_loss("bayesian", {})(torch.tensor(density)[None, None], [target_of(points)], 4)
    assert found.item() == pytest.approx(np.abs(collected[:-1] - 1).sum() + collected[-1], rel=1e-4)


def test_poisson_loss_of_one_person_in_one_cell():
    loss = build_loss("poisson", {"sigma": 0.1, "region": 32})
    deviance = 64 * 0.05 - 1 - math.log(0.05)
    regions = abs(0.8 - 1) + 3 * 0.8
    expected = (deviance + 0.5 * 2.2 + 0.5 * regions) / math.sqrt(1 + 1 / 5)
    assert loss(FLAT, [target_of([(12, 20)])], 8).item() == pytest.approx(expected, rel=1e-5)


def test_poisson_targets_lose_nobody_at_an_edge_and_are_the_minimum():
    loss, target = build_loss("poisson", {}), target_of([(0, 0), (63.9, 12), (64, 32)])
    wanted = spread_points([target], torch.Size((4, 8)), 8, loss.sigma)[0, 0]
    assert wanted.sum().item() == pytest.approx(3)
    assert wanted[1].argmax() == 7
    assert loss(wanted[None, None], [target], 8).item() == pytest.approx(0, abs=1e-5)


@pytest.mark.parametrize("name", ["bayesian", "poisson", "l2"])
def test_losses_stay_exact_and_finite_under_mixed_precision(name):
    loss, targets = build_loss(name, {}), [target_of([(4, 4), (203.3, 190.1)]), target_of([])]
    density = torch.rand(2, 1, 28, 28).bfloat16().index_fill(2, torch.tensor(0), 0).requires_grad_()
    with torch.autocast("cpu", torch.bfloat16):
        mixed = loss(density, targets, 8)
    mixed.backward()
    assert mixed.item() == pytest.approx(loss(density.float(), targets, 8).item(), rel=1e-6)
    assert density.grad.isfinite().all()
