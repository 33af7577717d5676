import os
import subprocess

import numpy as np
import pytest
import timm
import torch
from safetensors.torch import load_file, save_file

from heatcount import Counter
from heatcount.data import open_dataset
from heatcount.scoring.evaluation import evaluate
from heatcount.training.checkpoint import read_metadata
from heatcount.training.data.feature_cache import FeatureCache
from heatcount.training.models.frozen import FrozenBackbone
from heatcount.training.models.model import build_model
from tests.support import COMMAND, QUICK, TINY_LARGE, TINY_TRANSFORMER, noise


def save_backbone(path, seed, name=TINY_TRANSFORMER):
    torch.manual_seed(seed)
    transformer = timm.create_model(name).eval()
    path.parent.mkdir(exist_ok=True)
    save_file(transformer.state_dict(), path)
    return transformer


@pytest.fixture
def tiny():
    torch.manual_seed(0)
    return build_model("large", {"backbone": TINY_TRANSFORMER}).eval()


@torch.no_grad()
def test_each_window_gives_timms_own_tokens(tmp_path):
    transformer = save_backbone(tmp_path / "model.safetensors", 0)
    backbone = FrozenBackbone(TINY_TRANSFORMER, tmp_path)
    # Two windows of 14×14 tokens, each of one colour so that enlarging changes nothing but their border.
    image = torch.cat([torch.full((1, 3, 120, 168), level) for level in (0.5, 0.5)], dim=3)
    features = backbone(image)
    assert features.shape == (1, 3 * 64, 10, 28)
    assert torch.allclose(features[..., :14], features[..., 14:], atol=1e-5)

    # 120 pixels are 10 tokens, which is the size that this transformer has its positions for.
    image = torch.randn(1, 3, 120, 120)
    enlarged = torch.nn.functional.interpolate(image, (160, 160), mode="bilinear")
    levels = transformer.forward_intermediates(enlarged, indices=[1, 2, 3], intermediates_only=True, output_fmt="NLC")
    wanted = torch.cat([torch.nn.functional.layer_norm(level, (64,)) for level in levels], dim=2)
    assert torch.allclose(backbone(image).flatten(2).transpose(1, 2), wanted, atol=1e-4)


@torch.no_grad()
def test_either_image_alone_works_and_an_absent_one_leaves_no_trace(tiny):
    image, absent = torch.tensor(noise(60, 50))[None], torch.zeros(1, 50, 60, 3, dtype=torch.uint8)
    alone = tiny(image, absent), tiny(absent, image)
    assert all(density.std() > 0 for density in alone)
    tiny.network.encoder.gate.bias += 3
    tiny.network.encoder.modality_offsets[1] += 1
    assert torch.equal(tiny(image, absent), alone[0])
    assert not torch.equal(tiny(absent, image), alone[1])
    mixed = tiny(torch.cat([image, absent]), torch.cat([absent, image]))
    assert torch.allclose(mixed[:1], alone[0])


@torch.no_grad()
def test_cached_features_count_as_fresh_ones_and_are_read_back(tiny, tmp_path):
    images = [torch.tensor(noise(70, 50, seed=seed))[None] for seed in range(2)]
    fresh = tiny(*images)
    tiny.network.frozen_backbone.cache = FeatureCache(tmp_path)
    assert torch.allclose(tiny(*images), fresh, rtol=1e-3)
    first, _ = tmp_path.iterdir()
    np.save(first, -np.load(first))
    assert not torch.allclose(tiny(*images), fresh, rtol=1e-3)


def test_the_result_is_the_same_from_memory_and_from_disk(cli, synthetic, tmp_path):
    for cap in (0, 100):
        options = ["--steps", "4", "--set", "views=3", "--set", f"cache_mb={cap}"]
        cli.ok("train", synthetic, *QUICK, *TINY_LARGE, *options, "--out", tmp_path / str(cap))
        assert not (tmp_path / str(cap) / "cached-features").exists()
    assert (tmp_path / "0/model.safetensors").read_bytes() == (tmp_path / "100/model.safetensors").read_bytes()


def test_a_checkpoint_holds_the_head_and_refuses_any_other_backbone(cli, synthetic, pair_files, tmp_path, monkeypatch):
    for seed, folder in enumerate(("right", "other")):
        save_backbone(tmp_path / folder / "model.safetensors", seed)
    options = ["--pretrained", "--backbone-weights", tmp_path / "right", "--steps", "1", "--set", "views=1"]
    cli.ok("train", synthetic, *QUICK, *TINY_LARGE, *options, "--out", tmp_path / "run")
    assert not [name for name in load_file(tmp_path / "run/model.safetensors") if "backbone" in name]
    backbone = read_metadata(tmp_path / "run").backbone
    assert (backbone.name, len(backbone.sha256)) == (TINY_TRANSFORMER, 64)

    count = ["count", "--rgb", pair_files[0], "--model", tmp_path / "run"]
    monkeypatch.setenv("HEATCOUNT_BACKBONES", str(tmp_path / "right"))
    assert cli.json(*count)["count"] > 0
    monkeypatch.setenv("HEATCOUNT_BACKBONES", str(tmp_path / "other"))
    assert "was trained on other weights of the backbone" in cli.error(*count)
    monkeypatch.setenv("HEATCOUNT_BACKBONES", str(tmp_path))
    assert f"The backbone {TINY_TRANSFORMER} is not in {tmp_path}" in cli.error(*count)
    save_backbone(tmp_path / "right" / "model.safetensors", 2)
    assert "other weights" in cli.error("train", "--out", tmp_path / "run", "--resume")


def test_an_unreachable_hub_is_one_message(pair_files, tmp_path):
    offline = os.environ | {"HF_HUB_OFFLINE": "1", "HF_HOME": str(tmp_path), "HEATCOUNT_BACKBONES": ""}
    command = [*COMMAND, "count", "--rgb", pair_files[0], "--model", "large"]
    done = subprocess.run(command, capture_output=True, text=True, env=offline)
    assert done.returncode == 1
    assert done.stderr.count("\n") == 1
    assert "could not be downloaded" in done.stderr and "HEATCOUNT_BACKBONES" in done.stderr


def test_a_full_disk_while_caching_is_one_message_and_the_run_resumes(cli, synthetic, tmp_path):
    resource = pytest.importorskip("resource")
    train = ["train", synthetic, *QUICK, *TINY_LARGE, "--steps", "1", "--set", "views=1", "--out", tmp_path, "--resume"]
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    # Room for the settings, but not for an image's 34 kB of features.
    resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, limits[1]))
    try:
        message = cli.error(*train)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert "Features cannot be cached" in message and "Make room and resume" in message
    assert not list((tmp_path / "cached-features").iterdir())
    assert cli.json(*train)["steps"] == 1


def test_a_convolutional_backbone_is_refused(cli, synthetic, tmp_path):
    options = ["--arch", "large", "--backbone", "resnet18", "--out", tmp_path]
    assert "not one of timm's plain vision transformers" in cli.error("train", synthetic, *QUICK, *options)


def test_the_bundled_head_counts_real_validation_images(real_data):
    samples = open_dataset(f"{real_data('shanghaitech')}::holdout=10").split("val")[:3]
    result = evaluate(Counter("large", device="cpu"), samples)
    assert result.game[0] < 0.15 * result.mean_count


@pytest.mark.parametrize("level", [0, 128])
def test_the_bundled_head_finds_nobody_in_a_blank_frame(level):
    blank = np.full((144, 192, 3), level, np.uint8)
    assert Counter("large", device="cpu").count(blank, blank).count < 0.1
