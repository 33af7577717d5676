import pytest
import torch

from heatcount.training.models.fusion import GatedFusion
from heatcount.training.models.model import build_model


def test_gated_fusion_by_hand():
    fusion = GatedFusion(1)
    for gate, weight in ((fusion.rgb_gate, 1.0), (fusion.thermal_gate, 0.0)):
        gate.weight.data.fill_(weight)
        gate.bias.data.zero_()
    fused = fusion(torch.full((1, 1, 1, 1), 2.0), torch.full((1, 1, 1, 1), 3.0))
    assert fused.item() == pytest.approx(2 * 0.880797 + 3 * 0.5)


@pytest.mark.parametrize(
    "backbone",
    ["resnet50", "mobilenetv3_small_100", "efficientnet_b0", "convnext_atto", "vgg11", "vit_tiny_patch16_224"],
)
def test_other_backbones_count_at_any_size_and_train_every_parameter(backbone):
    model = build_model("lite", {"backbone": backbone})
    density = model(*torch.randint(256, (2, 2, 75, 50, 3), dtype=torch.uint8))
    density.sum().backward()
    assert density.shape == (2, 1, 10, 7)
    assert [name for name, parameter in model.named_parameters() if parameter.grad is None] == []
