"""What every method in the registry must do, on a small network."""

import json
import shutil

import pytest
import yaml

from heatcount.training.engine.run_folder import RunFolder
from heatcount.training.methods.registry import METHODS, method_class
from heatcount.training.models.frozen import DINOV2_SMALL
from tests.support import QUICK, TINY_TRANSFORMER, save_and_stop, small_network_for, write


@pytest.mark.slow_except("masked-teacher", "distill", "gp")
@pytest.mark.parametrize("method", [name for name in METHODS if name not in ("supervised", "mean-teacher")])
def test_it_resumes_exactly_and_never_reads_a_hidden_label(cli, synthetic, tmp_path, monkeypatch, method):
    options = [*QUICK, *small_network_for(method), "--labeled", "25%", "--steps", "6", "--set", "save_every=3"]
    cli.ok("train", synthetic, *options, "--out", tmp_path / "whole")
    spoilt = shutil.copytree(synthetic, tmp_path / "synthetic")
    for name in cli.json("split", spoilt, "--labeled", "25%")["unlabeled"]:
        write(spoilt / "train" / f"{name}_GT.json", "broken")
    monkeypatch.setattr(RunFolder, "save_state", save_and_stop)
    broken = [spoilt, *options, "--out", tmp_path / "broken", "--resume"]
    assert any(cli.run("train", *broken).code == 0 for _ in range(6))
    runs = [tmp_path / "whole", tmp_path / "broken"]
    assert len({(run / "model.safetensors").read_bytes() for run in runs}) == 1
    whole, resumed = (json.loads((run / "metrics.json").read_text()) | {"seconds": 0} for run in runs)
    assert whole == resumed
    assert len(whole["losses"][0]) > 2


@pytest.mark.cuda
@pytest.mark.parametrize("method", METHODS)
def test_it_trains_on_a_gpu(cli, synthetic, tmp_path, method):
    options = [*QUICK, *small_network_for(method), "--labeled", "25%", "--steps", "6", "--set", "workers=0"]
    cli.ok("train", synthetic, *options, "--device", "cuda", "--out", tmp_path)
    losses = json.loads((tmp_path / "metrics.json").read_text())["losses"][0]
    assert method == "supervised" or method_class(method).unlabeled_loss in losses


@pytest.mark.slow_except("supervised", "ranking")
@pytest.mark.parametrize("method", [name for name in METHODS if name not in ("gp", "distill-crops")])
def test_it_trains_on_cached_features(cli, synthetic, tmp_path, method):
    arch = method_class(method).architecture or "large"
    backbone = TINY_TRANSFORMER if arch == "large" else DINOV2_SMALL
    network = [*small_network_for(method), "--arch", arch, "--backbone", backbone]
    options = ["--labeled", "25%", "--steps", "6", "--set", "views=1", "--set", f"cache_dir={tmp_path / 'cache'}"]
    summary = cli.json("train", synthetic, *QUICK, *network, *options, "--out", tmp_path / "run")
    losses = json.loads((tmp_path / "run" / "metrics.json").read_text())["losses"][0]
    frames = 3 + (5 if method == "supervised" else 20)
    assert len(list((tmp_path / "cache").iterdir())) == 2 * frames, "each image once, and never a crop"
    assert method == "supervised" or method_class(method).unlabeled_loss in losses
    scored = cli.json("evaluate", synthetic, "--split", "val", "--model", tmp_path / "run")
    assert summary["best"]["sets"]["synthetic"]["game"] == pytest.approx(scored["game"], rel=0.02)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--arch", "large", "--method", "gp"], "distill suits it best"),
        (["--arch", "gpnet", "--backbone", DINOV2_SMALL, "--method", "gp"], "Use --arch large --method distill"),
        (["--arch", "gpnet", "--backbone", DINOV2_SMALL], "does worse than labels alone"),
        (["--arch", "large", "--backbone", TINY_TRANSFORMER, "--method", "distill-crops"], "Use --method distill"),
    ],
)
def test_a_method_that_cannot_help_on_cached_features_is_refused(cli, synthetic, tmp_path, options, message):
    assert message in cli.error("train", synthetic, *QUICK, "--labeled", "25%", *options, "--out", tmp_path)


@pytest.mark.slow_except("masked-teacher")
@pytest.mark.parametrize("method", METHODS)
def test_it_trains_in_mixed_precision(cli, synthetic, tmp_path, method):
    options = [*QUICK, *small_network_for(method), "--labeled", "25%", "--steps", "3"]
    losses = {}
    for precision in ("32", "bf16-mixed"):
        cli.ok("train", synthetic, *options, "--set", f"precision={precision}", "--out", tmp_path / precision)
        (means,) = json.loads((tmp_path / precision / "metrics.json").read_text())["losses"]
        losses[precision] = {name: value for name, value in means.items() if name != "step"}
    exact, mixed = losses.values()
    assert mixed.keys() == exact.keys() and mixed != exact, "the same terms, rounded otherwise"
    assert sum(mixed.values()) == pytest.approx(sum(exact.values()), rel=0.25)


@pytest.mark.parametrize(
    ("options", "method"),
    [
        ([], "supervised"),
        (["--labeled", "25%"], "masked-teacher"),
        (["--unlabeled", "DATA"], "masked-teacher"),
        (["--unlabeled", "DATA", "--arch", "gpnet", "--backbone", "resnet18"], "gp"),
    ],
)
def test_the_default_method_follows_the_data_and_the_network(cli, synthetic, tmp_path, options, method):
    options = [synthetic if option == "DATA" else option for option in options]
    cli.ok("train", synthetic, *QUICK, *options, "--steps", "1", "--out", tmp_path)
    assert yaml.safe_load((tmp_path / "settings.yaml").read_text())["method"] == method


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (
            ["--method", "gp"],
            "Use --arch gpnet, or a method that can: supervised, mean-teacher, masked-teacher, distill,",
        ),
        (["--method", "irast", "--arch", "mtcp"], "distill-crops, mtcp, ranking."),
        (["--method", "irast", "--arch", "irast", "--loss", "poisson"], "Leave out --loss"),
        (["--loss", "p3net"], "Choose from: bayesian, poisson, l2."),
        (["--arch", "mtcp", "--method", "mtcp", "--backbone", "resnet18", "--steps", "2"], "too few for 3 rounds"),
        (["--arch", "mtcp"], "Add --method mtcp to run it as published"),
        (
            ["--method", "ranking", "--set", "method_options.form=adapted"],
            "The adapted form of ranking has been removed",
        ),
    ],
)
def test_what_does_not_go_together_is_refused_with_the_choices(cli, synthetic, tmp_path, options, message):
    assert message in cli.error("train", synthetic, *QUICK, "--labeled", "25%", *options, "--out", tmp_path)
