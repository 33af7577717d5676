import subprocess
import sys

import numpy as np
import pytest
import torch

from heatcount import Counter
from heatcount.data.synthetic import synthetic_scene
from heatcount.export import raw_thermal
from heatcount.export.raw_scaling import RawScaling
from heatcount.imaging.thermal_scaling import ValueRange, scene_range, to_eight_bits
from heatcount.inference.tiling import predict_cells
from heatcount.training.checkpoint import save_checkpoint
from heatcount.training.models.model import build_model
from heatcount.training.models.whole_people import rounded
from tests.support import ROOT, write_image

CLIENT = ROOT / "examples/raw_thermal_client.py"
# The client must run where heatcount is not installed.
WITHOUT_HEATCOUNT = "import runpy, sys; sys.modules['heatcount'] = None; sys.argv.pop(0); runpy.run_path(sys.argv[0])"


def scene(width=160, height=120):
    """The visible image, and a sensor's counts."""
    rng = np.random.default_rng(0)
    pictures = synthetic_scene(rng, width, height, people=6, night=False)
    counts = 7000 + 4.0 * pictures.thermal[..., 0] + rng.normal(0, 3, (height, width))
    return pictures.rgb, counts.round().astype(np.uint16)


def graphs_count(result):
    """From before heatcount rounded each blob, which a graph does not do."""
    if result.raw_density is None:
        return result.count
    return float(rounded(torch.tensor(result.raw_density)[None, None]).sum())


def with_fire(frame):
    rows, columns = np.indices(frame.shape)
    return frame + np.rint(30_000 * np.exp(-((rows - 60) ** 2 + (columns - 80) ** 2) / 200))


def with_values(frame, place, value):
    frame[place] = value
    return frame


FRAMES = {
    "counts": lambda frame: frame,
    "degrees": lambda frame: (frame - 7000) / 50 - 5,
    "a fire": with_fire,
    "dead pixels": lambda frame: with_values(with_values(frame, np.s_[::37, ::41], 0), np.s_[5::37, ::41], 65535),
    "no data": lambda frame: with_values(frame, np.s_[:30], -9999),
    "missing values": lambda frame: with_values(with_values(frame, np.s_[20:40, 20:90], np.nan), np.s_[3, 3], np.inf),
    "noise alone": lambda frame: np.random.default_rng(0).normal(20, 0.05, frame.shape),
    "an absent image": lambda frame: 0 * frame,
    "a tall frame": lambda frame: np.repeat(frame, 5, axis=0),
}


@pytest.mark.parametrize("name", FRAMES)
@pytest.mark.parametrize("fixed", [None, ValueRange(7100, 7900)])
def test_the_graphs_scaling_is_heatcounts_for_each_frame_of_a_batch(name, fixed):
    frame = FRAMES[name](scene()[1].astype(np.float32)).astype(np.float32)
    frames = np.stack([frame, 3 * frame[::-1]])
    for each, levels in zip(frames, RawScaling(fixed)(torch.from_numpy(frames)).numpy(), strict=True):
        wanted = to_eight_bits(each, fixed or scene_range(each))
        assert np.abs(levels - wanted[..., None]).max() <= 1


def client(*arguments):
    command = [sys.executable, "-c", WITHOUT_HEATCOUNT, CLIENT, *arguments]
    return float(subprocess.check_output(command))


@pytest.mark.slow
@pytest.mark.parametrize("form", ["lite", "lite in INT8 with a fixed range", "base"])
def test_the_client_counts_a_raw_frame_as_heatcount_does(cli, synthetic, tmp_path, form):
    model = "lite"
    options = []
    settings = {"max_side": 160}
    if "INT8" in form:
        options = ["--precision", "int8", "--calibration", synthetic, "--thermal-range", "7000:8200"]
        settings["thermal_range"] = "7000:8200"
    if form == "base":
        model = tmp_path / "base.safetensors"
        save_checkpoint(build_model("base", {"width": 8}), model)
    exported = tmp_path / "raw.onnx"
    report = cli.json("export", model, "--raw-thermal", *options, "--out", exported)["raw_thermal"]
    assert report["mean_count_difference"] <= report["allowed_count_difference"]
    rgb, counts = scene()
    files = {"thermal": write_image(tmp_path / "frame.tiff", counts), "rgb": write_image(tmp_path / "rgb.png", rgb)}
    for given in ({"thermal": files["thermal"]}, files):
        found = client(exported, *given.values())
        wanted = Counter(model, runtime="onnxruntime" if model == "lite" else "auto", **settings).count(**given)
        assert found == pytest.approx(graphs_count(wanted), rel=0.1 if model == "lite" else 0.002, abs=0.002)
        for runtime, share in (("onnxruntime", 0.002), ("openvino", 0.1)):
            counter = Counter(exported, runtime=runtime, max_side=160)
            # The pair as it was read, for the graph does not stretch a flat picture.
            density = predict_cells(counter.runtime, counter.count(**given).pair.fitted(160))[0]
            assert found == pytest.approx(density.sum(), rel=share, abs=0.002)


@pytest.mark.slow
def test_a_graph_that_scales_otherwise_is_not_written(cli, tmp_path, monkeypatch):
    monkeypatch.setattr(raw_thermal, "RawScaling", lambda ends: RawScaling(ValueRange(ends.low, 2 * ends.high)))
    command = ["export", "lite", "--raw-thermal", "--thermal-range", "0:40", "--out", tmp_path / "raw.onnx"]
    assert "was not written" in cli.error(*command)
    assert list(tmp_path.iterdir()) == []


@pytest.mark.slow
def test_tritons_configuration_has_the_raw_input(cli, tmp_path):
    cli.ok("export", "lite", "--raw-thermal", "--thermal-range", "0:40", "--format", "triton", "--out", tmp_path)
    assert '"thermal" data_type: TYPE_FP32 dims: [ -1, -1 ]' in (tmp_path / "heatcount/config.pbtxt").read_text()


def test_mistakes_get_one_message(cli, tmp_path):
    assert "Add that" in cli.error("export", "--thermal-range", "0:40", "--out", tmp_path / "m.onnx")
    assert "trtexec" in cli.error("export", "--raw-thermal", "--format", "tensorrt", "--out", tmp_path / "m.plan")
