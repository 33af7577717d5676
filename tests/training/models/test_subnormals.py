import pytest
import torch

from heatcount.training.models.subnormals import gelu, softplus


# The slopes are Φ(x) + x·φ(x) and 1 / (1 + e^−x). At the first input they are about 1e-39, which is subnormal.
@pytest.mark.parametrize(
    ("activation", "inputs", "slopes"),
    [(gelu, [-13.5, 0, 1], [0, 0.5, 1.083315]), (softplus, [-90, -30, 0], [0, 9.357623e-14, 0.5])],
)
def test_only_a_negligible_gradient_becomes_zero(activation, inputs, slopes):
    values = torch.tensor(inputs, dtype=torch.float32, requires_grad=True)
    activation(values * 1).sum().backward()
    assert values.grad.tolist() == pytest.approx(slopes, rel=1e-5, abs=0)
