import pytest
import torch
from torch import nn

from heatcount.training.models.misfnet import (
    Decomposition,
    FineToCoarseDecoder,
    InvariantFusion,
    Misfnet,
    MisfnetOptions,
    Parts,
    decomposition_losses,
)


@pytest.fixture(scope="module")
def network():
    return Misfnet(MisfnetOptions(), False)


@pytest.fixture
def pair():
    torch.manual_seed(0)
    return torch.randn(2, 1, 3, Misfnet.min_side, Misfnet.min_side)


def constant_parts(*values):
    return Parts(*(torch.full((2, 3, 4, 4), float(value), requires_grad=True) for value in values))


def test_the_invariant_layer_is_shared_and_only_the_visible_part_has_a_skip():
    decompose, features = Decomposition(3), torch.randn(1, 3, 4, 4)
    rgb, thermal = decompose(features, features)
    assert torch.equal(rgb.invariant, thermal.invariant)
    assert torch.equal(rgb.specific, features + decompose.rgb_specific(features))
    assert torch.equal(thermal.specific, decompose.thermal_specific(features))


def test_fusion_takes_rounds_with_dilations_2_4_and_2():
    fuse, inputs = InvariantFusion(3).double(), torch.rand(2, 2, 3, 9, 10, dtype=torch.double)
    layers = {layer[0].dilation[0]: layer for layer in fuse.dilated}

    def view(dilation, modality):
        return layers[dilation](inputs[modality]) + fuse.pointwise(inputs[modality])

    hidden = first = [view(1, 0), view(1, 1)]
    for dilation in (2, 4, 2):
        mixed = [hidden[0] * hidden[1] + hidden[modality] + view(dilation, modality) for modality in (0, 1)]
        hidden = [features + fuse.refine(features) for features in mixed]
    torch.testing.assert_close(fuse(*inputs), sum(hidden) + sum(first))


def test_decoder_runs_from_fine_to_coarse():
    channels = (2, 3, 4, 5, 5)
    decoder = FineToCoarseDecoder(channels)
    o1, o2, o4, o8, o16 = (torch.randn(1, width, 32 >> level, 48 >> level) for level, width in enumerate(channels))
    f2 = decoder.steps[0](o1)
    f4 = decoder.steps[1](torch.cat([f2, o2], 1))
    f8 = decoder.steps[2](torch.cat([f4, o4], 1))
    f16 = decoder.steps[3](torch.cat([f8, o8], 1))
    g = decoder.deepest(torch.cat([f16, o16], 1))
    torch.testing.assert_close(decoder([o1, o2, o4, o8, o16]), f8 + nn.UpsamplingBilinear2d(scale_factor=2)(f16 + g))


def test_losses_match_values_worked_out_by_hand():
    scales = [(constant_parts(10, 1, 12), constant_parts(7, 3, 2)), (constant_parts(0, 0, 1), constant_parts(0, 1, 0))]
    losses = {name: loss.item() for name, loss in decomposition_losses(scales).items()}
    wanted = {"similarity": 1e-4 * (4 + 1), "difference": -0.5e-5 * (2 + 0), "reconstruction": 9 + 4 + 1 + 1}
    assert losses == pytest.approx(wanted, rel=1e-5)


def test_equal_specific_parts_give_a_finite_loss_and_gradient():
    rgb, thermal = constant_parts(1, 1, 0), constant_parts(1, 1, 0)
    loss = decomposition_losses([(rgb, thermal)])["difference"]
    loss.backward()
    assert loss.isfinite()
    assert rgb.specific.grad.isfinite().all()


@torch.no_grad()
def test_only_the_deepest_scale_gets_the_thermal_features_again(network, pair):
    rgbs, thermals, fused = network.rgb_trunk(pair[0]), network.thermal_trunk(pair[1]), []
    for level in range(5):
        rgb, thermal = network.decompositions[level](rgbs[level], thermals[level])
        fused.append(rgb.specific + thermal.specific + network.fusions[level](rgb.invariant, thermal.invariant))
    fused[4] += thermals[4]
    torch.testing.assert_close(network(*pair), network.head(network.decoder(fused)))


@torch.no_grad()
def test_options_drop_the_losses_and_the_sign(network, pair, monkeypatch):
    monkeypatch.setattr(network.head[-1], "bias", nn.Parameter(torch.tensor([-1000.0])))
    density, losses = network.forward_with_losses(*pair)
    assert set(losses) == {"similarity", "difference", "reconstruction"}
    assert (density < 0).any()
    monkeypatch.setattr(network, "options", MisfnetOptions(decomposition_losses=False, non_negative=True))
    magnitude, losses = network.forward_with_losses(*pair)
    assert losses == {}
    assert torch.equal(magnitude, density.abs())


def test_the_first_thermal_layer_has_default_initialisation(network):
    rgb, thermal = network.rgb_trunk.stages[0][0], network.thermal_trunk.stages[0][0]
    assert not rgb.bias.any()
    assert thermal.bias.any()
