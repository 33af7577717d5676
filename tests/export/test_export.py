import shutil

import numpy as np
import onnx
import onnxruntime
import pytest
import torch

from heatcount import Counter
from heatcount.bundled import LITE_CHECKPOINT, LITE_ONNX
from heatcount.export.images import calibration_batches
from heatcount.export.parity import TOLERANCES, compare, parity_batches, synthetic_pairs
from heatcount.export.tracing import TRACED_SHAPE
from heatcount.imaging.contrast import with_full_contrast
from heatcount.imaging.pair import Pair
from heatcount.inference.input_size import padded
from heatcount.inference.tiling import predict_cells
from heatcount.training.checkpoint import save_checkpoint
from heatcount.training.models.model import build_model
from tests.support import ROOT, noise, write


@pytest.mark.parametrize("kind", ["rgb", "thermal"])
def test_a_graph_that_takes_lone_images_is_calibrated_on_them_in_both_inputs(kind):
    image = noise(32, 48)
    lone = Pair(image, None) if kind == "rgb" else Pair(None, image)
    batches = list(calibration_batches([lone], Counter(runtime="onnxruntime").metadata))
    assert sorted((bool(rgb.any()), bool(thermal.any())) for rgb, thermal in batches) == [(False, True), (True, False)]


def test_the_file_is_plain_onnx_with_uint8_inputs_of_any_batch_and_size():
    onnx.checker.check_model(LITE_ONNX, full_check=True)
    session = onnxruntime.InferenceSession(LITE_ONNX, providers=["CPUExecutionProvider"])
    assert [(each.name, each.type, each.shape) for each in session.get_inputs()] == [
        (name, "tensor(uint8)", ["batch", "height", "width", 3]) for name in ("rgb", "thermal")
    ]
    images = np.stack([noise(35, 51, seed=seed) for seed in range(3)])
    density, count = session.run(["density", "count"], {"rgb": images, "thermal": images})
    assert (density.shape, count.shape, density.dtype, count.dtype) == ((3, 1, 7, 5), (3, 1), np.float32, np.float32)
    assert count == pytest.approx(density.sum((2, 3)), rel=1e-5)


def test_fp32_is_one_file_that_counts_as_the_checkpoint_does(cli, pair_files, tmp_path):
    report = cli.json("export", "lite", "--format", "onnx", "--precision", "fp32", "--out", tmp_path / "m.onnx")
    assert [path.name for path in tmp_path.iterdir()] == ["m.onnx"]
    assert list(TRACED_SHAPE[:3]) not in report["shapes"]
    assert {shape[0] for shape in report["shapes"]} == {1, 3}
    exported, original = Counter(tmp_path / "m.onnx"), Counter(LITE_CHECKPOINT)
    assert exported.count(*pair_files).count == pytest.approx(original.count(*pair_files).count, rel=1e-4)
    assert exported.metadata == original.metadata
    assert str(ROOT).encode() not in (tmp_path / "m.onnx").read_bytes()


def test_int8_calibrates_on_training_images_without_their_labels(cli, synthetic, pair_files, tmp_path):
    data = shutil.copytree(synthetic, tmp_path / "data")
    for path in (*data.glob("train/*.json"), *data.glob("test/*")):
        write(path, "broken")
    report = cli.json("export", "lite", "--precision", "int8", "--calibration", data, "--out", tmp_path / "m.onnx")
    assert report["bytes"] < LITE_CHECKPOINT.stat().st_size / 3
    first_nodes = [node.op_type for node in onnx.load(tmp_path / "m.onnx").graph.node if "thermal" in node.input]
    assert "Cast" not in first_nodes
    assert 0 < report["mean_count_difference"] <= report["allowed_count_difference"]
    wanted = Counter(LITE_CHECKPOINT).count(*pair_files).count
    assert Counter(tmp_path / "m.onnx").count(*pair_files).count == pytest.approx(wanted, rel=0.1, abs=0.3)
    for side, model in (("pytorch", LITE_CHECKPOINT), ("exported", tmp_path / "m.onnx")):
        runtime = "pytorch" if side == "pytorch" else "onnxruntime"
        scored = cli.json("evaluate", data, "--split", "val", "--model", model, "--runtime", runtime, "--device", "cpu")
        assert report["game"][side] == pytest.approx(scored["game"], abs=1e-4)


def test_a_failed_check_fails_the_command_and_keeps_the_earlier_file(cli, synthetic, tmp_path):
    earlier = write(tmp_path / "m.onnx", "earlier")
    strict = ["--precision", "int8", "--calibration", synthetic, "--calibration-images", "1", "--tolerance", "0"]
    assert "was not written" in cli.error("export", "lite", *strict, "--out", earlier)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["earlier"]


@pytest.mark.slow
def test_a_network_that_unrolls_gets_a_fixed_size_which_frames_are_fitted_to(cli, tmp_path):
    torch.manual_seed(0)
    model = build_model("gpnet", {"backbone": "sfcn", "shared_encoder": True})
    torch.nn.init.ones_(model.network.decoder[-1][0].bias)
    save_checkpoint(model, tmp_path / "m.safetensors")
    report = cli.json("export", tmp_path / "m.safetensors", "--size", "64x48", "--out", tmp_path / "m.onnx")
    assert report["fixed_size"] == [64, 48]
    assert report["shapes"] == [[1, 48, 64], [3, 48, 64]]
    # One person in each cell of the frame, whichever tile it came from.
    assert Counter(tmp_path / "m.onnx").count(noise(100, 200)).count == pytest.approx(13 * 25, rel=0.02)


@pytest.mark.slow
def test_a_fixed_size_pads_small_frames_and_tiles_large_ones(cli, pair_files, tmp_path):
    cli.ok("export", "lite", "--fixed-size", "--size", "160x128", "--out", tmp_path / "m.onnx")
    fixed, wanted = Counter(tmp_path / "m.onnx"), Counter(LITE_CHECKPOINT).count(*pair_files)
    assert fixed.metadata.sizes.smallest == fixed.metadata.sizes.largest == (160, 128)
    small = fixed.count(*pair_files)
    assert (small.density.shape, small.warnings) == (wanted.density.shape, [])
    canvas = Pair(*padded(small.pair.mapped(with_full_contrast), fixed.metadata))
    _, on_canvas = predict_cells(Counter(LITE_CHECKPOINT).runtime, canvas)
    assert small.raw_density.sum() == pytest.approx(on_canvas[:12, :16].sum(), rel=1e-3)
    assert fixed.count(noise(200, 400)).density.shape == (50, 25)


@pytest.mark.parametrize(
    "spoil",
    [
        lambda cells: cells * 1.01,
        lambda cells: cells[..., ::-1],
        lambda cells: cells[..., 1:],
        lambda cells: cells * np.nan,
    ],
    ids=["scaled", "mirrored", "cropped", "nan"],
)
def test_the_check_sees_a_wrong_map(spoil):
    runtime = Counter().runtime

    class Spoilt:
        def predict(self, rgb, thermal):
            return spoil(runtime.predict(rgb, thermal))

    batches = list(parity_batches(synthetic_pairs(), runtime.metadata))
    assert compare(runtime, runtime, batches, TOLERANCES["fp32"].scaled_to(0)).passed
    assert not compare(runtime, Spoilt(), batches, TOLERANCES["fp32"]).passed


def test_mistakes_get_one_message(cli, synthetic, tmp_path):
    out = ["--out", tmp_path / "m.onnx"]
    assert "--calibration DATA" in cli.error("export", "lite", "--precision", "int8", *out)
    assert "no 'train' split" in cli.error(
        "export", "lite", "--precision", "int8", "--calibration", synthetic / "test", *out
    )
    assert "is an exported model" in cli.error("export", LITE_ONNX, *out)
    assert "is for INT8" in cli.error("export", "lite", "--int8-form", "tensorrt", *out)
    assert "--max-size big" in cli.error("export", "lite", "--max-size", "big", *out)
    assert "does not end in .onnx" in cli.error("export", "lite", "--out", tmp_path / "m.bin")
