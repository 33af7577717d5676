import pytest
import torch
from torch import nn
from torch.testing import assert_close

from heatcount.training.models.bm import Bm, BmOptions
from heatcount.training.models.bm_generator import BrokerGenerator
from heatcount.training.models.bm_transformer import Attention, CrossTransformer, SelfTransformer


@pytest.fixture(autouse=True)
def seeded_without_gradients():
    torch.manual_seed(0)
    with torch.no_grad():
        yield


def size(module):
    return sum(parameter.numel() for parameter in module.parameters())


def slow_attention(attention, tokens, source):
    heads = []
    for part in torch.arange(tokens.shape[2]).chunk(attention.heads):
        scores = attention.query(tokens)[..., part] @ attention.key(source)[..., part].mT / len(part) ** 0.5
        heads.append(scores.softmax(2) @ attention.value(source)[..., part])
    return attention.output(torch.cat(heads, 2))


@pytest.mark.parametrize(
    ("variant", "transformer", "head"), [("benchmark", 6_568_448, 1_475_073), ("original", 14_571_264, 2_064_897)]
)
def test_parameters_of_each_part(variant, transformer, head):
    with torch.device("meta"):
        network = Bm(BmOptions(variant=variant), False)
    assert [size(part) for part in (network.generator, network.transformer, network.head)] == [
        3_893_419,
        transformer,
        head,
    ]
    assert size(network) == 20_024_384 + 3_893_419 + transformer + head


@pytest.mark.parametrize(("variant", "mode", "weight"), [("benchmark", "bicubic", 1), ("original", "nearest", 1 / 3)])
def test_one_batch_equals_three_separate_streams(variant, mode, weight):
    network = Bm(BmOptions(backbone="vgg11", variant=variant), False).eval()
    rgb, thermal = torch.randn(2, 2, 3, 32, 48)
    streams = [
        network.transformer(network.trunk(image)[-1]) for image in (rgb, thermal, network.generator(rgb, thermal))
    ]
    total = sum(nn.functional.interpolate(stream, scale_factor=2, mode=mode) for stream in streams)
    assert_close(network(rgb, thermal), network.head(weight * total).abs())


def test_attention_weights_drop_out_only_in_training():
    attention, tokens = Attention(8, 2), torch.randn(2, 6, 8)
    expected = slow_attention(attention, tokens, tokens)
    assert_close(attention.eval()(tokens, tokens), expected)
    attention.train().dropout.eval()
    assert not torch.allclose(attention(tokens, tokens), expected, atol=1e-3)


def test_cross_transformer_against_its_formula():
    transformer = CrossTransformer(8, 2).eval()
    for parameter in transformer.parameters():
        parameter.normal_(std=0.5)
    visible, thermal = torch.randn(2, 2, 8, 3, 5)
    layer, tokens, source = transformer.layer, visible.flatten(2).mT, thermal.flatten(2).mT
    tokens = tokens + slow_attention(layer.attention, layer.attention_norm(tokens), transformer.source_norm(source))
    tokens = tokens + layer.mlp.fc2(nn.functional.gelu(layer.mlp.fc1(layer.mlp_norm(tokens))))
    assert_close(transformer(visible, thermal), transformer.norm(tokens).mT.reshape(2, 8, 3, 5))


def test_transformer_knows_no_positions():
    transformer, features = SelfTransformer(4, 8, 2).eval(), torch.randn(2, 4, 3, 5)
    assert_close(transformer(features.roll(2, 3)), transformer(features).roll(2, 3))


def test_generator_asks_with_the_visible_image_and_answers_with_the_thermal():
    generator, seen = BrokerGenerator().eval(), []
    generator.cross_attention.register_forward_pre_hook(lambda _, inputs: seen.extend(inputs))
    rgb, thermal = torch.randn(2, 1, 3, 24, 40)
    assert generator(rgb, thermal).shape == rgb.shape
    assert_close(seen, [generator.attention_stem(rgb), generator.attention_stem(thermal)])
