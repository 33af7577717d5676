import math

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from heatcount.inference.density import cover_frame
from heatcount.scoring.metrics import ImageScore, mean_game, rmse, score_image


def slow_game(predicted, actual):
    height, width = actual.shape
    game = []
    for parts in (1, 2, 4, 8):
        total = 0.0
        for i in range(parts):
            for j in range(parts):
                cell = np.s_[
                    i * height // parts : (i + 1) * height // parts, j * width // parts : (j + 1) * width // parts
                ]
                total += abs(predicted[cell].sum() - actual[cell].sum())
        game.append(total)
    return game


def slow_exact(density, points, width, height):
    """Cut the frame so finely that cells and pixels are both whole numbers of pieces."""
    rows, columns = density.shape
    pieces = np.kron(density.astype(float), np.ones((height, width))) / (height * width)
    predicted = pieces.reshape(height, rows, width, columns).sum(axis=(1, 3))
    actual = np.zeros((height, width))
    for x, y in points:
        actual[min(max(math.floor(y), 0), height - 1), min(max(math.floor(x), 0), width - 1)] += 1
    return slow_game(predicted, actual)


def slow_paper(density, points, width, height):
    enlarged = torch.nn.functional.interpolate(torch.tensor(density)[None, None], (height, width), mode="bicubic")
    actual = np.zeros((height, width))
    for x, y in points:
        if 0 <= int(x) < width and 0 <= int(y) < height:
            actual[int(y), int(x)] = 1
    return slow_game(enlarged[0, 0].double().numpy() / (height / density.shape[0]) ** 2, actual)


@pytest.mark.parametrize(("protocol", "reference"), [("exact", slow_exact), ("paper", slow_paper)])
@given(width=st.integers(1, 70), height=st.integers(1, 70), people=st.integers(0, 60), seed=st.integers(0, 99))
def test_game_equals_the_obvious_version(protocol, reference, width, height, people, seed):
    rng = np.random.default_rng(seed)
    density = rng.random((math.ceil(height / 8), math.ceil(width / 8)), np.float32)
    points = rng.uniform(-2, (width + 2, height + 2), (people, 2))
    found = score_image(density, points, (width, height), protocol).game
    assert found == pytest.approx(reference(density, points, width, height), abs=2e-3)


def test_only_the_paper_protocol_loses_people():
    points = np.array([[3.2, 3.2], [3.7, 3.9], [64, 10], [10, 48], [-0.5, -0.5]])
    empty = np.zeros((6, 8), np.float32)
    assert score_image(empty, points, (64, 48)).actual == 5
    assert score_image(empty, points, (64, 48), "paper").actual == 2


@pytest.mark.parametrize(("cell", "mass"), [((30, 40), 1.0), ((0, 40), 0.9806), ((1, 40), 1.0194), ((0, 0), 0.9616)])
def test_the_paper_protocol_shifts_mass_at_the_borders_as_the_benchmark_does(cell, mass):
    density = np.zeros((60, 80), np.float32)
    density[cell] = 1
    assert score_image(density, np.empty((0, 2)), (640, 480), "paper").predicted == pytest.approx(mass, abs=1e-4)
    assert score_image(density, np.empty((0, 2)), (640, 480)).predicted == pytest.approx(1)


def test_means_over_images():
    scores = [ImageScore(4, 1, (3, 3, 5, 5)), ImageScore(2, 6, (4, 6, 6, 8))]
    assert mean_game(scores) == [3.5, 4.5, 5.5, 6.5]
    assert rmse(scores) == pytest.approx(math.sqrt(12.5))


def test_a_part_cell_keeps_its_people_at_the_edge():
    # Cells of 8 and 4 pixels become two of 6.
    assert cover_frame(np.array([[8, 2]], np.float32), 8, 12, 8).tolist() == [[6, 4]]
