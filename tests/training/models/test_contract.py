"""What every architecture in the registry must do, at its full width."""

import copy
import ctypes
import gc
import platform

import numpy as np
import pytest
import torch
from PIL import Image
from torch.nn.utils import parameters_to_vector

from heatcount import Counter
from heatcount.export import onnx_export, tracing
from heatcount.testing import networks
from heatcount.testing.inputs import random_images
from heatcount.training.checkpoint import load_checkpoint, read_metadata, save_checkpoint
from heatcount.training.models.model import build_model
from heatcount.training.models.registry import ARCHITECTURES, network_class
from tests.support import QUICK, noise, write_image


def own_method(arch):
    return network_class(arch).training_defaults.get("method", "mean-teacher")


def rescale_to_unit_output(conv, _, output):
    spread = output.std((0, 2, 3)).mean()
    if output[0, 0].numel() > 1 and spread > 0:
        conv.weight /= spread
        return output / spread


@pytest.fixture(autouse=True)
def return_freed_memory():
    """glibc keeps what the large networks have freed, which would add up to about 15 GB."""
    yield
    gc.collect()
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)


@pytest.fixture(
    scope="module",
    params=[pytest.param(name, marks=[] if name in ("lite", "bl") else pytest.mark.slow) for name in ARCHITECTURES],
)
def model(request):
    """As training would leave it: signals reach the output, statistics are fitted, and no gain or ReLU is shut."""
    torch.manual_seed(0)
    model = build_model(request.param)
    with torch.no_grad():
        for name, parameter in model.named_parameters():
            if not parameter.any() and not name.endswith("bias"):
                parameter.normal_() if ".tokens." in name else parameter.fill_(0.1)
        convs = [module for module in model.modules() if isinstance(module, torch.nn.Conv2d)]
        if request.param == "mc3net":
            # ConvNeXt's biases start at zero, so padding would stay almost zero until layer norms blew its rounding up.
            for conv in (conv for conv in convs if conv.bias is not None and not conv.bias.any()):
                conv.bias.normal_(std=0.1)
        hooks = [conv.register_forward_hook(rescale_to_unit_output) for conv in convs]
        model(*random_images(64, 64))
        for hook in hooks:
            hook.remove()
        for norm in (module for module in model.modules() if isinstance(module, torch.nn.BatchNorm2d)):
            norm.reset_running_stats()
            norm.momentum = None
            if norm.num_features == 1:
                norm.bias.fill_(3)
        if request.param == "dacount":
            model.network.mask[-1].bias.fill_(2)
            model.network.density[-2].bias.fill_(3)
        model(*random_images(64, 64))
    return model.eval()


@pytest.fixture(scope="module")
def checkpoint(model, tmp_path_factory):
    path = tmp_path_factory.mktemp("contract") / "model.safetensors"
    save_checkpoint(model, path)
    yield path
    path.unlink()


@pytest.fixture(scope="module")
def traces(checkpoint):
    return {}


@pytest.fixture
def traced_once(traces, monkeypatch):
    """Tracing takes minutes for the large networks, and is the same for every precision."""

    def trace_once(model, size):
        if size not in traces:
            traces[size] = tracing.trace(model, size)
        return copy.deepcopy(traces[size])

    monkeypatch.setattr(onnx_export, "trace", trace_once)


@pytest.fixture(scope="module")
def small_noise(tmp_path_factory):
    """Unlabelled pairs like those that `model` was fitted to."""
    folder = tmp_path_factory.mktemp("noise")
    for seed, name in enumerate(("1_RGB", "1_T", "2_RGB", "2_T")):
        write_image(folder / f"{name}.png", noise(72, 64, seed=seed))
    return folder


@pytest.mark.parametrize(("height", "width"), networks.ODD_SIZES)
def test_any_size_and_each_sample_of_a_batch_by_itself(model, height, width):
    networks.check_size(model, height, width)


@pytest.mark.parametrize("people", [True, False], ids=["people", "nobody"])
def test_every_parameter_gets_a_finite_gradient(model, people):
    fixed = {parameter for parameter in model.parameters() if not parameter.requires_grad}
    assert fixed <= set(model.network.backbone_parameters())
    networks.check_gradients(model, people)


def test_a_checkpoint_rebuilds_from_its_path_alone(model, checkpoint):
    networks.check_rebuilds(model, checkpoint)


@pytest.mark.slow_except("lite")
def test_it_trains_on_and_counts_through_onnx_with_outputs_that_depend_on_both_images(
    checkpoint, cli, synthetic, tmp_path
):
    cli.ok("train", synthetic, "--init", checkpoint, *QUICK, "--steps", "2", "--out", tmp_path)
    report = cli.json("export", tmp_path, "--out", tmp_path / "model.onnx")
    assert report["mean_count_difference"] < 0.001 * abs(report["mean_count"])
    exported = Counter(tmp_path / "model.onnx", device="cpu", runtime="openvino")
    original = Counter(tmp_path, device="cpu")
    assert exported.runtime.description == "openvino cpu"
    first, second, third = (noise(45, 70, seed=seed) for seed in range(3))
    wanted = original.count(first, second).density
    error = np.abs(exported.count(first, second).density - wanted).max()
    assert error < 1e-3 * np.abs(wanted).max()
    for changed in ((third, second), (first, third)):
        assert np.abs(exported.count(*changed).density - wanted).max() > 20 * error


@pytest.mark.slow
@pytest.mark.parametrize("precision", ["fp16", "int8"])
def test_it_exports_in_lower_precision(checkpoint, traced_once, cli, small_noise, tmp_path, precision):
    """Random weights amplify rounding, so the tolerance only catches a graph that is wrong."""
    options = [
        "--precision",
        precision,
        "--calibration",
        small_noise,
        "--tolerance",
        # MISFNet has no last activation: its cells cancel in the count, and their errors do not.
        "5" if precision == "fp16" else "50" if read_metadata(checkpoint).architecture == "misfnet" else "25",
    ]
    report = cli.json("export", checkpoint, *options, "--out", tmp_path / "model.onnx")
    assert report["mean_count"] != 0
    if read_metadata(checkpoint).backbone is None:
        assert report["bytes"] < 0.8 * checkpoint.stat().st_size
    else:
        # The file holds the frozen backbone too, whose 14.9 M weights are stored in FP32 in every precision.
        assert report["bytes"] == pytest.approx(14.9e6 * 4, rel=0.05)


@pytest.mark.slow
def test_tensorrt_builds_it(checkpoint, traced_once, cli, small_noise, tmp_path):
    pytest.importorskip("tensorrt_rtx")
    options = [
        "--precision",
        "fp16",
        "--calibration",
        small_noise,
        "--tolerance",
        "5",
        "--timing-cache",
        tmp_path / "c",
    ]
    report = cli.json("export", checkpoint, "--format", "tensorrt-rtx", *options, "--out", tmp_path / "model.plan")
    assert report["bytes"] == (tmp_path / "model.plan").stat().st_size > 0.2 * checkpoint.stat().st_size
    if read_metadata(checkpoint).architecture == "p3net":
        # Its logits stay in FP32, which Turing cannot multiply.
        assert "SM75" not in report["build"]["targets"] and "SM86" in report["build"]["targets"]


@pytest.mark.slow
@pytest.mark.parametrize("semi_supervised", [False, True])
@pytest.mark.parametrize("arch", ARCHITECTURES)
def test_the_command_line_trains_it_from_the_start(cli, synthetic, pair_files, tmp_path, arch, semi_supervised):
    method = own_method(arch) if semi_supervised else "supervised"
    recipe = ["--arch", arch] if arch in ("base", "lite", "large", "gpnet") else ["--config", f"benchmark-{arch}"]
    if arch == "bm":
        recipe += ["--set", "pretrain_options.epochs=null"]
    options = [*recipe, "--method", method, "--labeled", "25%", "--steps", "3"]
    cli.ok("train", synthetic, *QUICK, *options, "--out", tmp_path)
    trained = load_checkpoint(tmp_path)
    assert trained.metadata.architecture == arch

    torch.manual_seed(0)
    start = build_model(arch, trained.metadata.options)
    before = parameters_to_vector(start.parameters())
    after = parameters_to_vector(trained.parameters())
    assert torch.allclose(after, before, atol=0.02), "the run's seed gives its first weights, and three steps stay near"
    assert not torch.allclose(after, before, rtol=1e-3), "they moved by more than a decoupled weight decay"

    rgb, thermal = pair_files
    count = cli.json("count", "--rgb", rgb, "--thermal", thermal, "--model", tmp_path, "--device", "cpu")["count"]
    images = [torch.tensor(np.array(Image.open(path).convert("RGB")))[None] for path in pair_files]
    with torch.no_grad():
        assert count == pytest.approx(trained(*images).sum().item(), rel=1e-3, abs=1e-3)
    # These end in a ReLU, which three steps from random weights may leave shut.
    if arch not in ("gpnet", "dacount"):
        assert count != 0
