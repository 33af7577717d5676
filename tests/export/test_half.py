import numpy as np
import onnx
import onnxruntime
import pytest
import torch
from onnx import TensorProto

from heatcount import Counter
from heatcount.bundled import LITE_CHECKPOINT
from heatcount.training.checkpoint import load_checkpoint, save_checkpoint
from tests.support import noise


@pytest.fixture(scope="module")
def loud(tmp_path_factory):
    """`lite`'s function, with the two branches of its head a million times as large until they merge."""
    model, path = load_checkpoint("lite"), tmp_path_factory.mktemp("loud") / "model.safetensors"
    network = model.network
    with torch.no_grad():
        for norm in (network.fine[1], network.coarse[1], network.context[1]):
            norm.weight *= 2**20
            norm.bias *= 2**20
        for conv in (network.context[0], network.merge[0]):
            conv.weight /= 2**20
    save_checkpoint(model, path)
    return path


def test_weights_are_halved_and_counts_are_summed_in_fp32(cli, pair_files, tmp_path):
    report = cli.json("export", "lite", "--precision", "fp16", "--out", tmp_path / "m.onnx")
    assert report["bytes"] == pytest.approx(LITE_CHECKPOINT.stat().st_size / 2, rel=0.05)
    assert report["kept_from_overflow"] == []
    onnx.checker.check_model(tmp_path / "m.onnx", full_check=True)
    graph = onnx.load(tmp_path / "m.onnx").graph
    assert [output.type.tensor_type.elem_type for output in graph.output] == [TensorProto.FLOAT] * 3
    assert [list(node.input[:1]) for node in graph.node if "count" in node.output] == [["density"]]
    # As TensorRT 10 wants its uint8 inputs.
    assert [node.op_type for node in graph.node if {"rgb", "thermal"} & set(node.input)] == ["Cast", "Cast"]
    wanted = Counter(LITE_CHECKPOINT).count(*pair_files).count
    for runtime in ("onnxruntime", "openvino"):
        found = Counter(tmp_path / "m.onnx", runtime=runtime).count(*pair_files).count
        assert found == pytest.approx(wanted, rel=0.01)


@pytest.mark.slow
def test_layers_that_would_overflow_stay_in_fp32(cli, loud, tmp_path):
    assert len(cli.json("export", loud, "--precision", "fp16", "--out", tmp_path / "m.onnx")["kept_from_overflow"]) >= 4
    # Making a tensor an output is what makes a CPU store it in FP16.
    graph = onnx.load(tmp_path / "m.onnx")
    halves = [value for value in graph.graph.value_info if value.type.tensor_type.elem_type == TensorProto.FLOAT16]
    graph.graph.output.extend(halves)
    session = onnxruntime.InferenceSession(graph.SerializeToString(), providers=["CPUExecutionProvider"])
    values = session.run(None, {"rgb": noise()[None], "thermal": noise(seed=1)[None]})
    assert len(values) > 30
    assert all(np.isfinite(value).all() for value in values)


@pytest.mark.slow
def test_the_check_sees_an_overflow_that_was_not_foreseen(cli, loud, tmp_path, monkeypatch):
    monkeypatch.setattr("heatcount.inference.graphs.precision.SAFE_MAGNITUDE", np.inf)
    with np.errstate(all="ignore"):
        assert "overflow" in cli.error("export", loud, "--precision", "fp16", "--out", tmp_path / "m.onnx")
    assert list(tmp_path.iterdir()) == []
