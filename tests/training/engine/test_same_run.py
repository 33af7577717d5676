"""When a stored run, stage or cell is still the work that is asked for."""

import json
import shutil
from pathlib import Path

import pytest

from heatcount.bundled import SHIPPED_MODELS, ShippedModel
from heatcount.files import file_sha256
from heatcount.training.engine import same_run
from heatcount.training.engine.run_folder import RunFolder
from tests.support import ROOT, save_and_stop, write

SHORT = {"steps": 2, "save_every": 1, "batch_size": 2, "crop": 64, "device": "cpu", "method": "supervised"}


@pytest.fixture
def stored(tmp_path, monkeypatch):
    """A copy of what the last release wrote, as the working folder."""
    monkeypatch.chdir(shutil.copytree(ROOT / "tests/released/27b0e17", tmp_path / "stored"))
    return Path.cwd()


@pytest.fixture
def ship(stored, monkeypatch):
    """A function that makes a shipped model's name lead to another file."""
    return lambda name, file: monkeypatch.setitem(SHIPPED_MODELS, name, ShippedModel(stored / file, stored / file))


def test_a_stopped_run_may_say_that_empty_frames_show_nobody_and_change_its_minutes(cli, stored):
    resume = ["--out", "run", "--resume"]
    assert "data.1.point was 0.1, not 0.5" in cli.error("train", "data::point=0.5", *resume)
    assert cli.json("train", "data::empty=nobody", *resume, "--set", "minutes=30")["steps"] == 6


def test_a_finished_stage_is_refused_once_its_recipe_or_its_flags_change(cli, stored):
    parent = SHORT | {"init": "model.safetensors"}
    write(stored / "parent.yaml", json.dumps(parent))
    write(stored / "two.yaml", json.dumps({"stages": {"first": {"extends": "parent.yaml", "data": ["data"]}}}))
    command = ["train", "--config", "two.yaml", "--out", "two", "--resume"]
    cli.ok(*command)
    assert "Stage 1" not in cli.ok(*command, "--set", "minutes=5", "--set", "workers=0", "--seed", 0).err
    assert "steps was 2, not 3" in cli.error(*command, "--set", "steps=3")
    assert "labeled was 1, not 1/2" in cli.error(*command, "--labeled", "50%")
    write(stored / "parent.yaml", json.dumps(parent | {"method_options": {"decay": 0.5}}))
    assert "method_options.decay was None, not 0.5" in cli.error(*command)


def test_a_stage_of_the_last_release_is_held_to_what_it_ran_with(cli, stored):
    command = ["train", "--config", "stages.yaml", "--out", "staged", "--resume"]
    assert "Stage 1" not in cli.ok(*command, "--set", "method_options.decay=0.99").err
    assert "steps was 6, not 3" in cli.error(*command, "--set", "steps=3")
    assert "decay was 0.99, not 0.5" in cli.error(*command, "--set", "method_options.decay=0.5")


def grid(folder, **row):
    content = {"datasets": {"gate": "data"}, "labeled": ["50%"], "settings": SHORT, "rows": {"only": row}}
    return ["benchmark", write(folder / "mine.yaml", json.dumps(content)), "--out", "mine"]


@pytest.mark.parametrize("role", ["model", "init"])
def test_a_cell_belongs_to_the_model_and_not_to_its_name(cli, stored, ship, role):
    ship("bundled", "model.safetensors")
    cli.ok(*grid(stored, **{role: "bundled"}))
    ship("bundled", "staged/first/model.safetensors")
    ship("lite", "model.safetensors")
    assert f"{role} was bundled, not today's bundled" in cli.error(*grid(stored, **{role: "bundled"}))
    assert list(cli.json(*grid(stored, **{role: "lite"}), "--list")["cells"].values()) == ["finished"]


def test_the_last_releases_bundled_is_known_by_its_hash(cli, stored, monkeypatch):
    (path,) = stored.glob("benchmark/*/*/*/*/result.json")
    result = json.loads(path.read_text())
    result["settings"]["init"] = "bundled"
    write(path, json.dumps(result))
    command = ["benchmark", "grid.yaml", "--out", "benchmark", "--list"]
    for todays in ("bundled", "lite"):
        assert "give the checkpoint that was bundled" in cli.error(*command, "--set", f"init={todays}")
    monkeypatch.setattr(same_run, "_FIRST_BUNDLED_HASH", file_sha256(stored / "model.safetensors"))
    assert "finished" in cli.ok(*command, "--set", "init=model.safetensors").out


def test_a_stopped_run_goes_on_when_bundled_changes_but_is_no_cell_of_the_new_model(cli, stored, ship, monkeypatch):
    ship("bundled", "model.safetensors")
    with monkeypatch.context() as patch:
        patch.setattr(RunFolder, "save_state", save_and_stop)
        cli.error(*grid(stored, init="bundled"))
    ship("bundled", "staged/first/model.safetensors")
    assert "Resuming after step 1" in cli.ok("train", "--out", "mine/gate/50-percent/only/seed-0", "--resume").err
    assert "not today's bundled" in cli.error(*grid(stored, init="bundled"))
