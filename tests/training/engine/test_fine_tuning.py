import json

import pytest


@pytest.mark.slow
def test_a_short_run_from_a_trained_model_does_no_harm(cli, real_data, tmp_path):
    options = ["--init", "bundled", "--labeled", "10%", "--steps", 40, "--crop", 128, "--set", "validate_from=1"]
    cli.ok("train", real_data("msrs"), *options, "--out", tmp_path)
    start, end = json.loads((tmp_path / "metrics.json").read_text())["validation"]
    assert end["step"] == 40
    assert end["sets"]["msrs"]["game"][0] < 1.05 * start["sets"]["msrs"]["game"][0]
