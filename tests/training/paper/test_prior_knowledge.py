"""A result whose starting model or teacher knew the hidden labels or the test images is no few-label result."""

import json
import shutil

import pytest
import yaml

from heatcount.bundled import SHIPPED_MODELS, ShippedModel
from heatcount.training.checkpoint import read_metadata
from heatcount.training.lineage import UNKNOWN, lessons_in
from heatcount.training.paper.figures import error_by_labels
from heatcount.training.paper.rows import build_tables
from heatcount.training.paper.sources import Scoring, read_source
from tests.support import ROOT, write

RELEASED = ROOT / "tests/released/27b0e17"
TINY = {"arch_options": {"backbone": "mobilenetv3_small_050", "width": 8}, "pretrained": False}
SHORT = {"steps": 1, "batch_size": 2, "crop": 64, "device": "cpu", "method": "supervised"}


def train(cli, data, out, **settings):
    recipe = write(out.with_suffix(".yaml"), json.dumps(TINY | SHORT | {"labeled": "25%"} | settings))
    cli.ok("train", data, "--config", recipe, "--out", out)
    return str(out)


def judged(source):
    (result,) = read_source(str(source), Scoring(device="cpu")).measured
    return result


def test_a_run_is_judged_by_the_images_that_its_models_learnt_from(cli, synthetic, trained, tmp_path):
    alone = train(cli, synthetic, tmp_path / "alone")
    fair = judged(train(cli, synthetic, tmp_path / "fair", init=alone))
    assert (fair.labeled, fair.provenance.seen) == ("25%", None)
    assert fair.provenance.earlier_models[0].startswith("started from alone (")

    peeking = train(cli, shutil.copytree(synthetic / "test", tmp_path / "others"), tmp_path / "peeking", labeled="100%")
    peeked = judged(train(cli, synthetic, tmp_path / "peeked", init=peeking, labeled="100%"))
    assert (peeked.labeled, peeked.provenance.seen) == ("seen before", "learnt from images that are scored here")

    taught = train(cli, synthetic, tmp_path / "taught", teacher=str(trained), method="distill")
    written = cli.json("report", taught, "--out", tmp_path / "paper")
    (row,) = written["results"]
    assert (row["labeled"], row["best"], row["seen"]) == (
        "seen before",
        None,
        "learnt from labels that were to be hidden",
    )
    for name in ("results.md", "results.tex", "results.csv", "provenance.csv"):
        text = (tmp_path / "paper" / name).read_text()
        assert f"was taught by {trained.name}" in text
        assert not any(mark in text for mark in ("25%", "25\\%", "**", "textbf"))
    assert not any("percent" in name for name in written["files"])
    assert judged(tmp_path / "paper").labeled == "seen before"

    tables = build_tables(read_source(taught, Scoring(device="cpu")))
    assert not error_by_labels(tables).axes[0].lines


def test_a_benchmark_keeps_such_a_row_apart(cli, synthetic, trained, tmp_path):
    rows = {"alone": {}, "knowing": {"model": str(trained), "baseline": "alone"}}
    grid = {"datasets": {"gate": str(synthetic)}, "labeled": ["25%"], "settings": TINY | SHORT, "rows": rows}
    results = cli.json("benchmark", write(tmp_path / "grid.yaml", json.dumps(grid)), "--out", tmp_path)["results"]
    assert [(row["labeled"], row["gain_percent"]) for row in results] == [("25%", None), ("seen before", None)]
    report = tmp_path / "report-test"
    alone, knowing = [line for line in (report / "results.md").read_text().splitlines() if line.startswith("| ")][1:]
    assert "**" in alone and "**" not in knowing and knowing.startswith("| seen before | knowing")
    assert "gate,seen before,knowing" in (report / "seeds.csv").read_text()
    assert {path.stem for path in report.glob("maps-*")} == {"maps-gate-25-percent", "maps-gate-seen-before"}


@pytest.mark.parametrize(
    ("dataset", "settings", "seen"),
    [
        ("MSRS", {"teacher": ["large"]}, "learnt from the labels of msrs"),
        ("MSRS", {"init": "bundled"}, "learnt from the labels of msrs"),
        ("MSRS", {"model": "bundled"}, "learnt from the labels of msrs"),
        ("MSRS", {"adapt.frames": "even"}, "learnt from the labels of msrs"),
        ("gate", {"teacher": ["runs/gone"]}, "left no record of what it learnt from"),
        ("gate", {"teacher": ["large"]}, None),
    ],
)
def test_a_report_of_the_last_release_is_judged_by_names(tmp_path, dataset, settings, seen):
    stored = json.loads((RELEASED / "report/results.json").read_text())
    stored["measured"][0]["dataset"] = dataset
    stored["measured"][0]["settings"] |= settings
    result = judged(write(tmp_path / "results.json", json.dumps(stored)))
    assert (result.labeled, result.provenance.seen) == ("seen before" if seen else "50%", seen)


@pytest.mark.parametrize(("folder", "labeled"), [("msrs", "seen before"), ("gate", "50%")])
def test_a_run_of_the_last_release_is_judged_by_its_teachers_name(tmp_path, folder, labeled):
    run = shutil.copytree(RELEASED / "benchmark/synthetic/50-percent/labels/seed-0", tmp_path / "run")
    data = shutil.copytree(RELEASED / "data", tmp_path / folder)
    settings = yaml.safe_load((run / "settings.yaml").read_text())
    write(run / "settings.yaml", yaml.safe_dump(settings | {"teacher": ["large"], "data": [str(data)]}))
    assert judged(run).labeled == labeled


def test_a_cell_of_the_last_release_is_judged_by_its_datas_folder(tmp_path):
    grid = shutil.copytree(RELEASED / "benchmark", tmp_path / "benchmark")
    cell = grid / "synthetic/50-percent/labels/seed-0"
    write(cell / "result.json", (cell / "result.json").read_text().replace('"teacher": []', '"teacher": ["large"]'))
    assert (judged(grid).labeled, judged(grid).provenance.earlier_models) == ("50%", ["was taught by large"])
    write(cell / "split.json", (cell / "split.json").read_text().replace('"name": "data"', '"name": "MSRS"'))
    assert judged(grid).labeled == "seen before"


def test_a_shipped_models_set_is_known_by_name_in_a_copy_with_other_bytes(cli, trained, tmp_path, monkeypatch):
    namesake = shutil.copytree(RELEASED / "data", tmp_path / "synthetic")
    run = train(cli, namesake, tmp_path / "run", init=str(trained), arch_options={}, labeled="50%")
    assert judged(run).labeled == "50%"
    monkeypatch.setitem(SHIPPED_MODELS, "bundled", ShippedModel(*[trained / "model.safetensors"] * 2))
    assert judged(run).provenance.seen == "learnt from the labels of synthetic"


def test_an_old_model_with_the_same_labels_is_a_fair_start_and_one_with_all_is_not(cli, tmp_path):
    data = shutil.copytree(RELEASED / "data", tmp_path / "renamed")
    same = train(cli, data, tmp_path / "same", init=str(RELEASED / "model.safetensors"), labeled="50%")
    every = train(cli, data, tmp_path / "every", init=str(RELEASED / "staged/first"), labeled="50%")
    assert (judged(same).labeled, judged(every).labeled) == ("50%", "seen before")


def test_a_papers_weights_have_an_unknown_past_and_slimming_forgets_nothing(trained):
    assert lessons_in({"converted_from": "iadm.pth"}) == [UNKNOWN]
    training = read_metadata(trained).training
    assert lessons_in({"method": "slim", "init_training": training}) == lessons_in(training) != []
