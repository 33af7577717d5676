import pytest
import torch

from heatcount import HeatcountError
from heatcount.training.models.gpnet import SpatialSweep
from heatcount.training.models.model import build_model


def parameters(arch, **options):
    return sum(map(torch.numel, build_model(arch, options | {"visible_only": True}).parameters()))


@pytest.mark.parametrize(
    ("arch", "backbone", "published"),
    [
        ("irast", "vgg16", 17_370_375),
        ("mtcp", "vgg16", 17_402_060),
        ("dacount", "vgg19", 29_295_682),
        ("p3net", "vgg19", 53_682_240),
        ("gpnet", "resnet50", 8_645_889),
        ("gpnet", "resnet101", 27_638_017),
        ("gpnet", "vgg16", 7_705_089),
        ("gpnet", "csrnet", 16_304_577),
        ("gpnet", "sfcn", 38_600_961),
    ],
)
def test_visible_only_it_is_the_rgb_network(arch, backbone, published):
    assert parameters(arch, backbone=backbone) == published


@pytest.mark.parametrize(("arch", "heads"), [("irast", 4), ("mtcp", 2)])
def test_batch_norm_gives_each_dilated_channel_a_scale_and_a_shift_for_its_bias(arch, heads):
    options = {"backbone": "resnet18", "width": 128}
    channels = 3 * 128 + 64 + heads * (32 + 16)
    assert parameters(arch, **options, batch_norm=True) - parameters(arch, **options) == channels


@torch.no_grad()
def test_separate_encoders_start_as_the_shared_one():
    encoders = []
    for shared in (False, True):
        torch.manual_seed(0)
        encoders.append(build_model("gpnet", {"backbone": "resnet18", "shared_encoder": shared}).network.encoder.eval())
    images = torch.randn(2, 2, 3, 24, 40)
    assert encoders[0](*images).shape == (2, 256, 3, 5)
    assert torch.allclose(encoders[0](*images), encoders[1](*images), atol=1e-5)


@pytest.mark.parametrize("backbone", ["sfcn", "mobilenetv3_small_100"])
def test_other_encoders_take_odd_sizes(backbone):
    assert build_model("gpnet", {"backbone": backbone}).eval()(*torch.zeros(2, 1, 20, 35, 3)).shape == (1, 1, 3, 5)


def test_a_backbone_without_such_a_map_is_refused():
    with pytest.raises(HeatcountError, match="such as resnet18"):
        build_model("irast", {"backbone": "vit_tiny_patch16_224"})


@torch.no_grad()
def test_a_sweep_adds_each_updated_line_to_the_next_and_then_goes_back():
    sweep = SpatialSweep(1, axis=2)
    sweep.conv.weight.zero_()[..., 4] = 1
    sweep.conv.bias.zero_()
    assert sweep(torch.tensor([1.0, 2, 3]).view(1, 1, 3, 1)).flatten().tolist() == [10, 9, 6]


@torch.no_grad()
def test_dacount_refines_as_if_only_foreground_cells_were_selected():
    torch.manual_seed(0)
    network = build_model("dacount", {"backbone": "resnet18"}).network.eval()
    features, foreground = torch.randn(2, 256, 3, 4), torch.rand(2, 1, 3, 4) < 0.5
    foreground[1] = False
    cells, chosen = features[0].flatten(1).T, foreground[0].flatten()
    expected = cells.index_put((chosen,), network.transformer(cells[chosen][None], cells[None])[0])
    refined = network.refine(features, foreground)
    assert torch.allclose(refined[0].flatten(1).T, expected, atol=1e-4)
    assert torch.equal(refined[1], features[1])


@torch.no_grad()
def test_an_untrained_p3net_is_uniform():
    model = build_model("p3net", {"backbone": "resnet18"}).eval()
    assert model(*torch.rand(2, 1, 32, 32, 3)).flatten().tolist() == pytest.approx([0.805869] * 16, rel=1e-4)
