import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from heatcount import Counter, HeatcountError
from heatcount.bundled import LITE_CHECKPOINT, LITE_ONNX
from heatcount.imaging.pair import Pair
from heatcount.inference.hardware import free_gpu_bytes, gpu_name
from heatcount.inference.input_size import padded, shrunk
from heatcount.inference.metadata import Sizes
from heatcount.inference.runtimes import selection
from heatcount.training.checkpoint import load_checkpoint, read_metadata, save_checkpoint
from tests.support import COMMAND, noise, write

without_gpu = pytest.mark.skipif(gpu_name() is not None, reason="is about a machine with no GPU")


def test_the_default_on_a_cpu_is_openvino_on_intels_only_and_says_so(cli, pair_files, monkeypatch):
    count = ["count", "--rgb", pair_files[0], "--thermal", pair_files[1], "--device", "cpu", "--model", "lite"]
    monkeypatch.setattr(selection, "has_intel_cpu", lambda: False)
    on_others = cli.json(*count)
    monkeypatch.setattr(selection, "has_intel_cpu", lambda: True)
    on_intels = cli.json(*count)
    assert (on_intels["runtime"], on_others["runtime"]) == ("openvino cpu", "onnxruntime cpu")
    assert on_intels["count"] == pytest.approx(on_others["count"], rel=0.03, abs=0.05)
    assert "openvino cpu" in cli.ok(*count).err


@pytest.mark.parametrize("runtime", ["openvino", "onnxruntime"])
def test_threads_with_frames_of_other_sizes_get_their_own_maps(runtime):
    counter = Counter(runtime=runtime, device="cpu")
    images = [noise(40 + 8 * (seed % 3), 40, seed=seed) for seed in range(12)]
    wanted = [counter.count(image).density.copy() for image in images]
    with ThreadPoolExecutor(4) as threads:
        assert all(map(np.array_equal, wanted, [result.density for result in threads.map(counter.count, images)]))


def test_a_graph_that_openvino_cannot_load_falls_to_onnx_runtime_aloud(cli, pair_files, tmp_path, monkeypatch):
    monkeypatch.setattr(selection, "has_intel_cpu", lambda: True)
    graph = onnx.load(LITE_ONNX)
    graph.graph.node.append(onnx.helper.make_node("Det", ["density"], ["unknown_to_openvino"]))
    graph.graph.output.append(onnx.helper.make_tensor_value_info("unknown_to_openvino", onnx.TensorProto.FLOAT, None))
    onnx.save(graph, tmp_path / "m.onnx")
    counter = Counter(tmp_path / "m.onnx", device="cpu")
    assert counter.runtime.description == "onnxruntime cpu"
    assert "Not using openvino on cpu" in cli.capsys.readouterr().err
    with pytest.raises(HeatcountError, match="OpenVINO cannot load"):
        Counter(tmp_path / "m.onnx", runtime="openvino")


@without_gpu
@pytest.mark.parametrize("model", [LITE_ONNX, LITE_CHECKPOINT])
def test_a_missing_device_is_an_error(cli, pair_files, model):
    assert "no CUDA device" in cli.error("count", "--rgb", pair_files[0], "--model", model, "--device", "cuda")


def test_mistakes_name_the_choices(cli, pair_files, tmp_path):
    count = ["count", "--rgb", pair_files[0]]
    assert "auto, cpu, cuda" in cli.error(*count, "--device", "gpu")
    assert "openvino, tensorrt" in cli.error(*count, "--runtime", "fast")
    assert "onnxruntime on cuda or openvino on cpu" in cli.error(*count, "--runtime", "tensorrt")
    assert "not a usable ONNX model" in cli.error(*count, "--model", write(tmp_path / "m.onnx", "text"))


def test_openvino_loads_with_its_telemetry_off(pair_files, tmp_path):
    """With telemetry on, importing it stores a client id under the home folder. CI would switch it off by itself."""
    environment = {"PATH": os.environ["PATH"], "HOME": str(tmp_path)}
    program = "import heatcount, openvino_telemetry as t; print(t.Telemetry.opted_out_by_env())"
    assert subprocess.check_output([sys.executable, "-c", program], env=environment, text=True).strip() == "True"
    subprocess.run([*COMMAND, "count", "--rgb", pair_files[0], "--runtime", "openvino"], env=environment, check=True)
    assert [path for path in tmp_path.rglob("*") if path.is_file()] == []


@given(st.integers(1, 300), st.integers(1, 300))
def test_any_frame_is_fitted_into_a_models_sizes_in_proportion(width, height):
    metadata = read_metadata(None).model_copy(update={"sizes": Sizes(smallest=(40, 24), largest=(101, 57))})
    pair = shrunk(Pair(np.full((height, width, 3), 9, np.uint8), None), metadata)
    scale = min(1, 101 / width, 57 / height)
    assert pair.size == pytest.approx((width * scale, height * scale), abs=1.5)
    rgb, thermal = padded(pair, metadata)
    assert 40 <= rgb.shape[1] <= 101 and 24 <= rgb.shape[0] <= 57
    assert (rgb == 9).sum() == pair.rgb.size == rgb.size - (rgb == 114).sum()
    assert thermal.shape == rgb.shape and not thermal.any()


# A GPU runs an INT8 file in FP16, without the rounding of activations that a CPU's count has.
LIKE_INT8 = {"rel": 0.1, "abs": 0.5}


@pytest.mark.cuda
@pytest.mark.parametrize(
    ("model", "tolerance"), [(LITE_ONNX, LIKE_INT8), (LITE_CHECKPOINT, {"rel": 0.03, "abs": 0.05})]
)
def test_the_gpu_is_the_default_and_counts_as_the_cpu_does(pair_files, model, tolerance):
    on_gpu, on_cpu = Counter(model), Counter(model, device="cpu")
    assert "cuda" in on_gpu.runtime.description
    assert gpu_name() == torch.cuda.get_device_name() and free_gpu_bytes() > 0
    # The second of one size is captured as a graph, and the later ones replay it with other images.
    for images in (pair_files, pair_files, pair_files[::-1], (noise(50, 70), None), pair_files):
        assert on_gpu.count(*images).count == pytest.approx(on_cpu.count(*images).count, **tolerance)


@pytest.mark.cuda
@pytest.mark.parametrize("kind", ["graph", "checkpoint"])
def test_the_default_model_counts_pairs_and_lone_images_on_the_gpu_as_on_the_cpu(real_data, tmp_path, kind):
    model = "bundled"
    tolerance = LIKE_INT8
    if kind == "checkpoint":
        tolerance = {"rel": 0.05, "abs": 0.3}
        model = tmp_path / "model.safetensors"
        save_checkpoint(load_checkpoint("bundled"), model)
    on_gpu, on_cpu = Counter(model), Counter(model, device="cpu")
    assert "cuda" in on_gpu.runtime.description
    for rgb in sorted(real_data("mfnet").glob("train/*_RGB.jpg"))[:3]:
        thermal = rgb.with_name(rgb.name.replace("_RGB", "_T"))
        for images in ((rgb, thermal), (rgb, None), (None, thermal)):
            assert on_gpu.count(*images).count == pytest.approx(on_cpu.count(*images).count, **tolerance)


@pytest.mark.cuda
def test_a_checkpoint_that_overflows_in_half_precision_moves_to_fp32(pair_files, tmp_path):
    model = load_checkpoint("lite")
    with torch.no_grad():
        model.network.merge[1].weight *= 2**20
        model.network.merge[1].bias *= 2**20
        model.network.logit.weight /= 2**20
    save_checkpoint(model, tmp_path / "model.safetensors")
    result = Counter(tmp_path, device="cuda").count(*pair_files)
    assert result.runtime == "pytorch cuda"
    assert result.count == pytest.approx(Counter(tmp_path, device="cpu").count(*pair_files).count, rel=0.01)


def test_a_signal_is_survived_after_openvino_models_are_dropped_in_any_order():
    program = """
import heatcount, signal
first, second = (heatcount.Counter(runtime="openvino") for _ in range(2))
del first, second
signal.signal(signal.SIGINT, lambda *_: print("handled"))
signal.raise_signal(signal.SIGINT)
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "handled\n"
