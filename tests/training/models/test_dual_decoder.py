import torch
from torch import nn

from heatcount.training.models.dual_decoder import ChannelAttention, DecoderBlock, DensityHead, encoder


def test_channel_attention_scores_the_average_and_the_peak_with_one_perceptron():
    attention = ChannelAttention(2)
    (hidden, _), output = attention.score
    with torch.no_grad():
        hidden.weight.copy_(torch.tensor([1.0, 0.0]).view(1, 2, 1, 1))
        output.weight.copy_(torch.tensor([0.5, -0.25]).view(2, 1, 1, 1))
        hidden.bias.zero_()
        output.bias.fill_(0.1)
    features = torch.tensor([[-1.0, 3.0], [5.0, 7.0]]).view(1, 2, 1, 2)
    gates = torch.tensor([0.5 * (1 + 3) + 0.2, -0.25 * (1 + 3) + 0.2]).sigmoid()
    torch.testing.assert_close(attention(features), features * gates.view(1, 2, 1, 1))


def test_decoder_block_attends_before_it_enlarges_and_adds_three_branches():
    block = DecoderBlock(nn.Tanh(), skip_channels=6, coarser_channels=4, outputs=5)
    own, other = torch.randn(2, 2, 4, 2, 3)
    context, encoded = torch.randn(2, 512, 4, 6), torch.randn(2, 6, 4, 6)
    enlarged = nn.UpsamplingBilinear2d(scale_factor=2)(block.attention(torch.cat([own, other], 1)))
    total = block.from_coarser(enlarged) + block.from_skip(encoded.tanh()) + block.from_context(context)
    torch.testing.assert_close(block((own, other), context, encoded), block.merge(total))


def test_density_is_the_magnitude_of_each_cells_mean_logit():
    head = DensityHead(1)
    nn.init.ones_(head.logits.weight)
    nn.init.zeros_(head.logits.bias)
    features = torch.zeros(1, 1, 4, 8)
    features[0, 0, 0, 0], features[0, 0, 3, 3], features[0, 0, 1, 4] = 8, -40, 16
    assert head(features).tolist() == [[[[2, 1]]]]


def test_encoder_pools_overlap():
    with torch.device("meta"):
        pool = encoder("vgg16", False).pool
    features = torch.randn(2, 3, 6, 8).relu()
    assert torch.equal(pool(features), nn.functional.max_pool2d(features, 3, stride=2, padding=1))
