"""The whole command, with the real backbone from the model hub, and recipes cut down to seconds."""

import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
import torch

from heatcount import Counter
from heatcount.adaptation import trainer
from heatcount.adaptation.frames import CameraFrames
from heatcount.bundled import LITE_ONNX
from heatcount.data import open_dataset
from heatcount.data.synthetic import synthetic_scene
from heatcount.export.parity import TOLERANCES, Tolerance
from heatcount.scoring.evaluation import evaluate
from heatcount.training.checkpoint import load_checkpoint, save_checkpoint
from heatcount.training.config.settings import merge, read_recipe
from heatcount.training.models.model import build_model
from heatcount.training.teachers import ensemble
from tests.support import TINY_TRANSFORMER, record, write, write_image

SHORT = {
    "adapt-teacher": {"steps": 20, "crop": 96, "views": 1},
    "adapt-student": {"steps": 40, "crop": 96},
    "adapt-student-unlabeled": {"steps": 40, "crop": 96},
    "adapt-base-unlabeled": {"steps": 40, "crop": 96},
    "adapt-head": {"steps": 80, "crop": 96, "views": 2, "learning_rate": 1e-3},
}


def learn_from_few_corrections(monkeypatch):
    """Drawn figures are so easy that a closer look seldom changes their count."""
    monkeypatch.setattr("heatcount.adaptation.pipeline._ENOUGH_CORRECTED", 0)


def shorten(monkeypatch, **student):
    changes = SHORT | {"adapt-student": SHORT["adapt-student"] | student}
    for module in (trainer, ensemble):
        monkeypatch.setattr(module, "read_recipe", lambda name: merge(read_recipe(name), changes[name]))


def scene(seed):
    """From a camera that is mounted upside down, so that a shipped model has much to learn."""
    upright = synthetic_scene(np.random.default_rng(seed), 128, 96, 4 + seed % 7, night=False)
    return replace(upright, rgb=upright.rgb[::-1].copy(), points=upright.points * (1, -1) + (0, 96))


def camera(folder, labeled, unlabeled=0, first=0):
    """A flat folder of visible frames."""
    for number in range(first, first + labeled + unlabeled):
        made = scene(number)
        write_image(folder / f"{number}.png", made.rgb)
        if number < first + labeled:
            seen = [
                point for point, where in zip(made.points.tolist(), made.visible_in, strict=True) if where != "thermal"
            ]
            write(folder / f"{number}_GT.json", json.dumps({"points": seen}))
    return folder


def test_it_survives_a_stop_and_hands_over_a_better_int8_model(cli, tmp_path, monkeypatch):
    shorten(monkeypatch)
    site = camera(tmp_path / "site", labeled=9, unlabeled=3)
    write(site / "99.png", (site / "0.png").read_bytes()[:300])
    video = record(tmp_path / "clip.avi", [scene(seed).rgb for seed in range(50, 54)], 5)
    command = ["adapt", site, "--unlabeled", video, "--model", "lite", "--out", tmp_path / "out"]

    trained, train_on = [], trainer.train_on

    def stop_once(selection, settings, folder, **options):
        trained.append(folder.name)
        if trained == ["run-1", "run-2"]:
            raise KeyboardInterrupt
        return train_on(selection, settings, folder, **options)

    monkeypatch.setattr(trainer, "train_on", stop_once)
    stopped = cli.run(*command)
    assert stopped.code != 0 and "left out 99" in stopped.err and "minutes are left" in stopped.err
    result = cli.json(*command)
    assert trained.count("run-1") == 1
    assert (result["model"], result["verdict"]) == (str(tmp_path / "out/model.onnx"), "better")
    assert (result["labeled"], result["judged"], result["unlabeled"]) == (9, 9, 3 + 4)
    served = Counter("lite", runtime="onnxruntime")
    assert result["before"] == pytest.approx(evaluate(served, open_dataset(site).training()).game[0])

    adapted, new_frames = Counter(result["model"]), open_dataset(camera(tmp_path / "new", 20, first=100)).training()
    assert (adapted.metadata.precision, adapted.metadata.interval.images) == ("int8", 9)
    assert evaluate(adapted, new_frames).game[0] < 0.8 * evaluate(served, new_frames).game[0]
    kept = {path.name for path in (tmp_path / "out").iterdir()} - {".lock"}
    assert kept == {"adaptation.json", "held-out", "model.onnx", "model.safetensors"}

    assert cli.json(*command) == result
    write(site / "0_GT.json", '{"points": [[5, 5]]}')
    assert "another labels" in cli.error(*command)


@pytest.mark.slow
def test_adapting_again_is_judged_only_on_frames_that_the_start_never_saw(cli, tmp_path, monkeypatch):
    shorten(monkeypatch)
    site = camera(tmp_path / "site", labeled=6)
    first = cli.json("adapt", site, "--out", tmp_path / "first")
    assert first["adapted"] and first["delivered"] < first["before"]
    again = ["adapt", site, "--model", tmp_path / "first/model.safetensors", "--out"]

    repeated = cli.json(*again, tmp_path / "second")
    assert (repeated["starting_model"], repeated["start_saw"], repeated["judged"]) == ("bundled", 0, 6)
    assert repeated["before"] == pytest.approx(first["before"])

    camera(site, labeled=3, first=6)
    extended = cli.json(*again, tmp_path / "third")
    assert (extended["starting_model"], extended["start_saw"]) == ("model.safetensors", 6)
    assert [frame["id"] for frame in extended["frames"]] == ["6", "7", "8"]


@pytest.mark.slow
def test_too_little_time_is_named(cli, tmp_path):
    result = cli.json("adapt", camera(tmp_path / "site", labeled=3), "--minutes", 0.01, "--out", tmp_path / "out")
    assert result["short_of_time"] and "allow more minutes" in result["message"]
    assert result["adapted"] == (tmp_path / "out/model.onnx").exists()
    assert not result["adapted"] or result["delivered"] < result["before"]


def fixed_camera(frames):
    """Thermal frames of one view, in which people come and go on the left, and two stay on the right."""
    still = synthetic_scene(np.random.default_rng(1), 128, 128, 2, night=True).thermal
    passing = [synthetic_scene(np.random.default_rng(10 + n), 128, 128, 3, night=True).thermal for n in range(frames)]
    return [np.hstack([left, still]) for left in passing]


@pytest.mark.slow_except("lite")
@pytest.mark.parametrize("model", ["lite", "bundled"])
def test_it_adapts_to_a_video_without_labels_and_keeps_those_who_stand_still(cli, tmp_path, monkeypatch, model):
    shorten(monkeypatch)
    learn_from_few_corrections(monkeypatch)
    *frames, later = fixed_camera(7)
    result = cli.json("adapt", record(tmp_path / "gate_T.avi", frames, 5), "--model", model, "--out", tmp_path / "out")
    assert (result["verdict"], result["adapted"], result["judged"], result["unlabeled"]) == ("unclear", True, 0, 6)
    assert result["precision"] == "int8"
    assert "Not verified" in result["message"] and "label ten other frames" in result["message"]
    on_the_right = Counter(result["model"]).count(thermal=later).density[:, 16:].sum()
    assert on_the_right == pytest.approx(2, abs=0.7)


@pytest.mark.slow
def test_a_model_that_int8_would_change_is_handed_over_in_fp32(cli, tmp_path, monkeypatch):
    shorten(monkeypatch)
    learn_from_few_corrections(monkeypatch)
    monkeypatch.setitem(TOLERANCES, "int8", Tolerance(1e-9, 1e-9))
    *frames, later = fixed_camera(7)
    printed = cli.ok("adapt", record(tmp_path / "gate_T.avi", frames, 5), "--out", tmp_path / "out", "--json")
    assert "exported in FP32" in printed.err
    result = json.loads(printed.out)
    assert (result["adapted"], result["precision"]) == (True, "fp32")
    served = Counter(result["model"]).count(thermal=later).density
    checkpoint = Counter(tmp_path / "out" / "model.safetensors").count(thermal=later).density
    assert served.sum() == pytest.approx(checkpoint.sum(), abs=0.01)
    assert served[:, 16:].sum() == pytest.approx(2, abs=0.7)


def test_a_model_whose_closer_look_changes_no_count_is_kept(cli, tmp_path):
    # Where nothing moves, the labels are the model's own sure responses.
    frame = fixed_camera(1)[0]
    for number in range(3):
        write_image(tmp_path / f"site/{number}_T.png", frame)
    result = cli.json("adapt", tmp_path / "site", "--out", tmp_path / "out")
    assert (result["verdict"], result["adapted"]) == ("unclear", False)
    assert result["model"].endswith("base-int8.onnx")
    assert "in only 0 of 3 frames" in result["message"]
    assert not (tmp_path / "out/model.onnx").exists()


def test_frames_with_nobody_and_no_label_are_refused(cli, tmp_path):
    for number in range(3):
        write_image(tmp_path / f"site/{number}_T.png", np.full((96, 128), 90 + number, np.uint8))
    assert "finds nobody" in cli.error("adapt", tmp_path / "site", "--out", tmp_path / "out")
    assert not (tmp_path / "out/model.onnx").exists()


@pytest.mark.slow
def test_an_adapted_model_keeps_the_scale_at_which_the_default_counts_the_camera(cli, tmp_path, monkeypatch):
    shorten(monkeypatch)
    learn_from_few_corrections(monkeypatch)
    frames = fixed_camera(4)
    for number, frame in enumerate(frames):
        write_image(tmp_path / f"site/{number}_T.png", frame)
    adapted = Counter(cli.json("adapt", tmp_path / "site", "--out", tmp_path / "out")["model"])
    result = adapted.count(thermal=frames[0])
    assert result.scale == Counter().count(thermal=frames[0]).scale > 1
    assert not result.warnings
    assert adapted.adjusted(max_side=128).count(thermal=frames[0]).scale == 0.5


def test_it_never_hands_over_a_worse_model(cli, tmp_path, monkeypatch):
    shorten(monkeypatch, steps=12, optimizer="adamw", learning_rate=0.01)
    result = cli.json("adapt", camera(tmp_path / "site", labeled=6), "--model", "lite", "--out", tmp_path / "out")
    assert (result["verdict"], result["model"]) == ("worse", str(LITE_ONNX))
    assert result["after"] > result["before"]
    assert "label five or ten more" in result["message"]
    assert not (tmp_path / "out/model.onnx").exists()


@pytest.mark.slow
def test_a_benchmark_row_adapts_on_suggested_frames(cli, synthetic, tmp_path, monkeypatch):
    shorten(monkeypatch)
    rows = "rows: {before: {model: bundled}, after: {adapt: {frames: suggest}, baseline: before}}"
    grid = write(tmp_path / "grid.yaml", f"datasets: {{synthetic: {synthetic}}}\nlabeled: [40%]\n{rows}")
    assert cli.json("benchmark", grid, "--out", tmp_path / "out")["finished"] == 2
    cell = json.loads((tmp_path / "out/synthetic/40-percent/after/seed-0/result.json").read_text())
    assert (cell["training"]["labeled"], cell["training"]["unlabeled"]) == (8, 12)


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        ([[[9, 9]]], "Only one frame"),
        ([[], []], "Every labelled frame in"),
        ([[[9, 9]], [[256, 9]]], "1_GT.json has a point at (256, 9), outside the frame of 128×96"),
        ([[[9, 9]], [[0.5, 0.2]]], "Give them in pixels"),
        ([[[9, 9]], [[10, 9]]], "nearly the same picture"),
    ],
)
def test_labels_that_cannot_teach_get_one_message_and_nothing_is_written(cli, tmp_path, labels, message):
    site = camera(tmp_path / "site", labeled=0, unlabeled=3)
    for number, points in enumerate(labels):
        write(site / f"{number}_GT.json", json.dumps({"points": points}))
    error = cli.error("adapt", site, "--model", "lite", "--out", tmp_path / "out")
    assert message in error and error.count("\n") == 1
    assert not (tmp_path / "out").exists()


def test_base_on_a_transformer_is_refused_with_the_way_to_train_it_on(cli, tmp_path):
    model = tmp_path / "model.safetensors"
    save_checkpoint(build_model("base", {"backbone": TINY_TRANSFORMER}), model)
    site = camera(tmp_path / "site", labeled=6)
    assert "heatcount train --init" in cli.error("adapt", site, "--model", model, "--out", tmp_path / "out")


@pytest.mark.slow
def test_base_tunes_its_head_alone(cli, tmp_path, monkeypatch):
    shorten(monkeypatch)
    torch.manual_seed(0)
    start = build_model("base", weights=True)
    save_checkpoint(start, tmp_path / "base.safetensors")
    site = camera(tmp_path / "site", labeled=6)
    result = cli.json("adapt", site, "--model", tmp_path / "base.safetensors", "--out", tmp_path / "out")
    assert result["adapted"] and result["delivered"] < result["before"]
    before = start.network.state_dict()
    after = load_checkpoint(tmp_path / "out").network.state_dict()
    changed = {name.partition(".")[0] for name in before if not torch.allclose(before[name], after[name])}
    assert "maps" in changed and "trunk" not in changed


def test_one_stray_point_among_many_is_reported_and_not_refused(tmp_path, capsys):
    site = camera(tmp_path, labeled=8)
    write(site / "0_GT.json", '{"points": [[9, 9], [150, 110]]}')
    assert len(CameraFrames.open(site).labeled) == 8
    assert "0_GT.json has a point at (150, 110)" in capsys.readouterr().err


def test_a_model_that_is_already_in_the_folder_is_not_overwritten(cli, tmp_path):
    site = camera(tmp_path / "site", labeled=3)
    shutil.copy(LITE_ONNX, tmp_path / "model.onnx")
    assert "would be overwritten" in cli.error("adapt", site, "--out", tmp_path)
    assert "Give the .safetensors checkpoint" in cli.error("adapt", site, "--model", LITE_ONNX, "--out", tmp_path / "b")
