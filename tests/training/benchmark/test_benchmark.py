import csv
import json
import re
import shutil
from statistics import mean, stdev

import pytest
from PIL import Image

from heatcount.training.engine.run_folder import RunFolder
from tests.support import write

GRID = """
datasets: {my_camera: nowhere}
labeled: [25%]
seeds: [0, 1]
settings: {pretrained: false, steps: 2, batch_size: 2, crop: 64, device: cpu, save_every: 1}
rows:
  alone: {method: supervised}
  with+MT: {method: mean-teacher, baseline: alone}
published: {my_camera: {alone: {0.25: [1.5, null, null, null, 2.5]}}}
"""


@pytest.fixture
def command(tmp_path, synthetic):
    def arguments(text=GRID, data=synthetic):
        grid = write(tmp_path / "grid.yaml", text)
        return ["benchmark", grid, "--data", f"my_camera={data}", "--out", tmp_path / "out"]

    return arguments


def read_csv(path):
    return list(csv.DictReader(path.read_text().splitlines()))


def test_shards_fill_one_report_and_finished_cells_are_skipped(cli, command, synthetic, tmp_path):
    out, report = tmp_path / "out", tmp_path / "out" / "report-test"
    assert cli.json(*command(), "--shard", "2/3")["finished"] == 1
    assert list(cli.json(*command(), "--list")["cells"].values()) == ["to run", "finished", "to run", "to run"]
    assert "–" in (report / "results.md").read_text()
    assert cli.json(*command(), "--shard", "1/3")["finished"] == 3
    assert "Cell 1 of 1: my_camera/25-percent/with+MT/seed-0" in cli.ok(*command()).err
    assert not any(out.rglob("resume.pt"))

    runs = [out / "my_camera" / "25-percent" / "alone" / f"seed-{seed}" for seed in (0, 1)]
    errors = [cli.json("evaluate", synthetic, "--model", run)["game"][0] for run in runs]
    assert [float(row["game0"]) for row in read_csv(report / "seeds.csv")[:2]] == pytest.approx(errors, abs=1e-4)
    alone, with_teacher = read_csv(report / "results.csv")
    assert (alone["seeds"], alone["published_rmse"], alone["gain_percent"]) == ("2", "2.5", "")
    falls = [1 - float(with_teacher[name]) / float(alone[name]) for name in ("game0", "rmse")]
    assert float(with_teacher["gain_percent"]) == pytest.approx(100 * mean(falls), abs=0.01)
    shown = f"{mean(errors):.2f} ± {stdev(errors):.2f}"
    markdown = (report / "results.md").read_text().replace("**", "")
    assert shown in markdown and f"{float(with_teacher['gain_percent']):.1f}%" in markdown
    assert re.search(r"alone† \(published\) .* 1\.50 .* 2\.50 ", markdown)
    latex = re.sub(r"\\textbf{(.*?)}", r"\1", (report / "results.tex").read_text())
    assert latex.isascii() and "25\\%" in latex and shown.replace("±", "$\\pm$") in latex
    for picture in ("errors.png", "maps-my_camera-25-percent.png"):
        assert Image.open(report / picture).width > 600

    trained = [path.stat().st_mtime_ns for path in out.rglob("model.safetensors")]
    assert cli.json(*command(), "--split", "val")["results"][0]["published_game0"] is None
    assert cli.json(*command(data="gone"), "--report-only")["finished"] == 4
    assert [path.stat().st_mtime_ns for path in out.rglob("model.safetensors")] == trained
    assert "was run with another steps" in cli.error(*command(), "--set", "steps=3")
    assert set(json.loads((runs[0] / "result.json").read_text())["scores"]) == {"test", "val"}


def test_a_broken_cell_resumes_and_a_failing_one_stops_no_other(cli, command, monkeypatch):
    grid = GRID.replace("[0, 1]", "[0]").replace("rows:", "rows:\n  odd: {crop: 60}\n  ready: {model: lite}")
    save = RunFolder.save_state

    def save_and_stop(folder, state):
        save(folder, state)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(RunFolder, "save_state", save_and_stop)
        cli.error(*command(grid), "--only", "*/alone/*")
    messages = cli.error(*command(grid))
    assert "Resuming after step 1 of 2" in messages
    assert "3 of 4 cells are scored" in messages
    assert "odd/seed-0: --crop 60" in messages


def test_a_broken_test_label_is_found_before_training(cli, command, synthetic, tmp_path):
    data = shutil.copytree(synthetic, tmp_path / "data")
    broken = write(next((data / "test").glob("*.json")), "broken")
    assert str(broken) in cli.error(*command(data=data))
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("baseline: alone", "baseline: other", "is not a row"),
        ("with+MT", "../up", "should match pattern"),
        ("with+MT", "'=1+1'", "should match pattern"),
        ("with+MT", "ALONE", "rows has the same entry twice"),
        ("[25%]", "[25%, 0.25]", "labeled has the same entry twice"),
        ("[25%]", "[25]", "Write it like 5%"),
        ("mean-teacher", "irast", "Row with+MT: The method irast cannot train lite"),
        ("steps: 2", "stepz: 2", "row alone: stepz: there is no such setting"),
        ("steps: 2", "seed: 2", "seed is set by"),
        ("seeds", "format_version: 2\nseeds", "Upgrade heatcount"),
        ("seeds", "format_version: new\nseeds", "format_version"),
        ("my_camera: nowhere", "other: nowhere", "Unknown data set 'my_camera'"),
    ],
)
def test_a_faulty_grid_is_refused_before_any_work(cli, command, tmp_path, old, new, message):
    assert message in cli.error(*command(GRID.replace(old, new)))
    assert not (tmp_path / "out").exists()


def test_faulty_flags(cli, command):
    assert "from 1 to N" in cli.error(*command(), "--shard", "0/4")
    assert "named like my_camera/25-percent/alone/seed-0" in cli.error(*command(), "--only", "alone")
    assert "Give --data my_camera=FOLDER" in cli.error(*command(data="gone"))
