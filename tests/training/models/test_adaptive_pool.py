import onnxruntime
import pytest
import torch
from torch import nn

from heatcount.export.tracing import OPSET
from heatcount.training.models.adaptive_pool import adaptive_max_pool

SIDES = (13, 9, 5, 1)


class Pools(nn.Module):
    def forward(self, features):
        return tuple(adaptive_max_pool(features, side) for side in SIDES)


@pytest.mark.filterwarnings("ignore")
def test_one_exported_graph_equals_pytorch_at_every_size():
    axes = {0: "batch", 2: "rows", 3: "columns"}
    program = torch.onnx.export(
        Pools().eval(), (torch.zeros(2, 3, 9, 11),), dynamic_shapes=(axes,), opset_version=OPSET, verbose=False
    )
    session = onnxruntime.InferenceSession(program.model_proto.SerializeToString(), providers=["CPUExecutionProvider"])
    for rows, columns in [(1, 1), (120, 160), *((rows, 42 - rows) for rows in range(1, 42))]:
        features = torch.randn(1 + rows % 3, 3, rows, columns)
        exported = session.run(None, {"features": features.numpy()})
        for side, found, eager in zip(SIDES, exported, Pools()(features), strict=True):
            wanted = nn.functional.adaptive_max_pool2d(features, side)
            assert torch.equal(torch.from_numpy(found), wanted), (rows, columns, side)
            assert torch.equal(eager, wanted)
