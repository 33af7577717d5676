import pytest
import torch
from torch import nn

from heatcount.training.models.cgfnet import Cgfnet, CgfnetOptions, DilatedContext, PooledBatchNorm


def test_pooled_norm_uses_and_keeps_its_running_statistics_for_a_batch_of_one():
    norm = PooledBatchNorm(1)
    norm.running_mean.fill_(1)
    norm.running_var.fill_(4)
    pooled = torch.full((1, 1, 1, 1), 7.0, requires_grad=True)
    normalized = norm(pooled)
    normalized.backward()
    assert (normalized.item(), pooled.grad.item()) == pytest.approx((3, 0.5), abs=1e-4)
    assert (norm.running_mean.item(), norm.running_var.item()) == (1, 4)


def test_pooled_norm_is_ordinary_for_larger_batches():
    norm, ordinary, pooled = PooledBatchNorm(3), nn.BatchNorm2d(3), torch.randn(2, 3, 1, 1)
    torch.testing.assert_close(norm(pooled), ordinary(pooled))
    torch.testing.assert_close(norm.state_dict(), ordinary.state_dict())


def test_one_self_attention_serves_the_three_dilated_branches():
    context, calls = DilatedContext(4), []
    context.attention.register_forward_hook(lambda *_: calls.append(None))
    context(*torch.randn(2, 1, 4, 2, 3))
    assert len(calls) == 3
    assert [branch[0].dilation[0] for branch in context.dilated] == [2, 4, 6]


@pytest.mark.parametrize(("options", "scrambled"), [({}, True), ({"scrambled_attention": False}, False)])
def test_the_option_reaches_every_cross_attention(options, scrambled):
    with torch.device("meta"):
        network = Cgfnet(CgfnetOptions(**options), False)
    assert [layer.scrambled for layer in network.modules() if hasattr(layer, "scrambled")] == [scrambled] * 4


@torch.no_grad()
def test_each_level_of_a_single_smallest_pair_gets_a_refreshed_context():
    network = Cgfnet(CgfnetOptions(), False)
    for name, parameter in network.named_parameters():
        if name.endswith("gain"):
            parameter.fill_(1)
    rgb, thermal = torch.randn(2, 1, 3, network.min_side, network.min_side)
    (_, r2, r3, r4, r5), (_, t2, t3, t4, t5) = network.rgb_trunk(rgb), network.thermal_trunk(thermal)

    def decode(block, x, y, p, q, g):
        return block((p, q), nn.UpsamplingBilinear2d(x.shape[2:])(g), x, y)

    visible, heat, refresh = network.rgb_decoder, network.thermal_decoder, network.refreshes
    g = network.context(r5, t5)
    r, t = decode(visible[0], r4, t4, t5, r5, g), decode(heat[0], t4, r4, r5, t5, g)
    g = refresh[0](r, t)
    r, t = decode(visible[1], r3, t3, r, t, g), decode(heat[1], t3, r3, t, r, g)
    g = refresh[1](r, t)
    r, t = decode(visible[2], r2, t2, r, t, g), decode(heat[2], t2, r2, t, r, g)
    torch.testing.assert_close(network(rgb, thermal), network.head(refresh[2](r, t)))
