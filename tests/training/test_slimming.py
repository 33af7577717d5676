import shutil

import pytest
import torch
import yaml

from heatcount import Counter
from heatcount.testing import check_network
from heatcount.training.checkpoint import load_checkpoint, read_metadata, save_checkpoint
from heatcount.training.models.model import build_model
from tests.support import QUICK, write


@pytest.mark.slow
def test_a_slim_model_is_half_the_size_keeps_the_features_and_trains_on(cli, trained, synthetic, pair_files, tmp_path):
    cli.ok("slim", trained, synthetic, "--steps", "60", "--out", tmp_path / "slim.safetensors")
    whole, slim = load_checkpoint(trained), load_checkpoint(tmp_path / "slim.safetensors")
    sizes = [sum(each.numel() for each in model.parameters()) for model in (whole, slim)]
    assert 0.5 < sizes[1] / sizes[0] < 0.55
    pair = Counter(trained).count(*pair_files).pair
    images = whole.prepare(*(torch.from_numpy(image)[None].float() for image in pair.filled()))
    with torch.no_grad():
        wanted, found = (model.network.encoder(*images)[0].flatten() for model in (whole, slim))
    assert torch.corrcoef(torch.stack([wanted, found]))[0, 1] > 0.8
    cli.ok("train", synthetic, *QUICK, "--init", tmp_path / "slim.safetensors", "--steps", 1, "--out", tmp_path / "run")
    assert read_metadata(tmp_path / "run").options["slim"] is True


def test_a_slim_model_is_trimmed_and_keeps_its_features(cli, synthetic, pair_files, tmp_path):
    torch.manual_seed(0)
    slim = build_model("lite", {"slim": True}).eval()
    save_checkpoint(slim, tmp_path / "slim.safetensors")
    stage = {"kind": "slim", "model": str(tmp_path / "slim.safetensors"), "data": [str(synthetic)], "steps": 15}
    recipe = write(tmp_path / "recipe.yaml", yaml.safe_dump({"stages": {"trim": stage}}))
    cli.ok("train", "--config", recipe, "--out", tmp_path / "run")

    trim = load_checkpoint(tmp_path / "run/trim/model.safetensors")
    sizes = [sum(each.numel() for each in model.parameters()) for model in (slim, trim)]
    gates = 2 * (64 * 64 + 64)
    block = 2 * 64 * 32 * 9 + 2 * (32 + 64)
    assert sizes[0] - sizes[1] == gates + block
    images = slim.prepare(*(torch.from_numpy(image)[None] for image in Counter().count(*pair_files).pair.filled()))
    with torch.no_grad():
        wanted, found = (model.network.encoder(*images)[0].flatten() for model in (slim, trim))
    assert torch.corrcoef(torch.stack([wanted, found]))[0, 1] > 0.9


def test_the_trim_form_keeps_the_networks_contract():
    check_network("lite", {"slim": True, "trim": True}, export=False)


def test_what_cannot_be_slimmed_is_refused(cli, trained, synthetic, tmp_path):
    out = ["--out", tmp_path / "slim.safetensors"]
    save_checkpoint(build_model("lite", {"slim": True, "trim": True}), tmp_path / "already.safetensors")
    assert "not yet slim" in cli.error("slim", tmp_path / "already.safetensors", synthetic, *out)
    assert "another file" in cli.error("slim", trained, synthetic, "--out", trained / "model.safetensors")
    slim_mobilenet = ["--backbone", "mobilenetv3_small_050", "--set", "arch_options.slim=true"]
    assert "Use resnet18" in cli.error("train", synthetic, *QUICK, *slim_mobilenet, "--out", tmp_path)


def test_a_run_resumes_after_its_starting_model_has_been_replaced(cli, trained, synthetic, tmp_path):
    start = shutil.copy(trained / "model.safetensors", tmp_path / "start.safetensors")
    command = ["train", synthetic, *QUICK, "--init", start, "--steps", "2", "--out", tmp_path / "run", "--resume"]
    cli.ok(*command)
    save_checkpoint(build_model("lite", {"slim": True}), start)
    assert "Resuming after step 2" in cli.ok(*command).err
    assert "Resuming after step 2" in cli.ok("train", "--out", tmp_path / "run", "--resume").err
