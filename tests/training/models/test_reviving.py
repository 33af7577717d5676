import torch

from heatcount.training.models.reviving import RevivingReLU


def test_it_has_a_relus_values_and_below_zero_passes_only_gradients_that_raise():
    logits = torch.tensor([-2.0, -2.0, 3.0, 3.0], requires_grad=True)
    density = RevivingReLU()(logits)
    density.backward(torch.tensor([-5.0, 7.0, -5.0, 7.0]))
    assert density.tolist() == RevivingReLU().eval()(logits).tolist() == [0, 0, 3, 3]
    assert logits.grad.tolist() == [-5, 0, -5, 7]
