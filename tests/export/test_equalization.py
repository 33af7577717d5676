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


# One channel in. `wide` and `other` have three, whose sum is 64, 16 and 4 times the input.
WEIGHTS = {
    "widening": np.reshape([48, 12, 3], (3, 1, 1, 1)),
    "adding": np.reshape([16, 4, 1], (3, 1, 1, 1)),
    "mixing": np.ones((1, 3, 1, 1)),
    "last": np.ones((1, 1, 1, 1)),
}
BATCH = (np.float32([[[[1, -2]]]]),) * 2


def graph_around(between):
    """`between` leads from `wide` and `other` to `features`."""
    model = onnx.parser.parse_model(f"""
        <ir_version: 10, opset_import: ["" : 18]>
        around (float[1, 1, 1, 2] rgb, float[1, 1, 1, 2] thermal) => (float[1, 1, 1, ?] out)
        <int64[1] zero = {{0}}, int64[1] two = {{2}}, int64[1] three = {{3}}, int64[1] channels = {{1}},
         int64[1] columns = {{3}}, float[4] doubling = {{1, 1, 1, 2}}, float[1] offset = {{1}}>
        {{
            wide = Conv(rgb, widening)
            other = Conv(thermal, adding)
            {between}
            mixed = Conv(features, mixing)
            magnitude = Abs(mixed)
            out = Conv(magnitude, last)
        }}
    """)
    for number, node in enumerate(model.graph.node):
        node.name = str(number)
    model.graph.initializer.extend(from_array(np.float32(values), name) for name, values in WEIGHTS.items())
    return model


def weights_of(model):
    return {each.name: to_array(each).ravel().tolist() for each in model.graph.initializer if each.name in WEIGHTS}


@pytest.mark.parametrize(
    "between",
    [
        "total = Add(wide, other)  features = Relu(total)",
        'up = Resize(other, "", doubling)  cut = Slice(up, zero, two, columns)  features = Add(wide, cut)',
    ],
    ids=["residual", "pyramid"],
)
def test_the_terms_of_a_sum_widen_together_and_share_the_gain_with_the_weights_that_read_it(between):
    model = graph_around(between)
    before = run(model, BATCH)

    equalize(model, [BATCH])

    # The square roots of 1, 4 and 16.
    assert weights_of(model) == {
        "widening": [48, 24, 12],
        "adding": [16, 8, 4],
        "mixing": [1, 1 / 2, 1 / 4],
        "last": [1],
    }
    assert run(model, BATCH) == pytest.approx(before)


def test_the_last_convolution_is_not_rounded_so_its_input_takes_the_whole_gain():
    model = graph_around("features = Add(wide, other)")
    del model.graph.node[-2:]
    model.graph.output[0].name = "mixed"

    equalize(model, [BATCH])

    assert weights_of(model)["widening"] == [48, 48, 48]
    assert run(model, BATCH).ravel() == pytest.approx([84, -168])


@pytest.mark.parametrize(
    "between",
    [
        "total = Add(wide, other)  features = Sigmoid(total)",
        "total = Add(wide, other)  features = Add(total, offset)",
        "total = Add(wide, other)  features = Add(total, rgb)",
        "total = Add(wide, other)  features = Slice(total, zero, three, channels)",
        "features = Mul(wide, other)",
        "again = Conv(thermal, widening)  total = Add(wide, other)  features = Add(total, again)",
    ],
    ids=["sigmoid", "constant", "input", "cut-channels", "product", "shared-weights"],
)
def test_channels_stay_as_they_are_where_a_factor_could_change_the_result(between):
    model = graph_around(between)
    before = weights_of(model)

    equalize(model, [BATCH])

    assert weights_of(model) == before


def test_when_not_everywhere_a_graph_without_depthwise_convolutions_stays():
    model = graph_around("features = Add(wide, other)")
    before = weights_of(model)

    equalize(model, [BATCH], everywhere=False)

    assert weights_of(model) == before
