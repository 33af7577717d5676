import numpy as np
import pytest
import torch

from heatcount.data import open_dataset
from heatcount.training.data.batches import Crop
from heatcount.training.data.loading import SampleCache, Steps
from heatcount.training.data.schedules import TwoStreams
from heatcount.training.losses import build_loss
from heatcount.training.methods.mtcp import MtcpMethod, MtcpOptions, least_certain_region
from heatcount.training.models.model import build_model


def test_a_round_starts_anew_and_is_labelled_by_the_best_model_of_the_last():
    model = build_model("mtcp", {"backbone": "resnet18", "width": 16})
    method = MtcpMethod(model, build_loss("mtcp", {}), MtcpOptions(keep="student"))
    name = "network.density.1.bias"
    assert method.stages(10) == [range(3), range(3, 6), range(6, 10)]
    for bias, score in ((1, 0.5), (2, 0.3), (3, 0.4)):
        method.student.get_parameter(name).data.fill_(bias)
        method.after_validation(score)
    method.next_stage([])
    assert [each.get_parameter(name).item() for each in (method.labeller, method.student, method.teacher)] == [2, 0, 0]
    method.student.get_parameter(name).data.fill_(4)
    method.next_stage([])
    assert method.labeller.get_parameter(name) == 4, "without validation, the round's last model"
    assert not method.train().labeller.training


def test_the_hard_region_is_the_largest_patch_of_doubt_inside_the_margin():
    confidence = np.ones((40, 50))
    confidence[:10] = 0
    assert least_certain_region(confidence, 8) is None
    confidence[12:14, 12:14] = 0
    assert least_certain_region(confidence, 8) is None
    confidence[20:24, 20:25] = confidence[24, 25] = 0.6
    assert least_certain_region(confidence, 8) == (160, 160, 48, 40)
    assert least_certain_region(np.zeros((20, 20)), 8) is None


@pytest.mark.parametrize(
    ("region", "window"),
    [((32, 16, 64, 56), (32, 16, 64, 56)), ((60, 40, 8, 56), (40, 40, 48, 56)), ((116, 80, 8, 8), (80, 48, 48, 48))],
    ids=["large enough", "widened about its centre", "moved inside the image"],
)
def test_a_fifth_of_an_images_crops_come_from_its_hard_region(synthetic, region, window):
    sample = max(open_dataset(synthetic).training(), key=lambda sample: len(sample.points()))
    pair, points, seen = sample.read(), sample.points(), []

    def record(pair, points, side, rng):
        seen.append((pair, points))
        return Crop(*np.zeros((2, 1, 1, 3), np.uint8), points, np.ones(len(points)), 1)

    steps = Steps([sample], [], TwoStreams(1, 0, 200, 0), record, SampleCache(2048, 2**20), 32, 0)
    steps.hard_regions = [region]
    assert isinstance(steps[0].labeled.images.rgb, torch.Tensor)
    left, top, width, height = window
    hard = [(part, inside) for part, inside in seen if part.size == (width, height)]
    assert 25 < len(hard) < 55
    assert np.array_equal(hard[0][0].thermal, pair.thermal[top : top + height, left : left + width])
    wanted = [[x - left, y - top] for x, y in points if left <= x < left + width and top <= y < top + height]
    assert hard[0][1].tolist() == wanted != []
