import torch
from torch import nn

from heatcount.training.models.dual_decoder import ChannelAttention, DecoderBlock, DensityHead, encoder
from tests.training.models.hand_set import LN3, blank, row, weigh


def test_channel_attention_scores_the_average_and_the_peak_with_one_perceptron():
    attention = blank(ChannelAttention(2))
    hidden, output = attention.score
    weigh(hidden, 1, 0)
    output.weight.data = torch.tensor([LN3 / 4, -LN3 / 4]).view(2, 1, 1, 1)
    # The first channel's mean and peak add up to 1 + 3 in one sample, and after the ReLU to 0 + 4 in the other.
    features = torch.tensor([[[-1.0, 3], [4, 8]], [[-8, 4], [12, 16]]]).view(2, 2, 1, 2)
    # So in both, the channels' gates are 3/4 and 1/4.
    expected = torch.tensor([[[-0.75, 2.25], [1, 2]], [[-6, 3], [3, 4]]]).view(2, 2, 1, 2)
    torch.testing.assert_close(attention(features), expected)


def test_decoder_block_attends_before_it_upsamples_and_adds_three_branches():
    block = blank(DecoderBlock(nn.Hardtanh(0, 2), skip_channels=1, coarser_channels=1, outputs=1))
    own = row(0, 3, 0)
    other = row(4, 0, 8)
    # The mean and peak of `own` add up to 4, and would to 4.2 after upsampling. The gates are 3/4 and 1/2.
    weigh(block.attention.score[0], 1, 0)
    weigh(block.attention.score[1], LN3 / 4)
    weigh(block.from_coarser, 8, 10)  # 20, 18, 40, and with aligned corners 20, 19, 18, 29, 40
    encoded = row(0, 1, 2, 3, 4)
    weigh(block.from_skip, 100)  # 0, 100, 200, 200, 200
    context = row(1, 1, 1, -1, 0).expand(1, 512, 1, 5)
    weigh(block.from_context, 1000)  # 1000, 1000, 1000, 0, 0
    weigh(block.merge, 2)
    torch.testing.assert_close(block((own, other), context, encoded), row(2040, 2238, 2436, 458, 480))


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
