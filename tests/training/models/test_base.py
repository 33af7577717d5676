"""`base`, with random weights."""

import math

import numpy as np
import pytest
import torch

from heatcount.training.data.batches import Target
from heatcount.training.data.feature_cache import FeatureCache
from heatcount.training.losses.sized import size_error
from heatcount.training.models.detr_trunk import DETR
from heatcount.training.models.model import build_model
from heatcount.training.models.whole_people import rounded
from tests.support import TINY_TRANSFORMER, noise

on_either_trunk = pytest.mark.parametrize("model", [DETR, TINY_TRANSFORMER], indirect=True)


@pytest.fixture
def model(request):
    torch.manual_seed(0)
    return build_model("base", {"backbone": getattr(request, "param", DETR)}).eval().requires_grad_(False)


def image(seed):
    return torch.from_numpy(noise(70, 45, seed=seed)[None])


@on_either_trunk
def test_a_picture_counts_alike_in_either_slot_in_both_and_beside_an_empty_batch(model):
    picture = image(0)
    black = torch.zeros_like(picture)
    as_visible = model(picture, black)
    for rgb, thermal in ((black, picture), (picture, picture), (picture, black[:0])):
        assert torch.allclose(model(rgb, thermal), as_visible, rtol=1e-4)
    assert not torch.allclose(model(picture, image(1)), as_visible, rtol=1e-3)


def test_only_the_images_that_are_present_pass_the_first_stages(model):
    passed = []
    model.network.trunk.conv1.register_forward_hook(lambda _, inputs, __: passed.append(len(inputs[0])))
    black = torch.zeros_like(image(0))
    model(torch.cat([image(0), black, image(1)]), torch.cat([black, image(2), image(3)]))
    assert passed == [4]


@pytest.mark.parametrize("model", [TINY_TRANSFORMER], indirect=True)
def test_a_transformer_reads_each_window_of_a_frame_as_it_would_that_crop(model):
    frame = torch.randn(1, 3, 2 * 288, 3 * 288 - 20)
    crop = frame[..., 288:, 288:576]
    whole, alone = (model.network.trunk(images, images[:0])[0] for images in (frame, crop))
    assert whole.shape[2:] == (72, 106)
    assert torch.allclose(whole[..., 36:, 36:72], alone, atol=1e-4)


@pytest.mark.parametrize(("options", "learning"), [({}, "23"), ({"tunes_last_stage": True}, "234")])
def test_the_last_stage_learns_only_on_request(options, learning):
    trunk = build_model("base", options).network.trunk
    found = {name.partition(".")[0] for name, weight in trunk.named_parameters() if weight.requires_grad}
    assert found == {f"layer{number}" for number in learning}


def test_cached_features_give_the_same_map(model, tmp_path):
    wanted = model(image(0), image(1))
    model.network.use_feature_cache(FeatureCache(tmp_path))
    assert torch.allclose(model(image(0), image(1)), wanted, rtol=0.02)
    (stored,) = tmp_path.iterdir()
    assert np.load(stored).shape == (2, 3, 16 * 512 + 4 * 1024 + 2048)


@pytest.mark.parametrize(("response", "people"), [(0.2, 0), (0.45, 0.5), (0.7, 1), (1, 1), (2.4, 2.4)])
def test_a_response_is_rounded_towards_whole_people_and_a_crowd_stays(response, people):
    density = torch.zeros(1, 1, 10, 30)
    density[..., 2:5, 3:6] = response / 9
    density[..., 20:] = 0.2
    found = rounded(density)
    assert found[..., :10].sum().item() == pytest.approx(people, abs=1e-5)
    assert torch.allclose(found[..., 10:], density[..., 10:])


def test_the_size_error_is_in_doublings_and_skips_people_without_a_box():
    everyone_32 = torch.full((2, 1, 8, 8), 5.0)
    points = torch.tensor([[10.0, 10.0], [30.0, 40.0], [50.0, 20.0]])
    boxed = Target(points, torch.ones(3), 64, torch.tensor([64.0, 8.0, math.nan]))
    unboxed = Target(points, torch.ones(3), 64)
    # Errors of one and two doublings, over √2 people, in one crop of two.
    assert size_error(everyone_32, [boxed, unboxed], 8).item() == pytest.approx(3 / math.sqrt(2) / 2)
