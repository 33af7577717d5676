import copy

import pytest
import timm
import torch
from safetensors.torch import save_file
from torch import nn
from torch.testing import assert_close

from heatcount.errors import HeatcountError
from heatcount.training.models.mc3net import Mc3net, Mc3netOptions
from heatcount.training.models.mc3net_fusion import DifferenceGate, DilationLadder, ProductFusion, ReverseAttention
from heatcount.training.models.model import build_model

SMALL = "test_convnext"


@pytest.fixture(autouse=True)
def seeded_without_gradients():
    torch.manual_seed(0)
    with torch.no_grad():
        yield


def small(weights=False, **options):
    return Mc3net(Mc3netOptions(backbone=SMALL, **options), weights).eval()


def size(module):
    return sum(parameter.numel() for parameter in module.parameters())


def test_parameters_of_each_part():
    with torch.device("meta"):
        network = Mc3net(Mc3netOptions(), False)
    assert {name: size(part) for name, part in network.named_children()} == {
        "visible_stages": 49_456_032,
        "thermal_stages": 49_456_032,
        "joint_stage": 247_584,
        "fusions": 32_192_836,
        "gates": 8_627_040,
        "reverse_attention": 15_939_073,
        "head": 389_187,
    }


def test_a_local_file_fills_all_three_streams(tmp_path):
    convnext = timm.create_model(SMALL)
    for parameter in convnext.parameters():
        parameter.normal_()
    save_file(convnext.state_dict(), tmp_path / "convnext.safetensors")
    network = small(tmp_path / "convnext.safetensors")
    wanted = [*convnext.stem.parameters(), *convnext.stages.parameters()]
    for stages in (network.visible_stages, network.thermal_stages):
        assert_close([parameter for stage in stages for parameter in stage[:-1].parameters()], wanted)
    kernel, *others = network.joint_stage[:-1].parameters()
    assert_close(others, wanted[1 : len(others) + 1])
    assert kernel.shape[1] == 6
    assert kernel.std() == pytest.approx(0.02, rel=0.1)
    storage = [tensor.data_ptr() for tensor in network.state_dict().values()]
    assert len(set(storage)) == len(storage)


def test_other_backbones_are_refused():
    with pytest.raises(HeatcountError, match="ConvNeXts"):
        Mc3net(Mc3netOptions(backbone="resnet18"), False)


@pytest.mark.parametrize("joint_input", ["rgb-twice", "rgb-thermal"])
def test_equals_three_separate_streams_with_reverse_attention_after_every_stage(joint_input):
    network = small(joint_input=joint_input).double()
    for name, parameter in network.named_parameters():
        if name.endswith("gamma"):
            parameter.fill_(1)
    rgb, thermal = torch.randn(2, 2, 3, 64, 96).double()
    streams = [rgb, thermal, torch.cat([rgb, rgb if joint_input == "rgb-twice" else thermal], 1)]
    joint_stages = [network.joint_stage, *network.visible_stages[1:]]
    for index, stages in enumerate(zip(network.visible_stages, network.thermal_stages, joint_stages, strict=True)):
        visible, warm, joint = (stage(stream) for stage, stream in zip(stages, streams, strict=True))
        joint, guide = network.gates[index](joint, network.fusions[index](visible, warm))
        attend = network.reverse_attention if index == 3 else ReverseAttention(joint.shape[1]).double()
        streams = [attend(visible, guide), attend(warm, guide), joint]
    expected = network.head(nn.UpsamplingBilinear2d(scale_factor=4)(sum(streams)))
    assert expected.std() > 1e-3
    assert_close(network(rgb, thermal), expected)


def test_dilation_ladder_against_its_recurrence():
    ladder, features = DilationLadder(3).eval(), torch.randn(2, 3, 20, 24)

    def rung(number, inputs):
        dilation = 2 * number + 1
        return nn.functional.conv2d(inputs, ladder.rungs[number - 1].weight, None, 1, dilation, dilation, 3)

    rising, falling = [0], [0]
    for number in (1, 2, 3, 4):
        rising.append(rung(number, features + rising[-1]))
        falling.append(rung(5 - number, rising[-1] + falling[-1]))
    assert_close(ladder(features), ladder.mix(sum(falling).repeat(1, 4, 1, 1)))


def test_product_fusion_against_its_formula():
    fusion, (visible, thermal) = ProductFusion(8).eval(), 3 * torch.randn(2, 2, 8, 5, 7)
    product = fusion.smooth(2 * fusion.project(visible) * fusion.project(thermal))
    logits = sum(fusion.channel_gate(pool(product)) for pool in (nn.AdaptiveAvgPool2d(1), nn.AdaptiveMaxPool2d(1)))
    merged = fusion.merge(torch.cat([fusion.ladder(product), product * logits.sigmoid()], 1))
    assert_close(fusion(thermal, visible), merged * fusion.spatial_gate(merged.max(1).values[:, None]).sigmoid())


@pytest.mark.parametrize("shape", [(7, 7), (15, 20)])
def test_difference_gate_against_its_formula(shape):
    gate, (joint, fused) = DifferenceGate(4).eval(), torch.randn(2, 2, 4, *shape)

    def context(pyramid, features):
        fine, coarse = nn.AdaptiveMaxPool2d(13)(features), nn.AdaptiveMaxPool2d(9)(features)
        back = nn.UpsamplingBilinear2d(shape)
        return pyramid.merge(
            torch.cat([back(pyramid.branches[0](fine)), back(pyramid.branches[1](coarse)), features], 1)
        )

    difference = context(gate.joint_pyramid, joint) - context(gate.fused_pyramid, fused)
    gated = difference / (1 + torch.exp(-gate.mix(difference)))
    assert_close(gate(joint, fused), (joint + gate.mix(context(gate.joint_pyramid, joint) + gated), gate.mix(gated)))


def test_reverse_attention_looks_where_the_guide_is_low():
    attention, features = ReverseAttention(4).eval(), torch.randn(2, 4, 5, 5)
    assert_close(attention(features, torch.tensor(-50.0)), features + attention.offset(features))
    assert_close(attention(features, torch.tensor(50.0)), features + attention.offset(torch.zeros_like(features)))


def test_the_bias_before_the_last_norm_does_not_change_training():
    head, features = small().head.train(), torch.randn(2, 64, 8, 8)
    other = copy.deepcopy(head)
    other[-3].bias.fill_(-0.1)
    assert_close(other(features), head(features), atol=1e-4, rtol=0)


def test_softplus_output_starts_with_few_people():
    density = small(output="softplus").train()(*torch.randn(2, 2, 3, 64, 64))
    assert density.min() > 0
    assert density.mean() < 0.05


def test_trains_on_one_crop_of_the_smallest_size():
    model = build_model("mc3net", {"backbone": SMALL}).train()
    assert model(*torch.randint(256, (2, 1, 32, 32, 3))).shape == (1, 1, 4, 4)
