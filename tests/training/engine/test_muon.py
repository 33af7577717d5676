import numpy as np
import pytest
import torch
from safetensors.torch import load_file
from torch import nn

from heatcount.training.config.settings import validate_settings
from heatcount.training.engine.loop import train
from heatcount.training.engine.muon import Muon, orthogonalized


@pytest.mark.parametrize("shape", [(8, 24), (24, 8)])
def test_a_matrix_keeps_its_singular_vectors_and_loses_its_singular_values(shape):
    left, _, right = np.linalg.svd(np.random.default_rng(0).normal(size=shape), full_matrices=False)
    matrix = left @ np.diag(np.geomspace(50, 1, 8)) @ right
    middle = left.T @ orthogonalized(torch.tensor(matrix)).numpy() @ right.T
    assert middle == pytest.approx(np.diag(middle.diagonal()), abs=1e-9)
    assert middle.diagonal() == pytest.approx(1, abs=0.33)


@pytest.mark.parametrize("in_bfloat16", [False, True])
def test_matrices_move_by_a_fifth_of_the_rate_and_biases_by_the_rate(in_bfloat16):
    torch.manual_seed(0)
    layer = nn.Conv2d(8, 16, 3)
    weight, bias = layer.weight.clone(), layer.bias.clone()
    layer.weight.grad = 1000 * torch.randn_like(weight)
    layer.bias.grad = torch.full_like(bias, 1000)
    Muon(list(layer.parameters()), lr=0.01, weight_decay=0, in_bfloat16=in_bfloat16).step()
    assert (layer.weight - weight).square().mean().sqrt().item() == pytest.approx(0.002, rel=0.25)
    assert torch.allclose(layer.bias, bias - 0.01)


def test_a_resumed_run_gives_the_same_model(synthetic, tmp_path):
    quick = {"pretrained": False, "steps": 3, "batch_size": 2, "crop": 64, "validate_from": 1}
    settings = validate_settings(quick | {"data": [str(synthetic)], "optimizer": "muon"})
    whole = load_file(train(settings, tmp_path / "whole")["model"])
    train(settings, tmp_path / "stopped", should_stop=lambda: True)
    resumed = load_file(train(settings, tmp_path / "stopped", resume=True)["model"])
    assert all(torch.equal(whole[name], resumed[name]) for name in whole)
