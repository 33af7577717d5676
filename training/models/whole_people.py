"""Rounding a density map towards whole people, inside the network, so that an exported graph does it too."""

import torch
from torch import Tensor
from torch.nn import functional

# In cells: a person's density lies within the first square, and the second reaches from its edge to its middle.
_PERSON = 5
_REACH = 3
# In people. A response under the first is nobody, and one over the second is at least one person.
_NOBODY = 0.25
_SOMEBODY = 0.65


def rounded(density: Tensor) -> Tensor:
    """A frame has many things that are a tenth of a person each, and a person who is half hidden is still a whole one.

    Crowds stay as they are.
    """
    with torch.autocast("cuda" if density.is_cuda else "cpu", enabled=False):
        nearby = functional.avg_pool2d(density, _PERSON, stride=1, padding=_PERSON // 2) * _PERSON**2
        response = functional.max_pool2d(nearby, _REACH, stride=1, padding=_REACH // 2).clamp(_NOBODY, 1.0)
        people = ((response - _NOBODY) / (_SOMEBODY - _NOBODY)).clamp(max=1.0)
        return density * people / response
