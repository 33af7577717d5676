import torch

from heatcount.training.data.batches import Target
from heatcount.training.engine import replicas


class Recorder(torch.nn.Linear):
    def forward(self, target):
        self.points, self.computed_in = target.points, super().forward(target.points).dtype


def test_mixed_precision_leaves_the_labels_exact():
    recorder = Recorder(2, 2)
    with replicas.launched("cpu", "bf16-mixed") as fabric:
        fabric.setup(recorder)(Target(torch.tensor([[301.25, 257.0]]), torch.ones(1), 480))
    assert recorder.points.tolist() == [[301.25, 257.0]]
    assert recorder.computed_in == torch.bfloat16
