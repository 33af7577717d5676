"""The VGG trunk that most of the benchmark's networks start from."""

import re
from collections.abc import Callable
from functools import partial

from timm.models.vgg import cfgs
from torch import Tensor, nn

from heatcount.errors import unknown_choice
from heatcount.training.models.backbones import BackboneWeights, create_backbone

_NAME = re.compile(r"(vgg1[1369])(_bn)?(\.\w+)?")
_MAX_POOL = partial(nn.MaxPool2d, 2)


class VggTrunk(nn.Module):
    """Five `stages` at strides 1 to 16, with `pool` between them; `channels` has their widths.

    A `width` other than 1 scales every layer (rounding down) and so cannot take pretrained weights.
    """

    def __init__(
        self, name: str, weights: BackboneWeights, pool: Callable[[], nn.Module] = _MAX_POOL, width: float = 1.0
    ) -> None:
        super().__init__()
        if not (parts := _NAME.fullmatch(name)):
            raise unknown_choice("VGG backbone", name, [f"{depth}{norm}" for depth in cfgs for norm in ("", "_bn")])
        # Built here because timm's model also allocates a classifier of 120 million weights.
        self.pool = pool()
        self.stages = nn.ModuleList()
        self.channels: list[int] = []
        depth, batch_norm, _ = parts.groups()
        layers: list[nn.Module] = []
        inputs = 3
        for entry in cfgs[depth]:
            if entry == "M":
                self.stages.append(nn.Sequential(*layers))
                self.channels.append(inputs)
                layers = []
                continue
            conv = kaiming_init(nn.Conv2d(inputs, int(int(entry) * width), 3, padding=1))
            inputs = conv.out_channels
            layers.append(conv)
            if batch_norm:
                layers.append(nn.BatchNorm2d(inputs))
            layers.append(nn.ReLU(inplace=True))
        if weights:
            pretrained = create_backbone(name, weights).get_submodule("features").state_dict()
            self.load_state_dict(dict(zip(self.state_dict(), pretrained.values(), strict=True)))

    def forward(self, image: Tensor) -> list[Tensor]:
        features = [self.stages[0](image)]
        for stage in self.stages[1:]:
            features.append(stage(self.pool(features[-1])))
        return features


def kaiming_init(conv: nn.Conv2d) -> nn.Conv2d:
    """VGG's own initialisation: normal, by fan-out with ReLU's gain, and a zero bias."""
    nn.init.kaiming_normal_(conv.weight, mode="fan_out", nonlinearity="relu")
    if conv.bias is not None:
        nn.init.zeros_(conv.bias)
    return conv
