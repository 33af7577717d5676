import pytest
import timm
import torch
from safetensors.torch import save_file

from heatcount import HeatcountError
from heatcount.training.models.model import build_model
from heatcount.training.models.vgg import VggTrunk
from tests.support import write


def saved(name, path):
    """A file like the hub's, with random values in place of ImageNet's."""
    source = timm.create_model(name).eval()
    torch.save(source.state_dict(), path) if path.suffix == ".pth" else save_file(source.state_dict(), path)
    return source


@pytest.mark.parametrize("suffix", [".safetensors", ".pth"])
def test_lite_starts_both_stems_and_its_trunk_from_a_local_file(tmp_path, suffix):
    source = saved("resnet18", path := tmp_path / f"weights{suffix}")
    encoder = build_model("lite", weights=path).network.encoder
    assert torch.equal(encoder.rgb_stem[0].weight, source.conv1.weight)
    assert torch.equal(encoder.thermal_stem[0].weight, source.conv1.weight)
    assert torch.equal(encoder.to_coarse[-1].conv2.weight, source.layer3[-1].conv2.weight)


@pytest.mark.slow_except("vgg16_bn")
@pytest.mark.parametrize("name", ["vgg19", "vgg16_bn"])
def test_a_vgg_trunk_gives_the_features_of_the_file(tmp_path, name):
    source, image = saved(name, path := tmp_path / "weights.safetensors"), torch.randn(1, 3, 32, 32)
    assert torch.equal(VggTrunk(name, path).eval()(image)[-1], source.features[:-1](image))


def test_a_file_of_something_else_is_refused(tmp_path):
    saved("resnet10t", other := tmp_path / "other.safetensors")
    for path in (other, write(tmp_path / "text.pth", "hello")):
        with pytest.raises(HeatcountError, match=f"{path.name} does not hold timm weights for resnet18"):
            build_model("lite", weights=path)
    with pytest.raises(HeatcountError, match="does not exist"):
        build_model("lite", weights=tmp_path / "absent.pth")
