import itertools
import json
from types import SimpleNamespace

from heatcount.training.checkpoint import read_metadata
from heatcount.training.engine import deadline
from tests.support import QUICK


def test_a_run_takes_the_steps_that_fit_and_then_stays_finished(cli, synthetic, tmp_path, monkeypatch):
    # Each step takes ten seconds by this clock. The first is not timed, so six more fit into a minute.
    monkeypatch.setattr(deadline, "time", SimpleNamespace(monotonic=itertools.count(0, 10).__next__))
    command = ["train", synthetic, *QUICK, "--steps", 1000, "--set", "minutes=1", "--out", tmp_path]
    result = cli.json(*command)
    assert (result["steps"], result["best"]["step"], read_metadata(tmp_path).training["steps"]) == (7, 7, 7)
    weights = (tmp_path / "model.safetensors").read_bytes()
    assert cli.json(*command, "--resume")["steps"] == 7
    assert (tmp_path / "model.safetensors").read_bytes() == weights
    assert json.loads((tmp_path / "metrics.json").read_text())["step_seconds"] == 60
