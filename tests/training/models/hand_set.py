"""Weights simple enough that a layer's output can be worked out on paper."""

import math

import torch
from torch import nn

LN3 = math.log(3)
"""The sigmoid of this is 3/4, and of its negative 1/4."""


@torch.no_grad()
def blank(unit):
    """Zero every convolution and linear layer, and make batch norms change nothing."""
    for layer in unit.modules():
        if isinstance(layer, nn.Conv2d | nn.Linear):
            for parameter in layer.parameters():
                parameter.zero_()
        elif isinstance(layer, nn.BatchNorm2d):
            layer.running_var.fill_(1 - layer.eps)
    return unit.eval()


@torch.no_grad()
def weigh(layers, *weights):
    """Make the first output of the one convolution in `layers` this weighted sum of its first inputs, cell by cell."""
    (conv,) = [layer for layer in layers.modules() if isinstance(layer, nn.Conv2d)]
    rows, columns = conv.kernel_size
    conv.weight[0, : len(weights), rows // 2, columns // 2] = torch.tensor(weights)


def row(*values):
    """A `[1, 1, 1, columns]` map."""
    return torch.tensor(values, dtype=torch.float32).view(1, 1, 1, -1)
