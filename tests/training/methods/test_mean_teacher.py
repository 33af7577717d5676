import pytest
import torch
from torch import nn

from heatcount.training.data.batches import Images, LabeledBatch, Step
from heatcount.training.methods.mean_teacher import MeanTeacher, MeanTeacherOptions
from heatcount.training.methods.views import random_view


class Brightness(nn.Module):
    """A counter whose density can be worked out by hand: `gain` wherever the thermal image is bright."""

    stride = 8

    def __init__(self):
        super().__init__()
        self.gain, self.norm = nn.Parameter(torch.tensor(1.0)), nn.BatchNorm2d(1)

    def forward(self, rgb, thermal):
        return self.gain * (nn.functional.avg_pool2d(thermal[:, None, :, :, 0].float(), 8) > 100)

    def forward_with_losses(self, rgb, thermal):
        return self(rgb, thermal), {}


def bright_on_the_left(batch=16):
    thermal = torch.zeros(batch, 32, 32, 3, dtype=torch.uint8)
    thermal[:, :, :8] = 255
    return Images(torch.zeros_like(thermal), thermal)


def mean_teacher(student_gain=1.0, **options):
    method = MeanTeacher(Brightness(), lambda density, *_: density.sum(), MeanTeacherOptions(**options))
    method.student.gain.data.fill_(student_gain)
    return method.train()


def test_views_differ_flip_both_images_together_and_keep_an_absent_one_black():
    torch.manual_seed(0)
    thermal = bright_on_the_left().thermal
    view = random_view(Images(thermal, thermal))
    assert 0 < view.flipped.sum() < 16
    for images in view.images:
        assert (images[:, 0, -1, 0] > images[:, 0, 0, 0]).tolist() == view.flipped.tolist()
        assert len(images.sum((1, 2, 3)).round().unique()) > 4
    assert not random_view(bright_on_the_left()).images.rgb.any()


@pytest.mark.parametrize(("gain", "consistency"), [(1.0, 0.0), (3.0, 10 * 2**2 / 4)])
def test_algorithm_1_undoes_each_flip_before_comparing(gain, consistency):
    torch.manual_seed(0)
    losses = mean_teacher(gain)(Step(0, 0, LabeledBatch(bright_on_the_left(1), []), bright_on_the_left()))
    assert {name: loss.item() for name, loss in losses.items()} == {"supervised": 4 * gain, "consistency": consistency}


@pytest.mark.parametrize(("epoch", "weight"), [(0, 0), (2, 4), (5, 10), (50, 10)])
def test_the_released_schedule_ramps_up_on_labelled_and_unlabelled_images_alike(epoch, weight):
    method, images = mean_teacher(3.0, schedule="released"), bright_on_the_left(1)
    labeled, unlabeled = method(Step(0, epoch, LabeledBatch(images, []), None)), method(Step(0, epoch, None, images))
    assert labeled["consistency"].item() == unlabeled["consistency"].item() == pytest.approx(weight)
    assert "supervised" in labeled
    assert "supervised" not in unlabeled


def test_the_teacher_averages_weights_and_statistics_and_gets_no_gradient():
    method = mean_teacher(3.0, decay=0.9, decay_warmup=False)
    method(Step(0, 0, None, bright_on_the_left()))["consistency"].backward()
    method.student.norm.running_mean.fill_(5)
    method.student.norm.num_batches_tracked.fill_(7)
    method.after_update(0)
    assert method.teacher.gain.item() == pytest.approx(1.2)
    assert method.teacher.norm.running_mean.item() == pytest.approx(0.5)
    assert method.teacher.norm.num_batches_tracked == 7
    assert method.teacher.gain.grad is None
    assert method.student.training and not method.teacher.training


def test_either_model_can_be_kept():
    assert mean_teacher(3.0, keep="student").kept.gain == 3
    assert mean_teacher(3.0, keep="teacher").kept.gain == 1
