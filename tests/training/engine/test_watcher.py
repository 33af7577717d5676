"""Training as a library call: its caller sees each step, and can stop it."""

from heatcount.training.config.settings import validate_settings
from heatcount.training.engine.loop import train


def test_a_run_reports_each_step_stops_when_asked_and_resumes_to_the_same_model(synthetic, trained, tmp_path):
    # Those of `trained`, the unbroken run.
    settings = validate_settings(
        {"data": str(synthetic), "pretrained": False, "batch_size": 2, "crop": 64, "device": "cpu", "steps": 12}
    )
    reports = []

    # It is asked before each step's report, so this stops after the fifth.
    stopped = train(settings, tmp_path, on_progress=reports.append, should_stop=lambda: len(reports) == 4)
    assert (stopped["stopped"], stopped["steps"]) == (True, 5)
    assert [report.step for report in reports] == [1, 2, 3, 4, 5]

    resumed = train(settings, tmp_path, resume=True, on_progress=reports.append)
    assert (resumed["stopped"], resumed["steps"]) == (False, 12)
    assert [(report.step, report.total) for report in reports] == [(step, 12) for step in range(1, 13)]
    seconds = [report.seconds for report in reports]
    assert seconds == sorted(seconds)
    assert (tmp_path / "model.safetensors").read_bytes() == (trained / "model.safetensors").read_bytes()
