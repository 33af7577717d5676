import onnxruntime
import pytest
import torch
from torch import nn
from torch.nn.attention import SDPBackend, sdpa_kernel

from heatcount.export.tracing import OPSET
from heatcount.training.models.cgfnet_attention import CrossAttention, CrossGate, SelfAttention, attend


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def slow_attention(queries, keys, values):
    """As a map, one query at a time."""
    result = torch.zeros_like(values)
    for image, row, column in torch.ones_like(queries[:, 0]).nonzero():
        weights = (queries[image, :, row, column, None, None] * keys[image]).sum(0).exp()
        result[image, :, row, column] = (weights * values[image]).sum((1, 2)) / weights.sum()
    return result


def opened(attention):
    nn.init.constant_(attention.gain, 0.7)
    return attention.eval()


@pytest.mark.parametrize("layout", [torch.contiguous_format, torch.channels_last])
def test_attention_is_unscaled_and_fits_the_fused_kernel(layout):
    maps = [torch.randn(2, 4, 3, 5).contiguous(memory_format=layout).requires_grad_() for _ in range(3)]
    with sdpa_kernel(SDPBackend.FLASH_ATTENTION):
        found = attend(*maps)
    torch.testing.assert_close(found, slow_attention(*maps).flatten(2).mT)


def test_attention_starts_switched_off():
    primary, secondary = torch.randn(2, 2, 8, 3, 5)
    assert torch.equal(SelfAttention(8)(primary), primary)
    assert torch.equal(CrossAttention(8, scrambled=True)(primary, secondary), primary)


def test_self_attention_keeps_positions():
    unit, features = opened(SelfAttention(8)), torch.randn(2, 8, 3, 5)
    attended = slow_attention(unit.query(features), unit.key(features), unit.value(features))
    torch.testing.assert_close(unit(features), features + 0.7 * attended)


@pytest.mark.parametrize("scrambled", [True, False])
def test_cross_attention_queries_the_secondary_map(scrambled):
    unit, (primary, secondary) = opened(CrossAttention(8, scrambled)), torch.randn(2, 2, 8, 3, 5)
    attended = slow_attention(unit.query(primary), unit.key(secondary), unit.value(secondary))
    if scrambled:
        attended = attended.permute(0, 2, 3, 1).reshape(2, 4, 3, 5)
    torch.testing.assert_close(unit(primary, secondary), primary + 0.7 * unit.expand(attended))


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore")
@torch.no_grad()
def test_exported_slices_agree_with_the_fused_kernel_even_when_some_are_empty():
    unit, axes = opened(CrossAttention(8, scrambled=True)), {0: "batch", 2: "rows", 3: "columns"}
    examples = torch.zeros(2, 8, 9, 11), torch.zeros(2, 8, 9, 11)
    program = torch.onnx.export(unit, examples, dynamic_shapes=(axes, axes), opset_version=OPSET, verbose=False)
    session = onnxruntime.InferenceSession(program.model_proto.SerializeToString(), providers=["CPUExecutionProvider"])
    for batch, rows, columns in [(1, 4, 4), (3, 7, 5), (1, 2, 3)]:
        primary, secondary = torch.randn(2, batch, 8, rows, columns)
        (found,) = session.run(None, {"primary": primary.numpy(), "secondary": secondary.numpy()})
        torch.testing.assert_close(torch.from_numpy(found), unit(primary, secondary))


def test_gate_amplifies_the_primary_map_and_appends_the_secondary():
    unit, (primary, secondary) = CrossGate(4), torch.randn(2, 2, 4, 3, 5)
    x, y = unit.attention(primary), unit.attention(secondary)
    torch.testing.assert_close(unit(primary, secondary), torch.cat([x + x * unit.gate(y).sigmoid(), y], 1))
