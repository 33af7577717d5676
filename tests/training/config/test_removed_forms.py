import json

import pytest
import torch
import yaml
from safetensors.torch import load_file

from heatcount.training.engine.run_folder import RunFolder
from tests.support import QUICK, save_and_stop, small_network_for, write


def name_the_adapted_form(run, **options):
    """As 0.1.0 saved it. Its state had the same tensors in either form."""
    saved = yaml.safe_load((run / "settings.yaml").read_text())
    saved["method_options"] |= {"form": "adapted"} | options
    write(run / "settings.yaml", yaml.safe_dump(saved))


@pytest.mark.parametrize(
    ("method", "option", "alone", "default"), [("ranking", "weight", 0, 1), ("mtcp", "rounds", 1, 3)]
)
def test_a_run_in_a_removed_form_ends_on_its_labels(
    cli, synthetic, tmp_path, monkeypatch, method, option, alone, default
):
    network = [*small_network_for(method), "--set", f"method_options.{option}={alone}"]
    command = ["train", synthetic, *QUICK, *network, "--labeled", "25%", "--steps", "3", "--set", "save_every=1"]
    whole, begun = tmp_path / "whole", tmp_path / "begun"
    cli.ok(*command, "--out", whole)
    with monkeypatch.context() as patched:
        patched.setattr(RunFolder, "save_state", save_and_stop)
        assert cli.run(*command, "--out", begun).code != 0
    name_the_adapted_form(begun, **{option: default})

    assert "takes its remaining steps on the labels alone" in cli.ok("train", "--out", begun, "--resume").err
    torch.testing.assert_close(*(load_file(run / "model.safetensors") for run in (begun, whole)), rtol=0, atol=0)
    assert RunFolder(begun).saved_settings()["method_options"]["form"] == "adapted"


def test_a_grid_keeps_its_cells_in_a_removed_form_and_names_them(cli, synthetic, tmp_path):
    settings = {"pretrained": False, "steps": 1, "batch_size": 1, "crop": 32}
    grid = {"datasets": {"s": str(synthetic)}, "labeled": ["25%"], "seeds": [0], "settings": settings}
    grid["rows"] = {"ranking": {"method": "ranking"}}
    command = ["benchmark", write(tmp_path / "grid.yaml", yaml.safe_dump(grid)), "--out", tmp_path / "out", "--json"]
    before = json.loads(cli.ok(*command).out)
    (cell,) = (path.parent for path in (tmp_path / "out").rglob("result.json"))
    name_the_adapted_form(cell)

    outcome = cli.ok(*command)
    assert "began in an adapted form that has been removed" in outcome.err
    assert json.loads(outcome.out) == before
