import json
import os
import shutil
import subprocess

import numpy as np
import pytest
import torch
import yaml
from safetensors.torch import load_file
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from heatcount import open_dataset
from heatcount.bundled import LITE_CHECKPOINT
from heatcount.data.synthetic import write_synthetic
from heatcount.scoring.metrics import mean_game, score_image
from heatcount.training.checkpoint import read_metadata
from tests.support import COMMAND, QUICK, shanghaitech_sample, voc_sample, wait_for, write

SEMI = [*QUICK, "--method", "mean-teacher", "--labeled", "25%"]


def same_weights(*runs):
    first, second = (load_file(run / "model.safetensors") for run in runs)
    return all(torch.equal(first[name], second[name]) for name in first)


def read_json(path):
    return json.loads(path.read_text())


@pytest.fixture
def own_copy(synthetic, tmp_path):
    return shutil.copytree(synthetic, tmp_path / "synthetic")


def test_the_run_folder_holds_settings_split_metrics_log_and_the_best_model(trained, synthetic, cli):
    settings = yaml.safe_load((trained / "settings.yaml").read_text())
    assert (settings["format_version"], settings["arch"], settings["loss"]) == (1, "lite", "poisson")
    assert len(read_json(trained / "split.json")["datasets"][0]["labeled"]) == 20
    metrics = read_json(trained / "metrics.json")
    assert [entry["step"] for entry in metrics["validation"]] == [10, 12]
    assert metrics["best"] == min(metrics["validation"], key=lambda entry: entry["score"])
    assert read_metadata(trained).training["step"] == metrics["best"]["step"]
    scored = cli.json("evaluate", synthetic, "--split", "val", "--model", trained)
    assert scored["game"] == pytest.approx(metrics["best"]["sets"]["synthetic"]["game"], rel=1e-4)
    log = EventAccumulator(str(trained / "tensorboard")).Reload()
    assert [event.step for event in log.Scalars("loss/supervised")] == [10, 12]
    assert str(synthetic.parent) not in read_metadata(trained).model_dump_json()


@pytest.mark.slow
def test_training_learns_to_count(cli, tmp_path):
    write_synthetic(tmp_path / "data", {"train": 40, "test": 12}, (96, 96), max_people=12, seed=1)
    gentle = ["--set", "augment=benchmark", "--batch-size", "4"]
    cli.ok("train", tmp_path / "data", *QUICK, *gentle, "--steps", "300", "--out", tmp_path / "run")
    result = cli.json("evaluate", tmp_path / "data", "--model", tmp_path / "run")
    labels = [sample.points() for sample in open_dataset(tmp_path / "data").split("test")]
    counts = np.array([len(points) for points in labels])
    evenly = [score_image(np.full((1, 1), len(points), np.float32), points, (96, 96)) for points in labels]
    # So short a run varies with the CPU and its threads, so it is held to baselines: the best constant for the count,
    # and the true count spread evenly for the places.
    assert result["game"][0] < np.abs(counts - np.median(counts)).mean()
    assert result["game"][2] < 0.75 * mean_game(evenly)[2]


def test_the_seed_alone_decides_the_result_and_hidden_labels_are_never_read(cli, synthetic, own_copy, tmp_path):
    for name in cli.json("split", own_copy, "--labeled", "25%")["unlabeled"]:
        write(own_copy / "train" / f"{name}_GT.json", "broken")
    for path in (own_copy / "test").iterdir():
        write(path, "broken")
    cli.ok("train", synthetic, *SEMI, "--steps", "4", "--out", tmp_path / "a")
    cli.ok("train", own_copy, *SEMI, "--steps", "4", "--set", "workers=1", "--out", tmp_path / "b")
    cli.ok("train", synthetic, *SEMI, "--steps", "4", "--seed", "1", "--out", tmp_path / "c")
    assert same_weights(tmp_path / "a", tmp_path / "b")
    assert not same_weights(tmp_path / "a", tmp_path / "c")


@pytest.mark.slow
def test_a_run_killed_again_and_again_ends_as_an_unbroken_one(cli, synthetic, tmp_path):
    options = [synthetic, *SEMI, "--steps", "24", "--set", "save_every=3"]
    whole, broken = tmp_path / "whole", tmp_path / "broken"
    cli.ok("train", *options, "--out", whole)
    moments = (
        lambda: (broken / "split.json").exists(),
        lambda: (broken / "resume.pt").exists() and any(broken.glob(".partial-*.pt")),
        lambda: (broken / "model.safetensors").exists(),
    )
    for moment in moments:
        process = subprocess.Popen([*COMMAND, "train", *map(str, options), "--out", broken, "--resume"])
        try:
            wait_for(moment, process)
        finally:
            process.kill()
            process.wait()
    assert read_json(broken / "metrics.json")["step"] < 24
    assert "Resuming after step" in cli.ok("train", "--out", broken, "--resume").err
    assert (whole / "model.safetensors").read_bytes() == (broken / "model.safetensors").read_bytes()
    assert read_json(whole / "metrics.json") | {"seconds": 0} == read_json(broken / "metrics.json") | {"seconds": 0}
    assert not any(broken.glob(".partial-*"))


def test_a_run_is_neither_overwritten_nor_continued_as_another(cli, trained, synthetic):
    before = (trained / "model.safetensors").read_bytes()
    assert "--resume" in cli.error("train", synthetic, *QUICK, "--out", trained)
    assert "seed was 0, not 5" in cli.error("train", "--seed", "5", "--out", trained, "--resume")
    assert "no longer those" in cli.error("train", "--labeled", "50%", "--out", trained, "--resume")
    assert cli.json("train", "--out", trained, "--resume")["steps"] == 12
    assert (trained / "model.safetensors").read_bytes() == before


def test_without_validation_data_every_label_trains_and_the_last_step_is_kept(cli, own_copy, tmp_path):
    shutil.rmtree(own_copy / "val")
    summary = cli.json("train", own_copy, *QUICK, "--steps", "3", "--out", tmp_path / "run")
    assert (summary["best"], summary["labeled"], read_metadata(tmp_path / "run").training["step"]) == (None, 20, 3)
    for test_data in (own_copy, own_copy / "test"):
        assert "test data never" in cli.error("train", own_copy, *QUICK, "--val", test_data, "--out", tmp_path / "no")


def test_sets_of_different_cameras_train_together_with_extra_unlabelled_pairs(cli, synthetic, own_copy, tmp_path):
    for number in (1, 2):
        voc_sample(tmp_path / "drone", f"f{number}", [("Person", 5, 5, 15, 30)])
        shanghaitech_sample(tmp_path / "crowd" / "train_data", number, [(3, 4)])
    write(next((own_copy / "train").glob("*.json")), "broken")
    (tmp_path / "drone" / "Annotations" / "f2.xml").unlink()
    data = [synthetic, tmp_path / "drone", tmp_path / "crowd", "--unlabeled", own_copy]
    outcome = cli.ok("train", *data, *QUICK, "--method", "mean-teacher", "--steps", "12", "--out", tmp_path / "run")
    used = read_metadata(tmp_path / "run").training["datasets"]
    assert [(each["labeled"], each["unlabeled"]) for each in used] == [(20, 0), (1, 1), (2, 0), (0, 20)]
    assert "drone: 1 of the chosen images have no label file" in outcome.err


def test_a_broken_label_stops_the_run_before_it_starts(cli, own_copy, tmp_path):
    broken = write(sorted((own_copy / "train").glob("*.json"))[-1], '{"points": [[1]]}')
    assert str(broken) in cli.error("train", own_copy, *QUICK, "--out", tmp_path / "run")
    assert not (tmp_path / "run").exists()


def test_weights_that_cannot_be_downloaded_are_an_error(synthetic, tmp_path):
    offline = os.environ | {"HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": str(tmp_path / "empty")}
    command = [*COMMAND, "train", synthetic, "--steps", "1", "--out", tmp_path / "run"]
    done = subprocess.run(command, env=offline, capture_output=True, text=True)
    assert done.returncode == 1
    assert "--no-pretrained" in done.stderr
    assert "Traceback" not in done.stderr
    assert not (tmp_path / "run").exists()


def test_init_starts_from_the_shipped_weights(cli, synthetic, tmp_path):
    options = ["--batch-size", "2", "--crop", "64", "--steps", "1", "--learning-rate", "1e-9"]
    cli.ok("train", synthetic, "--init", "lite", *options, "--out", tmp_path)
    shipped = load_file(LITE_CHECKPOINT)["logit.weight"]
    assert torch.allclose(load_file(tmp_path / "model.safetensors")["logit.weight"], shipped, atol=1e-6)
    earlier = dict(read_metadata("lite").training)
    lessons = earlier.pop("learnt_from")
    training = read_metadata(tmp_path).training
    assert training["init_training"] == earlier
    assert training["learnt_from"][: len(lessons)] == lessons


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--arch", "vgg"], "Choose from: base, lite, bl"),
        (["--method", "mean_teacher"], "Choose from: supervised, mean-teacher"),
        (["--method", "mean-teacher"], "every image is labelled"),
        (["--backbone", "resnet19"], "Similar names"),
        (["--crop", "100"], "Use 96"),
        (["--labeled", "1%"], "less than one"),
        (["--labeled", "5"], "Write it like 5%"),
        (["--steps", "0"], "steps: Input should be greater than 0"),
        (["--set", "lerning_rate=1"], "lerning_rate: there is no such setting"),
        (["--set", "method_options.decay=2"], "decay"),
        (["--init", "lite", "--arch", "bl"], "cannot be changed"),
        (["--learning-rate", "1e30", "--steps", "9"], "Lower --learning-rate"),
    ],
)
def test_mistakes_get_one_message(cli, synthetic, tmp_path, options, message):
    assert message in cli.error("train", synthetic, *QUICK, *options, "--out", tmp_path)


def test_mixed_precision_trains_on_a_cpu(cli, synthetic, tmp_path):
    cli.ok("train", synthetic, *SEMI, "--steps", "2", "--set", "precision=bf16-mixed", "--out", tmp_path)
    assert read_metadata(tmp_path).training["precision"] == "bf16-mixed"
    assert load_file(tmp_path / "model.safetensors")["logit.weight"].dtype == torch.float32


@pytest.mark.cuda
@pytest.mark.parametrize("precision", ["bf16-mixed", "16-mixed"])
def test_a_gpu_trains_in_mixed_precision_and_counts_as_the_cpu_does(cli, synthetic, pair_files, tmp_path, precision):
    on_gpu = ["--device", "cuda", "--set", f"precision={precision}"]
    cli.ok("train", synthetic, *SEMI, *on_gpu, "--steps", "20", "--out", tmp_path)
    count = ["count", "--thermal", pair_files[1], "--model", tmp_path]
    assert cli.json(*count, "--device", "cuda")["count"] == pytest.approx(
        cli.json(*count, "--device", "cpu")["count"], rel=0.01
    )
