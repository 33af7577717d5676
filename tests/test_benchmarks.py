"""The arithmetic behind published figures. The benchmarks themselves are run by hand."""

import numpy as np
import torch

from benchmarks.model_card import matched_points
from benchmarks.yolo11n import Yolo11n


def test_the_peer_has_yolo11ns_published_size():
    network = Yolo11n()
    # Published for the fused network: 2,616,248, of which 16 are the fixed weights that decode boxes.
    assert sum(parameter.numel() for parameter in network.parameters()) == 2_616_248 - 16
    assert network(torch.zeros(1, 3, 64, 96)).shape == (1, 144, 8 * 12 + 4 * 6 + 2 * 3)


def test_points_are_matched_one_to_one_and_as_many_as_can_be():
    labeled = np.array([[0, 0], [10, 0]])
    # The first is nearest to the left person, but only it can reach the right one.
    assert matched_points(np.array([[4, 0], [-5, 0]]), labeled, radius=6) == 2
    assert matched_points(np.array([[0, 1], [1, 0], [50, 50]]), labeled, radius=6) == 1
    assert matched_points(np.empty((0, 2)), labeled, radius=6) == 0
