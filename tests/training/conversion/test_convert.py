import json
import runpy

import numpy as np
import pytest
import torch
from torch import nn
from torchvision.models.vgg import cfgs, make_layers

from heatcount import Counter, HeatcountError
from heatcount.training import convert
from heatcount.training.checkpoint import read_metadata
from heatcount.training.conversion.matching import match_state_dict
from heatcount.training.conversion.state_dicts import read_state_dict
from tests.support import COMMAND, noise, serving, write, write_image

MEANS = ((0.407, 0.389, 0.396), (0.492, 0.168, 0.430))
DEVIATIONS = ((0.241, 0.246, 0.242), (0.317, 0.174, 0.191))


class TheirBl(nn.Module):
    """The benchmark's BL from torchvision's parts, under the authors' names."""

    def __init__(self):
        super().__init__()
        self.features = make_layers(cfgs["E"][:-1])
        self.reg_layer_0 = nn.Sequential(
            nn.Conv2d(512, 256, 3, padding=1),
            nn.ReLU(),
            nn.Conv2d(256, 128, 3, padding=1),
            nn.ReLU(),
            nn.Conv2d(128, 1, 1),
        )
        for layer in self.modules():
            if isinstance(layer, nn.Conv2d):
                nn.init.kaiming_normal_(layer.weight)
        # Enough people that rounding a count to whole labels changes little.
        self.reg_layer_0[-1].weight.data *= 100

    @torch.no_grad()
    def forward(self, *pair):
        total = 0
        for image, mean, deviation in zip(pair, MEANS, DEVIATIONS, strict=True):
            total += self.features(torch.tensor((image / 255 - mean) / deviation).float().permute(2, 0, 1)[None])
        return self.reg_layer_0(nn.functional.interpolate(total, scale_factor=2)).abs()[0, 0].numpy()


@pytest.fixture(scope="module")
def their_bl():
    torch.manual_seed(0)
    return TheirBl()


@pytest.fixture(scope="module")
def bl_file(their_bl, tmp_path_factory):
    path = tmp_path_factory.mktemp("authors") / "bl.pth"
    torch.save(their_bl.state_dict(), path)
    yield path
    path.unlink()


@pytest.fixture(scope="module")
def authors(real_data):
    """A function from a network's name to its facts, its filled state dict, and the filling rule."""
    folder = real_data("../methods/authors-networks")
    rule = runpy.run_path(str(folder / "fill.py"))

    def load(name):
        facts = json.loads((folder / f"{name}.json").read_text())
        tensors = {key: torch.from_numpy(array) for key, array in rule["state_dict"](facts).items()}
        size = facts["maps"]["large"]
        pair = rule["input_pair"](size["height"], size["width"])
        return facts, tensors, pair, np.load(folder / f"{name}.npz")["large"]

    return load


def exchanged(pair):
    return [image[..., ::-1].copy() for image in pair]


@pytest.mark.slow_except("iadm")
@pytest.mark.parametrize("name", ["bl", "bl-2019", "iadm", "bm", "defnet", "cagnet", "mc3net"])
def test_it_gives_the_map_of_the_authors_code(cli, authors, tmp_path, name):
    facts, tensors, pair, expected = authors(name)
    torch.save(tensors, tmp_path / "theirs.pth")
    report = cli.json("convert", tmp_path / "theirs.pth", "--out", tmp_path / "model.safetensors")
    assert report["architecture"] == name.removesuffix("-2019")
    assert report["dropped"] == sum("effect" in row for row in facts["tensors"])
    if facts["preprocessing"]["red_and_blue_exchanged_in_preparation"]:
        # The reference is of what the network reads, which is the photo with red and blue exchanged.
        pair = exchanged(pair)
    density = Counter(tmp_path / "model.safetensors", device="cpu").count(*pair).density
    assert np.abs(density - expected).max() < 2e-4 * expected.max()


@pytest.mark.slow
@pytest.mark.parametrize("name", ["iadm", "bl-2019"])
def test_a_converted_model_exports_with_its_preprocessing(cli, authors, tmp_path, name):
    _, tensors, pair, expected = authors(name)
    torch.save(tensors, tmp_path / "theirs.pth")
    report = convert(tmp_path / "theirs.pth", tmp_path / "model.safetensors")
    cli.ok("export", report["model"], "--out", tmp_path / "model.onnx")
    if report["channel_order"] == "bgr":
        pair = exchanged(pair)
    for runtime in ("onnxruntime", "openvino"):
        density = Counter(tmp_path / "model.onnx", device="cpu", runtime=runtime).count(*pair).density
        assert np.abs(density - expected).max() < 2e-4 * expected.max()


@pytest.mark.slow
def test_a_converted_model_serves(their_bl, bl_file, tmp_path):
    model = convert(bl_file, tmp_path / "model.safetensors", channel_order="bgr")["model"]
    pair = (noise(seed=1), noise(seed=2))
    files = {
        "rgb": write_image(tmp_path / "rgb.png", pair[0]).read_bytes(),
        "thermal": write_image(tmp_path / "thermal.png", pair[1]).read_bytes(),
    }
    with serving([*COMMAND, "serve", "--model", model], tmp_path / "log") as client:
        count = client.post("/v1/count", files=files).json()["count"]
    assert count == pytest.approx(their_bl(*exchanged(pair)).sum(), rel=1e-4)


@pytest.mark.slow
def test_a_second_name_must_agree_with_the_first(authors, tmp_path):
    _, tensors, _, _ = authors("mc3net")
    tensors["layer1_t.1.0.gamma"] = tensors["layer1_t.1.0.gamma"] + 1
    with pytest.raises(HeatcountError, match=r"layer1_t.1.0.gamma differs from vgg_t.stages.1.0.gamma"):
        match_state_dict(tensors, None, tmp_path)


def test_the_check_finds_the_order_that_the_network_was_trained_on(cli, their_bl, bl_file, tmp_path):
    pairs = [(noise(32, 16, seed=seed), noise(32, 16, seed=seed + 9)) for seed in range(6)]
    for number, pair in enumerate(pairs):
        # Red scenes, whose labels agree with the network once red and blue are exchanged.
        for image, tag in zip(pair, ("RGB", "T"), strict=True):
            image[..., 2] //= 8
            write_image(tmp_path / "data/val" / f"{number}_{tag}.png", image)
        people = round(float(their_bl(*exchanged(pair)).sum()))
        write(tmp_path / "data/val" / f"{number}_GT.json", json.dumps({"points": [[5, 5]] * people}))
    model = tmp_path / "model.safetensors"
    report = cli.json("convert", bl_file, "--check", tmp_path / "data", "--out", model)
    assert (report["check"]["fits"], report["check"]["beyond_noise"], report["channel_order"]) == ("bgr", True, "bgr")
    assert report["check"]["game"]["bgr"][0] <= 0.5 < report["check"]["game"]["rgb"][0]
    density = Counter(model, device="cpu").count(*pairs[0]).density
    assert density == pytest.approx(their_bl(*exchanged(pairs[0])), rel=1e-3, abs=1e-4)
    # An earlier release would ignore the order, so it must refuse the file.
    assert read_metadata(model).format_version == 2

    said = cli.ok("convert", bl_file, "--out", model).out
    assert "RGB, by a guess" in said and "--check" in said
    assert read_metadata(model).format_version == 1
    assert Counter(model, device="cpu").count(*pairs[0]).density == pytest.approx(
        their_bl(*pairs[0]), rel=1e-3, abs=1e-4
    )


def test_each_faulty_tensor_is_named(their_bl, tmp_path):
    tensors = dict(their_bl.state_dict())
    del tensors["features.7.bias"]
    tensors["features.36.weight"] = torch.zeros(3)
    tensors["reg_layer_0.2.weight"] = torch.zeros(128, 256, 1, 1)
    tensors["features.0.bias"] = torch.full((64,), torch.nan)
    with pytest.raises(HeatcountError) as caught:
        match_state_dict(tensors, None, tmp_path)
    assert str(caught.value).splitlines()[1:-1] == [
        "  features.0.bias holds values that are not finite floating-point numbers",
        "  features.7.bias is missing",
        "  reg_layer_0.2.weight has the shape [128, 256, 1, 1], and should have [128, 256, 3, 3]",
        "  features.36.weight is extra: the network has no such tensor",
    ]
    with pytest.raises(HeatcountError, match="It looks like bl"):
        match_state_dict(tensors, "iadm", tmp_path)


def test_the_training_scripts_wrappings_are_removed(tmp_path):
    both = {"student.module.w": torch.ones(1), "teacher.module.w": torch.zeros(1)}
    torch.save({"epoch": 3, "optimizer_state_dict": {}, "model_state_dict": both}, tmp_path / "3_ckpt.tar")
    assert read_state_dict(tmp_path / "3_ckpt.tar") == {"w": 1}
    assert read_state_dict(tmp_path / "3_ckpt.tar", teacher=True) == {"w": 0}
    torch.save({"module.w": torch.ones(1)}, tmp_path / "old.pth", _use_new_zipfile_serialization=False)
    assert read_state_dict(tmp_path / "old.pth") == {"w": 1}


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        (nn.Linear(1, 1), [], "could run code"),
        ([1, 2], [], "holds no state dict"),
        ({"fc.weight": torch.ones(1)}, [], "none of the networks that convert"),
        ({"fc.weight": torch.ones(1)}, ["--arch", "lite"], "Only the authors' checkpoints of bl, iadm"),
        ({"fc.weight": torch.ones(1)}, ["--teacher"], "no teacher"),
        (None, [], "not a whole PyTorch file"),
    ],
)
def test_other_files_are_refused(cli, tmp_path, content, options, message):
    file = tmp_path / "theirs.pth"
    torch.save(content, file)
    if content is None:
        write(file, file.read_bytes()[:100])
    assert message in cli.error("convert", file, *options, "--out", tmp_path / "model.safetensors")
    assert list(tmp_path.iterdir()) == [file]


def test_it_never_writes_over_its_input(cli, bl_file, tmp_path):
    (tmp_path / "link.safetensors").symlink_to(bl_file)
    assert "would overwrite an input" in cli.error("convert", bl_file, "--out", tmp_path / "link.safetensors")
    assert "must end in .safetensors" in cli.error("convert", bl_file, "--out", bl_file)
