"""The fusion units of IADM, DEFNet and CAGNet, with hand-set weights, against numbers worked out on paper."""

import math

import pytest
import torch
from torch import nn

from heatcount.training.models.cagnet_fusion import Enhancement, Fusion
from heatcount.training.models.defnet_fusion import DenseFusion, DilatedModulation
from heatcount.training.models.iadm import Context, Exchange, resize_nearest
from tests.training.models.hand_set import LN3, blank, row, weigh


def test_iadm_context_mixes_a_map_with_its_maxima_over_squares_of_2_and_4():
    context = blank(Context(1))
    weigh(context.mix, 1, 10, 100)
    features = torch.tensor([[1.0, 0, 0, 0], [0, 0, 0, 2], [0, 3, 0, 0], [0, 0, 0, 4]])
    # The digits are the maximum of the whole map, that of the cell's quarter, and the cell itself.
    assert context(features[None, None])[0, 0].tolist() == [
        [411, 410, 420, 420],
        [410, 410, 420, 422],
        [430, 433, 440, 440],
        [430, 430, 440, 444],
    ]


def test_iadm_upsamples_by_nearest_neighbour_at_uneven_ratios():
    features = torch.tensor([[[[1.0, 2, 3], [4, 5, 6]]]])
    resized = resize_nearest(features, like=torch.empty(1, 1, 3, 7))
    assert resized[0, 0].tolist() == [[1, 1, 1, 2, 2, 3, 3], [1, 1, 1, 2, 2, 3, 3], [4, 4, 4, 5, 5, 6, 6]]


def test_iadm_gathers_differences_and_hands_them_back():
    unit = blank(Exchange(1, first=False, last=False))
    weigh(unit.rgb_context, 2)  # 2·4 = 8
    weigh(unit.thermal_context, 3)  # 3·8 = 24
    weigh(unit.shared_context, 4)  # 4·1 = 4
    weigh(unit.from_rgb, LN3 / 4)  # 3/4 of (8 − 4) = 3
    weigh(unit.from_thermal, -LN3 / 20)  # 1/4 of (24 − 4) = 5
    weigh(unit.gathered_context, 5)  # 5·(1 + 3 + 5) = 45
    weigh(unit.to_rgb, 0)  # 1/2 of (45 − 8) = 18.5
    weigh(unit.to_thermal, math.log(2) / 21)  # 2/3 of (45 − 24) = 14
    ones = torch.ones(1, 1, 4, 4)
    found = unit(rgb=4 * ones, thermal=8 * ones, shared=ones)
    torch.testing.assert_close(found, (22.5 * ones, 22 * ones, 9 * ones))


def test_defnet_dense_block_takes_its_start_last():
    unit = blank(DenseFusion(1, 1))
    weigh(unit.mix, 2)  # 2·(1 + 2) = 6
    weigh(unit.narrow, 0.5)  # 3, the start
    weigh(unit.dense[0], 3)  # 3·3 = 9
    weigh(unit.dense[1], 1, 10)  # 9 + 10·3 = 39
    weigh(unit.dense[2], 1, 2, 10)  # 9 + 2·39 + 10·3 = 117
    weigh(unit.dense[3], 1, 2, 3, 10)  # 9 + 2·39 + 3·117 + 10·3 = 468
    weigh(unit.residual, 10, 1)  # 10·6 + 468 = 528
    weigh(unit.out, 2)  # 2·(6 + 528)
    assert unit(row(1), row(2)).item() == pytest.approx(1068)


def test_defnet_modulates_only_its_first_two_branches():
    unit = blank(DilatedModulation(1))
    for branch in range(4):
        weigh(unit.entries[branch], branch + 1)
        weigh(unit.dilated[branch], 1)
        weigh(unit.exits[branch], 8)
    weigh(unit.links[0], LN3 / 2)
    weigh(unit.out, 2)
    # While `merge` is zero, only the distance to the decoder's feature is left.
    assert unit(decoded=row(3), fused=row(1)).item() == pytest.approx(6)

    # A branch is twice its entry plus 3/4, 1/2 and 1/2 of the branch before: 2, 5.5, 8.75 and 12.375.
    # The exits give 16, 44, 70 and 99, and the decoder's 3 makes the first two 48 and 132.
    # Neighbours then differ by −84, 62 and −29.
    weigh(unit.merge, 1, 2, 3, 4, 5, 6, 7)  # 48 + 264 + 210 + 396 − 420 + 372 − 203 = 667
    assert unit(decoded=row(3), fused=row(1)).item() == pytest.approx(2 * 664)
    assert [layer[0].dilation[0] for layer in unit.dilated] == [1, 2, 4, 8]


def test_cagnet_weighs_channels_by_their_scales_without_learning_through_that():
    unit = blank(Enhancement(2))
    unit.norm.weight.data = torch.tensor([1.0, -3.0])
    # The norm gives 8 and −4. With the scales' shares, 1/4 and 3/4, the channels' logits are 2 and −3.
    features = torch.tensor([8, 4 / 3]).view(1, 2, 1, 1)

    # The spatial gate is 1/2 so far. The first output, 4·σ(2·scale), would depend on the other scale through its share.
    (gradient,) = torch.autograd.grad(unit(features)[0, 0].sum(), unit.norm.weight)
    assert gradient.tolist() == pytest.approx([0.83995, 0], abs=1e-5)

    weigh(unit.spatial, -LN3 / 2)  # 1/4, from the larger logit
    # σ(2) = 0.88080 and σ(−3) = 0.04743.
    assert unit(features).flatten().tolist() == pytest.approx([1.76159, 0.01581], abs=1e-5)


@torch.no_grad()
def test_cagnet_gates_each_sample_of_a_batch_by_its_own_maxima():
    # The fewest channels that leave the gate a hidden unit. Only the first of each image is used.
    unit = blank(Fusion(6))
    for layer in [*unit.contexts.modules(), *unit.views.modules()]:
        if isinstance(layer, nn.Conv2d):
            rows, columns = layer.kernel_size
            layer.weight[:, 0, rows // 2, columns // 2] = 1
    for view, factor in zip(unit.views[1:], (-1, 2, 3), strict=True):
        view[0].weight *= factor
    # A value z has the context 4z, so its four views are 4z², 0 after the ReLU, 8z² and 12z².
    merge = unit.merge.weight[0].view(4, 3, 6)  # View, then visible, thermal or sum, then channel.
    merge[0, 0, 0] = 1
    merge[1, 0, 0] = 100
    merge[2, 1, 0] = 1
    merge[3, 2, 0] = 1
    unit.gate[0].weight[0, 0] = 1
    unit.gate[2].weight[0, 0] = LN3
    weigh(unit.narrow, 1)
    weigh(unit.spatial, 0.06, -0.02)

    # Two samples of two columns, so that gates laid along the width would still broadcast.
    rgb = torch.zeros(2, 6, 1, 2)
    thermal = torch.zeros(2, 6, 1, 2)
    rgb[:, 0, 0] = torch.tensor([[1.0, 2], [0, 1]])
    thermal[:, 0, 0] = torch.tensor([[1.0, 0], [1, 3]])
    # 4·rgb² + 8·thermal² + 12·sum² is 60, 64 and 20, 268. The visible maxima, 2 and 1, give the gates 9/10 and 3/4.
    gated = [54, 57.6, 15, 201]
    # The mean over channels is a sixth of their maximum, so the spatial logit is −value/100.
    expected = [value / (1 + math.exp(value / 100)) for value in gated]
    assert unit(rgb, thermal)[:, 0].flatten().tolist() == pytest.approx(expected, rel=1e-5)
