import numpy as np
import onnx
import onnxruntime
import pytest
from onnx.numpy_helper import from_array

from heatcount.export import onnx_export
from heatcount.export.quantization import quantize

GRAPH = """
<ir_version: 10, opset_import: ["" : 18]>
sums (float[1, 42, 5, 5] rgb, float[1, 42, 5, 5] thermal) => (float[1, 2, 5, 5] out) {
    [sum] sums = Conv<group = 2>(rgb, weight, bias)
    [last] out = Conv(sums, identity)
}
"""


def outputs(model, batch):
    session = onnxruntime.InferenceSession(model.SerializeToString(), providers=["CPUExecutionProvider"])
    return session.run(None, dict(zip(("rgb", "thermal"), batch, strict=True)))[0].mean((0, 2, 3))


def test_what_rounding_takes_from_small_weights_comes_back_in_the_bias():
    # Beside a weight of 1, twenty of 0.005 are each under half of a 7-bit step, and are rounded to zero.
    weight = np.float32([[1] + [0.005] * 20, [1] + [-0.005] * 20]).reshape(2, 21, 1, 1)
    model = onnx.parser.parse_model(GRAPH)
    model.graph.initializer.extend([from_array(weight, "weight"), from_array(np.zeros(2, np.float32), "bias")])
    model.graph.initializer.append(from_array(np.eye(2, dtype=np.float32).reshape(2, 2, 1, 1), "identity"))
    batch = (np.ones((1, 42, 5, 5), np.float32),) * 2

    # Equalised, the second channel would be clipped, which would hide its rounding.
    plain = quantize(model, [batch], equalizes_everywhere=False)
    corrected = quantize(model, [batch], corrects_biases=True, equalizes_everywhere=False)
    assert outputs(plain, batch) == pytest.approx([1, 1], abs=0.01)
    assert outputs(corrected, batch) == pytest.approx([1.1, 0.9], abs=0.01)
    assert outputs(quantize(model, [batch], corrects_biases=True), batch) == pytest.approx([1.1, 0.9], abs=0.01)


@pytest.mark.slow
def test_a_graph_that_fails_the_check_is_tried_once_more_with_corrected_biases(cli, synthetic, tmp_path, monkeypatch):
    tries = []

    def noted(graph, batches, form, corrects_biases, equalizes_everywhere):
        tries.append(corrects_biases)
        return quantize(graph, batches, form, corrects_biases, equalizes_everywhere)

    monkeypatch.setattr(onnx_export, "quantize", noted)
    command = ["export", "lite", "--precision", "int8", "--calibration", synthetic, "--out", tmp_path / "m.onnx"]
    assert "was not written" in cli.error(*command, "--tolerance", "0.0001")
    assert tries == [False, True]
    assert list(tmp_path.iterdir()) == []
