import pytest
import torch
from torch import nn

from heatcount.training.models.midd import Midd, MiddOptions, PyramidContext


@pytest.fixture(scope="module")
def network():
    return Midd(MiddOptions(), False)


def test_context_stacks_four_pooled_maps_before_the_map_itself():
    context = PyramidContext(4)
    rgb, thermal = torch.randn(2, 2, 4, 6, 15)
    reduced = context.reduce(context.attention(torch.cat([rgb, thermal], 1)))
    enlarge = nn.UpsamplingBilinear2d((6, 15))
    pooled = [enlarge(context.branches[i](nn.AdaptiveMaxPool2d(side)(reduced))) for i, side in enumerate((13, 9, 5, 1))]
    torch.testing.assert_close(context(rgb, thermal), context.merge(torch.cat([*pooled, reduced], 1)))


@torch.no_grad()
def test_decoders_exchange_features_at_every_level_of_a_single_smallest_pair(network):
    rgb, thermal = torch.randn(2, 1, 3, network.min_side, network.min_side)
    (_, r2, r3, r4, r5), (_, t2, t3, t4, t5) = network.rgb_trunk(rgb), network.thermal_trunk(thermal)
    g = network.context(r5, t5)

    def decode(block, p, q, x):
        return block((p, q), nn.UpsamplingBilinear2d(x.shape[2:])(g), x)

    visible, heat = network.rgb_decoder, network.thermal_decoder
    r, t = decode(visible[0], g, t5, r4), decode(heat[0], g, r5, t4)
    r, t = decode(visible[1], r, t, r3), decode(heat[1], t, r, t3)
    r, t = decode(visible[2], r, t, r2), decode(heat[2], t, r, t2)
    torch.testing.assert_close(network(rgb, thermal), network.head(torch.cat([r, t], 1)))


def test_only_new_kernels_start_small(network):
    assert network.rgb_decoder[2].skip.score[1].weight.std().item() == pytest.approx(0.01, rel=0.1)
    assert network.thermal_trunk.stages[0][0].weight.std() > 0.04
