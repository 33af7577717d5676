import json
import subprocess
import sys
from pathlib import Path

import pytest
import torch

from heatcount.data import open_dataset
from tests.support import QUICK, TINY_LARGE, small_network_for

TORCHRUN = [sys.executable, "-m", "torch.distributed.run", "--standalone", "--local-addr", "127.0.0.1"]
CASES = {
    "masked-teacher": small_network_for("masked-teacher"),
    "distill": [*small_network_for("distill"), *TINY_LARGE],
    "gp": small_network_for("gp"),
    "mtcp": small_network_for("mtcp"),
    "released": [*small_network_for("p3net"), "--set", "method_options={schedule: released, labeled_epochs: 1}"],
    "bm": ["--arch", "bm", "--method", "mean-teacher", "--set", "pretrain_options.steps=2"],
}


@pytest.mark.slow_except("masked-teacher")
@pytest.mark.parametrize("case", CASES)
def test_two_processes_stay_identical_and_count_each_image_once(cli, synthetic, tmp_path, case):
    out, probe = tmp_path / "run", Path(__file__).with_name("replica_probe.py")
    train = ["train", synthetic, *QUICK, *CASES[case], "--labeled", "25%", "--steps", "4", "--out", out, "--json"]
    command = [*TORCHRUN, "--nproc-per-node", "2", probe, tmp_path, *train]
    done = subprocess.run(command, capture_output=True, text=True, timeout=900)
    assert done.returncode == 0, done.stderr
    first, second = (torch.load(tmp_path / f"rank{rank}.pt") for rank in range(2))
    assert any(name.startswith("teacher.") for name in first["state"])
    for name, value in first["state"].items():
        if isinstance(value, dict):
            assert value == second["state"][name]
        else:
            torch.testing.assert_close(value, second["state"][name], rtol=0, atol=0)
    assert len(first["crops"]) == 2
    assert not any(torch.equal(one, other) for one in first["crops"] for other in second["crops"])

    validations = sum(len(json.loads(path.read_text())["validation"]) for path in out.rglob("metrics.json"))
    ids = [sample.id for sample in open_dataset(synthetic).split("val")]
    assert sorted(first["counted"] + second["counted"]) == sorted(ids * validations)
    together = json.loads(done.stdout)["best"]["sets"]["synthetic"]
    alone = cli.json("evaluate", synthetic, "--split", "val", "--model", out)
    assert together["samples"] == 3
    assert together["game"] == pytest.approx(alone["game"], rel=1e-3)
    assert "started with 2 processes" in cli.error("train", "--out", out, "--resume")
