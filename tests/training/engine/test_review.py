import json

import pytest
import torch
import yaml
from safetensors.torch import load_file

from heatcount.bundled import LITE_CHECKPOINT
from heatcount.training.checkpoint import save_checkpoint
from heatcount.training.config.settings import read_recipe, validate_settings
from heatcount.training.engine.loop import train
from heatcount.training.engine.run_folder import RunFolder
from heatcount.training.models.model import build_model
from tests.support import QUICK, rgbtcc_sample, save_and_stop, write

RUINOUS = ["--init", "lite", "--steps", "3", "--learning-rate", "0.05"]


def codes(summary):
    return [warning["code"] for warning in summary["warnings"]]


def test_a_run_that_harms_its_starting_model_keeps_that_and_says_so(cli, synthetic, tmp_path):
    outcome = cli.ok("train", synthetic, *QUICK, *RUINOUS, "--out", tmp_path, "--json")
    summary = json.loads(outcome.out)
    start = cli.json("evaluate", synthetic, "--split", "val", "--model", LITE_CHECKPOINT)
    assert summary["start"]["sets"]["synthetic"]["game"] == pytest.approx(start["game"], rel=1e-3)
    assert summary["best"]["step"] == 0
    assert "no_better_than_start" in codes(summary) and "no better than the model it started from" in outcome.err
    before, after = load_file(LITE_CHECKPOINT), load_file(tmp_path / "model.safetensors")
    assert all(torch.equal(before[name], after[name]) for name in before)


def test_without_validation_images_the_training_images_show_a_failure(cli, synthetic, tmp_path):
    summary = cli.json("train", synthetic / "train", *QUICK, *RUINOUS, "--out", tmp_path)
    assert codes(summary) == ["no_better_than_start", "no_better_than_constant"]
    assert summary["start"]["sets"]["training images"]["samples"] == 20


@pytest.mark.parametrize(("sets", "doubted"), [(["street", "empty"], "street"), (["empty"], "empty")])
def test_a_guess_is_held_against_empty_views_only_if_no_other_set_can_judge(cli, synthetic, tmp_path, sets, doubted):
    for name, counts in {"street": [30, 31, 32], "empty": [0, 0, 0]}.items():
        for number, count in enumerate(counts):
            rgbtcc_sample(tmp_path / name / "val", f"{number}", [[x, 9] for x in range(count)])
    validation = [option for name in sets for option in ("--val", tmp_path / name)]
    summary = cli.json("train", synthetic / "train", *QUICK, *RUINOUS, *validation, "--out", tmp_path / "run")
    [warning] = [warning for warning in summary["warnings"] if warning["code"] == "no_better_than_constant"]
    assert warning["message"].startswith(f"On {doubted} ")


def test_the_adapt_recipe_learns_without_a_warning_and_keeps_its_statistics(cli, synthetic, tmp_path):
    options = ["--config", "adapt", "--init", "lite", "--crop", "96", "--steps", "40"]
    assert codes(cli.json("train", synthetic / "train", *options, "--out", tmp_path)) == []
    before, after = load_file(LITE_CHECKPOINT), load_file(tmp_path / "model.safetensors")
    changed = {name.rpartition(".")[2] for name in before if not torch.equal(before[name], after[name])}
    assert changed == {"weight", "bias"}


def test_an_unlabelled_loss_that_stays_zero_is_reported(cli, synthetic, tmp_path):
    model = build_model("mtcp", {"backbone": "resnet18", "width": 16})
    # A mask head that has learnt only that most cells are background.
    model.network.segmentation[1].bias.data = torch.tensor([9.0, -9])
    save_checkpoint(model, tmp_path / "start.safetensors")
    options = ["--init", tmp_path / "start.safetensors", "--labeled", "25%", "--method", "mtcp"]
    summary = cli.json("train", synthetic, *QUICK, *options, "--steps", "6", "--out", tmp_path / "run")
    assert "unlabeled_loss_zero" in codes(summary)


def test_a_run_from_before_the_defaults_changed_resumes_as_it_began(synthetic, tmp_path, monkeypatch):
    start, run = tmp_path / "start.safetensors", tmp_path / "run"
    save_checkpoint(build_model("gpnet", {"backbone": "resnet18"}), start)
    given = {"data": synthetic, "init": str(start), "labeled": "25%", "steps": 2, "batch_size": 1, "crop": 32}
    earlier = {"method_options": {"form": "published"}, "freeze_norm_from": 1, "save_every": 1}
    with monkeypatch.context() as patched, pytest.raises(KeyboardInterrupt):
        patched.setattr(RunFolder, "save_state", save_and_stop)
        train(validate_settings(given | earlier), run)
    saved = yaml.safe_load((run / "settings.yaml").read_text())
    del saved["teacher"], saved["views"], saved["cache_dir"]
    del saved["method_options"]["form"], saved["method_options"]["cells"]
    write(run / "settings.yaml", yaml.safe_dump(saved))

    # As a benchmark resumes its cells: with the grid's settings, which leave both to the defaults.
    assert train(validate_settings(given), run, resume=True)["steps"] == 2
    resumed = read_recipe(run / "settings.yaml")
    assert (resumed["method_options"]["form"], resumed["freeze_norm_from"]) == ("published", 1)
    recipe = write(tmp_path / "mine.yaml", "method: gp\nmethod_options: {weight: 1}")
    assert read_recipe(recipe)["method_options"] == {"weight": 1}
