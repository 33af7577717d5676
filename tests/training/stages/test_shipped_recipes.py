import json
import re
from pathlib import Path

import numpy as np
import pytest

from heatcount import Counter
from heatcount.data.synthetic import synthetic_scene, write_synthetic
from heatcount.export.parity import TOLERANCES
from heatcount.training.checkpoint import read_metadata
from heatcount.training.config.settings import read_recipe
from heatcount.training.stages.runner import read_stages
from tests.support import QUICK, TINY_TRANSFORMER, write, write_image


def lay_out_miniatures(recipe, root, monkeypatch):
    """A few synthetic scenes in place of each data set that the recipe names."""
    stages = read_stages(recipe)
    extended = [read_recipe(stage["extends"]) for stage in stages.values() if "extends" in stage]
    for variable in ("HEATCOUNT_DATA", "HEATCOUNT_CORPUS"):
        monkeypatch.setenv(variable, str(root / variable))
    folders = sorted(set(re.findall(r"\$(HEATCOUNT_[\w/-]+)", json.dumps([stages, extended]))))
    for seed, name in enumerate(folders):
        # Its validation images are held out of the others.
        splits = {"train": 10} if "shanghaitech" in name else {"train": 9, "val": 1}
        write_synthetic(root / name, splits, (128, 96), max_people=5, seed=seed)
    # Labelled as nobody, and large, so that there is a mistake to mine.
    crowd = synthetic_scene(np.random.default_rng(0), 320, 320, people=20, night=True)
    for name in ("houses", "hit-uav"):
        write_image(root / f"HEATCOUNT_CORPUS/{name}/train/crowd_T.png", crowd.thermal)
        write(root / f"HEATCOUNT_CORPUS/{name}/train/crowd_GT.json", '{"points": []}')


@pytest.mark.slow
def test_one_command_makes_the_default_model_and_distils_that_one_into_lite(cli, tmp_path, monkeypatch):
    lay_out_miniatures("bundled-lite", tmp_path, monkeypatch)
    # After so few steps a model doubts everything, and rounding to whole people enlarges what INT8 changes.
    monkeypatch.setitem(TOLERANCES, "int8", TOLERANCES["int8"].scaled_to(0.5))
    short = ["--steps", "30", "--crop", "96", "--batch-size", "2", "--set", "precision=32"]
    stages = read_stages("bundled-lite")
    # Nor does the student count anybody yet, so it has no mistakes unless every square is one.
    stages["students_mistakes"]["fewest_people"] = 0
    recipe = write(tmp_path / "recipe.yaml", json.dumps({"stages": stages}))
    cli.ok("train", "--config", recipe, *short, "--out", tmp_path / "run")

    for stage, shipped in (("base", "bundled"), ("lite_int8", "lite")):
        made = Counter(tmp_path / "run" / stage / "model.onnx").metadata
        like = Counter(shipped).metadata
        assert (made.options, made.preprocessing, made.precision) == (like.options, like.preprocessing, "int8")
        assert made.interval
    (teacher,) = read_recipe(tmp_path / "run/student/settings.yaml")["teacher"]
    assert Path(teacher) == tmp_path / "run/base/model.onnx"
    assert read_metadata(tmp_path / "run/student").training["init"] is None


@pytest.mark.slow
def test_one_command_trains_a_transformer_and_then_base_on_its_maps(cli, tmp_path, monkeypatch):
    lay_out_miniatures("taught-base", tmp_path, monkeypatch)
    stages = read_stages("taught-base")
    stages["teacher"]["arch_options"]["backbone"] = TINY_TRANSFORMER
    recipe = write(tmp_path / "recipe.yaml", json.dumps({"stages": stages}))
    cli.ok("train", "--config", recipe, *QUICK, "--steps", "3", "--set", "precision=32", "--out", tmp_path / "run")

    (teacher,) = read_recipe(tmp_path / "run/base/settings.yaml")["teacher"]
    assert Path(teacher) == tmp_path / "run/teacher/model.safetensors"
    (losses,) = json.loads((tmp_path / "run/base/metrics.json").read_text())["losses"]
    assert losses["supervised"] > 0 and losses["distillation"] > 0 and "size" in losses
