import numpy as np
import onnx
import onnxruntime
import pytest
from onnx.numpy_helper import from_array, to_array

from heatcount.export.equalization import equalize

GRAPH = """
<ir_version: 10, opset_import: ["" : 18]>
chain (float[1, 1, 1, 2] rgb, float[1, 1, 1, 2] thermal) => (float[1, 3, 1, 2] out) {
    wide = Conv(rgb, widening)
    positive = Relu(wide)
    out = Conv<group = 3>(positive, depthwise)
}
"""


def run(model, batch):
    session = onnxruntime.InferenceSession(model.SerializeToString(), providers=["CPUExecutionProvider"])
    return session.run(None, dict(zip(("rgb", "thermal"), batch, strict=True)))[0]


def test_narrow_channels_are_widened_up_to_16_times_and_the_result_stays():
    model = onnx.parser.parse_model(GRAPH)
    for name, weights in (("widening", [64, 16, 1]), ("depthwise", [1, 1, 1])):
        model.graph.initializer.append(from_array(np.float32(weights).reshape(3, 1, 1, 1), name))
    batch = (np.float32([[[[1, -2]]]]),) * 2

    equalize(model, [batch])

    widening, depthwise = (to_array(each).ravel().tolist() for each in model.graph.initializer)
    assert widening == [64, 64, 16]
    assert depthwise == [1, 1 / 4, 1 / 16]
    assert run(model, batch).ravel() == pytest.approx([64, 0, 16, 0, 1, 0])
