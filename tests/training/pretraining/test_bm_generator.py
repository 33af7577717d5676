import copy
from dataclasses import replace

import numpy as np
import pytest
import torch

from heatcount.data import Sample
from heatcount.errors import HeatcountError
from heatcount.imaging.pair import Pair
from heatcount.imaging.pixels import encode_image
from heatcount.training.data.loading import SampleCache
from heatcount.training.models.model import build_model
from heatcount.training.pretraining import StageContext, build_pretraining
from heatcount.training.pretraining.bm_generator import GeneratorDistillation
from heatcount.training.pretraining.bm_targets import FusionExamples, simple_fusion

WIDTH, HEIGHT = 80, 48


def picture(seed):
    blocks = np.random.default_rng(seed).integers(256, size=(HEIGHT // 4, WIDTH // 4, 1), dtype=np.uint8)
    return blocks.repeat(4, 0).repeat(4, 1).repeat(3, 2)


def write(path, image):
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(encode_image(image, path.suffix))
    return path


@pytest.fixture
def samples(tmp_path):
    return [
        Sample(str(n), write(tmp_path / f"{n}_RGB.png", picture(n)), write(tmp_path / f"{n}_T.png", picture(10 + n)))
        for n in range(3)
    ]


@pytest.fixture
def fused(tmp_path):
    """Each is its sample's RGB image, cropped as DDFM crops."""
    for n, name in enumerate(["0_F.png", "1.bmp", "2_Fused.tif"]):
        write(tmp_path / "fused" / name, picture(n)[:32, :64])
    return tmp_path / "fused"


@pytest.fixture
def context(samples, tmp_path):
    return StageContext(
        samples,
        tmp_path / "progress.pt",
        torch.device("cpu"),
        seed=0,
        crop=16,
        counting_steps=2,
        cache_mb=1,
        save_every=2,
    )


@pytest.fixture(scope="module")
def untrained():
    torch.manual_seed(0)
    model = build_model("bm", {"backbone": "vgg11"})
    del model.network.trunk, model.network.transformer  # Unused here, and slow to copy.
    return model


@pytest.fixture
def distil(untrained):
    def run(context, on_step=lambda: None, **options):
        model = copy.deepcopy(untrained)
        with model.network.generator.register_forward_hook(lambda *_: on_step()):
            GeneratorDistillation(**options).run(model, context)
        return model.network.generator

    return run


@pytest.fixture
def steps_taken(distil):
    def count(context, **options):
        steps = []
        distil(context, lambda: steps.append(1), **options)
        return len(steps)

    return count


def examples_of(samples, folder, max_side=1000):
    return FusionExamples(samples, folder, SampleCache(max_side, 2**20))


def same_weights(first, second):
    return all(map(torch.equal, first.parameters(), second.parameters()))


@pytest.mark.parametrize("from_folder", [False, True])
def test_lowers_the_error(distil, untrained, context, fused, from_folder, capsys):
    folder = fused if from_folder else None
    rgb, thermal, target = torch.tensor(np.stack(examples_of(context.samples, folder)[0])).movedim(3, 1)[:, None] / 255
    trained = distil(replace(context, save_every=100), fused=folder, steps=15, learning_rate=1e-4)
    with torch.no_grad():
        before, after = (
            (net.eval()(rgb, thermal) - target).square().mean() for net in (untrained.network.generator, trained)
        )
    assert after < before / 2
    assert all(parameter.grad is None for parameter in trained.parameters())
    assert ("departs from the paper" in capsys.readouterr().err) != from_folder


def test_a_killed_run_resumes_to_the_same_weights(distil, context, tmp_path, capsys):
    whole = distil(replace(context, state_path=tmp_path / "whole.pt"), steps=5, batch_size=2)
    lives = iter(range(3))

    def die_in_the_fourth_step():
        if next(lives, None) is None:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        distil(context, die_in_the_fourth_step, steps=5, batch_size=2)
    assert same_weights(distil(replace(context, cache_mb=0), steps=5, batch_size=2), whole)
    assert "after step 2 of 5" in capsys.readouterr().err
    assert same_weights(distil(context, lambda: pytest.fail("It had finished."), steps=5, batch_size=2), whole)


def test_the_seed_changes_the_result(distil, context):
    assert not same_weights(distil(context), distil(replace(context, seed=1)))


@pytest.mark.parametrize("change", ["options", "seed", "crop", "samples", "image"])
def test_progress_of_another_run_is_not_used(steps_taken, context, change):
    context = replace(context, counting_steps=1)
    steps_taken(context)
    if change == "image":
        write(context.samples[0].rgb, np.zeros_like(picture(0)))
    changes = {"seed": {"seed": 1}, "crop": {"crop": 8}, "samples": {"samples": context.samples[1:]}}
    options = {"weight_decay": 0} if change == "options" else {}
    assert steps_taken(replace(context, **changes.get(change, {})), **options) == 1


def test_unusable_progress_is_an_error(distil, context):
    context.state_path.write_bytes(b"PK\x03\x04 cut short")
    with pytest.raises(HeatcountError, match="damaged"):
        distil(context)
    torch.save({"format_version": 99}, context.state_path)
    with pytest.raises(HeatcountError, match="format version 99"):
        distil(context)


@pytest.mark.parametrize(("options", "steps"), [({}, 2), ({"steps": 1}, 1), ({"epochs": 2, "batch_size": 2}, 3)])
def test_length(steps_taken, context, options, steps):
    assert steps_taken(context, **options) == steps


@pytest.mark.parametrize("length", ["steps", "epochs"])
def test_zero_skips_the_stage(steps_taken, context, length, capsys):
    assert steps_taken(context, **{length: 0}) == 0
    assert "Skipping" in capsys.readouterr().err


@pytest.mark.parametrize("options", [{"steps": 1, "epochs": 1}, {"steps": -1}, {"learning_rate": 0}, {"fuse": "x"}])
def test_bad_options_are_refused(options):
    with pytest.raises(HeatcountError, match="pretrain_options of bm"):
        build_pretraining("bm", options)


def test_divergence_is_an_error(distil, context):
    with pytest.raises(HeatcountError, match="Lower learning_rate"):
        distil(context, learning_rate=1e10)


def test_labels_stay_unread(steps_taken, context):
    labeled = [replace(sample, label_path=sample.rgb.with_suffix(".json")) for sample in context.samples]
    assert steps_taken(replace(context, samples=labeled)) == 2


def test_a_crop_may_exceed_the_images(steps_taken, context, fused):
    assert steps_taken(replace(context, crop=40), fused=fused, steps=1) == 1


@pytest.mark.parametrize(("max_side", "shape"), [(80, (32, 64, 3)), (40, (16, 32, 3))])
def test_cropped_targets_stay_aligned(samples, fused, max_side, shape):
    examples = examples_of(samples, fused, max_side)
    for index in range(3):
        rgb, thermal, target = examples[index]
        assert rgb.shape == thermal.shape == target.shape == shape
        assert np.abs(rgb.astype(int) - target).mean() < (1 if max_side == WIDTH else 20)


@pytest.mark.parametrize(("width", "height"), [(48, 48), (80, 16), (81, 48), (80, 49)])
def test_other_sizes_are_refused_before_the_first_step(distil, context, fused, width, height):
    write(fused / "1.bmp", np.zeros((height, width, 3), np.uint8))
    with pytest.raises(HeatcountError, match=f"1.bmp is {width}×{height}"):
        distil(context, lambda: pytest.fail("It began."), fused=fused)


def test_31_pixels_may_be_missing(samples, fused):
    write(fused / "1.bmp", picture(1)[:-31, :-31])
    assert examples_of(samples, fused)[1][2].shape == (17, 49, 3)


def test_a_missing_target_is_named_before_the_first_step(distil, context, fused):
    (fused / "1.bmp").unlink()
    with pytest.raises(HeatcountError, match="no fused image for the sample '1'"):
        distil(context, lambda: pytest.fail("It began."), fused=fused)


def test_unclear_targets_are_refused(samples, fused, tmp_path):
    with pytest.raises(HeatcountError, match="is not a folder"):
        examples_of(samples, tmp_path / "absent")
    with pytest.raises(HeatcountError, match="is a training image"):
        examples_of(samples, tmp_path)
    with pytest.raises(HeatcountError, match="both have the id '0'"):
        examples_of([samples[0], replace(samples[1], id="0")], fused)
    write(fused / "1_RGB.jpg", picture(1))
    with pytest.raises(HeatcountError, match="could both be the fused image of '1'"):
        examples_of(samples, fused)


def test_simple_fusion_is_the_stretched_mean():
    rgb, thermal = (np.array([row], np.uint8)[..., None].repeat(3, 2) for row in ([0, 40, 100], [20, 20, 120]))
    assert simple_fusion(Pair(rgb, thermal)).tolist() == [[[0] * 3, [51] * 3, [255] * 3]]
    assert simple_fusion(Pair(rgb, None))[0, :, 0].tolist() == [0, 102, 255]
    assert (simple_fusion(Pair(None, np.full_like(thermal, 7))) == 7).all()
