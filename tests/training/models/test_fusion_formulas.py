"""The fusion units of IADM, DEFNet and CAGNet against their formulas, written out a second time."""

import pytest
import torch
from torch.nn import functional

from heatcount.training.models.cagnet_fusion import Enhancement, Fusion
from heatcount.training.models.defnet_fusion import DenseFusion, DilatedModulation
from heatcount.training.models.iadm import Context, Exchange


@pytest.fixture
def maps():
    torch.manual_seed(0)
    return torch.randn(3, 2, 16, 14, 10)


def test_iadm_context_enlarges_its_maxima_by_nearest_neighbour(maps):
    context, x = Context(16), maps[0]
    maxima = [functional.interpolate(functional.max_pool2d(x, window), (14, 10)) for window in (2, 4)]
    torch.testing.assert_close(context(x), context.mix(torch.cat([x, *maxima], 1)))


def test_iadm_gathers_differences_and_hands_them_back(maps):
    unit, (rgb, thermal, shared) = Exchange(16, first=False, last=False), maps

    def gated(gate, difference):
        return difference * torch.sigmoid(gate.logit(difference))

    r, t, s = unit.rgb_context(rgb), unit.thermal_context(thermal), unit.shared_context(shared)
    gathered = shared + gated(unit.from_rgb, r - s) + gated(unit.from_thermal, t - s)
    back = unit.gathered_context(gathered)
    expected = (rgb + gated(unit.to_rgb, back - r), thermal + gated(unit.to_thermal, back - t), gathered)
    torch.testing.assert_close(unit(*maps), expected)


def test_defnet_dense_block_takes_its_start_last(maps):
    unit = DenseFusion(16, 4)
    u = unit.mix(maps[0] + maps[1])
    z0 = unit.narrow(u)
    z1 = unit.dense[0](z0)
    z2 = unit.dense[1](torch.cat([z1, z0], 1))
    z3 = unit.dense[2](torch.cat([z1, z2, z0], 1))
    z4 = unit.dense[3](torch.cat([z1, z2, z3, z0], 1))
    torch.testing.assert_close(unit(maps[0], maps[1]), unit.out(u + unit.residual(torch.cat([u, z4], 1))))


def test_defnet_modulates_only_its_first_two_branches(maps):
    unit, (decoded, fused, _) = DilatedModulation(16), maps
    p = [entry(fused) for entry in unit.entries]
    h = [p[0] + unit.dilated[0](p[0])]
    for b in (1, 2, 3):
        h.append(p[b] + unit.dilated[b](p[b] + h[b - 1] * torch.sigmoid(unit.links[b - 1](h[b - 1]))))
    y1, y2, y3, y4 = (leave(each) * by for leave, each, by in zip(unit.exits, h, (decoded, decoded, 1, 1), strict=True))
    merged = unit.merge(torch.cat([y1, y2, y3, y4, y1 - y2, y2 - y3, y3 - y4], 1))
    torch.testing.assert_close(unit(decoded, fused), unit.out((merged - decoded).abs()))
    assert [layer[0].dilation[0] for layer in unit.dilated] == [1, 2, 4, 8]


def test_cagnet_weighs_channels_by_their_scales_without_learning_through_that(maps):
    unit, x = Enhancement(16), maps[0]
    unit.norm.weight.data = torch.arange(-8.0, 8)
    y = unit.norm(x) * torch.arange(-8.0, 8).abs().view(16, 1, 1) / 64
    expected = x * torch.sigmoid(y) * torch.sigmoid(unit.spatial(y.max(1, keepdim=True).values))
    torch.testing.assert_close(unit(x), expected)
    torch.testing.assert_close(*(torch.autograd.grad(out.sum(), unit.norm.weight) for out in (unit(x), expected)))


def test_cagnet_gives_each_sample_of_a_batch_what_the_released_code_gives_it_alone(maps):
    unit = Fusion(16)
    for index, found in enumerate(unit(maps[0], maps[1])):
        a, b = maps[:2, index : index + 1]
        z = torch.cat([a, b, a + b], 1)
        context = sum(layer(z) for layer in unit.contexts)
        y = unit.merge(torch.cat([torch.relu(view(z) * context) for view in unit.views], 1))
        u = unit.narrow(torch.relu(y * unit.gate(functional.adaptive_max_pool2d(z, 1).flatten(1))))
        expected = u * torch.sigmoid(unit.spatial(torch.stack([u.mean(1), u.max(1).values], 1)))
        torch.testing.assert_close(found, expected[0])
