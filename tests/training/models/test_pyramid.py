import numpy as np
import onnx
import pytest
import torch

from heatcount import Counter, HeatcountError
from heatcount.testing import check_network
from heatcount.training.models.model import build_model
from tests.support import QUICK, noise

OPTIONS = {"backbone": "mobilenetv4_conv_small", "pyramid": True, "width": 16}


@pytest.mark.slow
def test_it_passes_the_networks_contract():
    check_network("lite", OPTIONS)


def test_an_absent_images_layers_add_nothing():
    model = build_model("lite", OPTIONS).eval()
    thermal = torch.tensor(noise(70, 50))[None]
    absent = torch.zeros_like(thermal)
    with torch.no_grad():
        alone = model(absent, thermal)
        both = model(thermal, thermal)
        for parameter in model.network.pyramid.rgb_stem.parameters():
            parameter.add_(0.1)
        assert alone.shape == (1, 1, 7, 9)
        assert torch.equal(model(absent, thermal), alone)
        assert not torch.equal(model(thermal, thermal), both)


def test_a_backbone_that_is_no_chain_is_refused():
    with pytest.raises(HeatcountError, match="no plain chain of convolutions"):
        build_model("lite", OPTIONS | {"backbone": "test_vit"})


@pytest.mark.slow
def test_its_int8_file_takes_the_pixels_as_they_are_and_counts_alike(cli, synthetic, pair_files, tmp_path):
    options = [f"--set=arch_options.{name}={value}" for name, value in OPTIONS.items()]
    cli.ok("train", synthetic, *QUICK, *options, "--steps", "40", "--out", tmp_path)
    exported = tmp_path / "model.onnx"
    cli.ok("export", tmp_path, "--precision", "int8", "--calibration", synthetic, "--out", exported)
    first_nodes = [node.op_type for node in onnx.load(exported).graph.node if "thermal" in node.input]
    assert "Cast" not in first_nodes
    for images in (pair_files, (None, pair_files[1])):
        expected = Counter(tmp_path).count(*images).count
        assert np.isclose(Counter(exported).count(*images).count, expected, rtol=0.1, atol=0.1)
