import torch

from heatcount.training.models.fusion import encode_batch


def test_one_pass_over_a_batch_of_blanks_gives_the_same_maps_and_gradients():
    torch.manual_seed(0)
    encoder = torch.nn.Sequential(torch.nn.Conv2d(3, 4, 3, padding=1), torch.nn.BatchNorm2d(4)).double()
    blanks, pull = torch.full((3, 3, 6, 6), -2.0).double(), torch.randn(3, 4, 6, 6).double()
    passes = []
    encoder.register_forward_pre_hook(lambda _, inputs: passes.append(len(inputs[0])))
    once, each = encode_batch(encoder, blanks), encoder(blanks)
    gradients = [torch.autograd.grad((maps * pull).sum(), encoder[0].weight)[0] for maps in (once, each)]
    assert torch.allclose(once, each)
    assert torch.allclose(*gradients)
    blanks[2, 0, 0, 0] = 0
    encode_batch(encoder, blanks)
    assert passes == [1, 3, 3]
