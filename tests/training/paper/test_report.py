import csv
import shutil
import subprocess

import pytest
from PIL import Image

import heatcount
from heatcount.training.benchmark.grid import read_grid
from heatcount.training.paper import typesetting
from heatcount.training.paper.records import Published, Result, Results
from heatcount.training.paper.rows import Row, build_tables
from heatcount.training.paper.sources import Scoring, read_source
from tests.support import ROOT, write

ODD_NAME = r"=50% a_b & $x^{$ \input <i>|"


def result(row, seed, error, **changes):
    """Its six images have errors around `error`."""
    fields = {
        "source": "grid",
        "dataset": "gate",
        "labeled": "5%",
        "row": row,
        "baseline": None if row == "alone" else "alone",
        "seed": seed,
        "split": "test",
        "protocol": "exact",
        "samples": 6,
        "game": (error, 9, 9, 9),
        "rmse": 20 - error,
        "errors": [error + offset for offset in (-1, 1, -2, 2, 0, 0)],
        "provenance": {"scored_fingerprint": "aaaa"},
    }
    return Result(**fields | changes)


def read_csv(path):
    return list(csv.DictReader(path.read_text().splitlines()))


def test_the_latex_has_means_deviations_the_best_and_what_is_published():
    measured = [result("alone", 0, 5), result("alone", 1, 7), result("my", 0, 2), result("my", 1, 3)]
    measured += [result("lucky", 0, 3), result("lucky", 1, 8)]
    published = [Published(dataset="GATE", labeled="0.05", row="BL", figures=(4, None, 8, 9, 30))]
    latex = typesetting.latex(build_tables(Results(measured=measured, published=published)))
    same = r"\textbf{9.00} $\pm$ 0.00 & 9.00 $\pm$ 0.00 & \textbf{9.00} $\pm$ 0.00"
    assert latex.split("\\midrule\n")[1].splitlines()[:4] == [
        rf"5\% & alone & 2 & 6.00 $\pm$ 1.41 & {same} & \textbf{{14.00}} $\pm$ 1.41 &  \\",
        rf"5\% & my & 2 & \textbf{{2.50}} $\pm$ 0.71 & {same} & 17.50 $\pm$ 0.71 & better \\",
        rf"5\% & lucky & 2 & 5.50 $\pm$ 3.54 & {same} & 14.50 $\pm$ 3.54 & unclear \\",
        r"5\% & BL$^\dagger$ (published) & -- & 4.00 & -- & \textbf{8.00} & \textbf{9.00} & 30.00 &  \\",
    ]


def test_the_gain_compares_the_same_seeds():
    def gain(before, after):
        seeds = [[result("", seed, game, rmse=rmse) for seed, (game, rmse) in each.items()] for each in (before, after)]
        return Row("new", "5%", seeds[1], baseline=Row("alone", "5%", seeds[0])).gain

    assert gain({0: (118, 211), 1: (1, 1)}, {0: (102, 172), 2: (9, 9)}) == pytest.approx(16.02, abs=0.005)
    assert gain({0: (10, 10)}, {0: (12, 11)}) == pytest.approx(-15)
    assert gain({0: (0, 0)}, {0: (1, 1)}) is gain({}, {0: (1, 1)}) is None


def test_only_seeds_of_one_experiment_on_the_same_images_share_a_row():
    measured = [
        result("alone", 0, 5, settings={"steps": 10}),
        result("alone", 0, 5, settings={"steps": 10}, source="a copy"),
        result("alone", 1, 6, settings={"steps": 10}, dataset="gate-renamed"),
        result("alone", 2, 1, settings={"steps": 99}),
        result("new", 0, 4, settings={"steps": 99}),
        result("new", 0, 3, settings={"steps": 99}, source="again"),
        result("alone", 3, 8, provenance={"scored_fingerprint": "bbbb"}),
    ]
    first, second = build_tables(Results(measured=measured))
    assert [(row.name, row.means[0]) for row in first.rows] == [
        ("alone (steps=10)", 5.5),
        ("alone (steps=99)", 1),
        ("new (grid)", 4),
        ("new (again)", 3),
    ]
    assert first.rows[2].baseline.name == "alone (steps=99)"
    assert second.dataset == "gate (bbbb, exact protocol)"
    against = build_tables(Results(measured=measured), against="new (grid)")[0]
    assert against.rows[0].against_baseline.difference == 1.5


def test_runs_are_scored_as_evaluate_scores_them(cli, synthetic, trained, tmp_path):
    out = tmp_path / "paper"
    written = cli.json("report", f"{ODD_NAME[1:]}={trained}", "--out", out)
    scores = cli.json("evaluate", synthetic, "--model", trained)
    (row,) = written["results"]
    assert (row["method"], row["game3"], row["rmse"]) == (ODD_NAME[1:], scores["game"][3], scores["rmse"])
    assert row["macs"] == cli.json("profile", trained)["macs"]
    for figure in ("error-by-labels", "error-by-macs", "learning-curves", "maps-synthetic-100-percent"):
        assert (out / f"{figure}.pdf").read_bytes().startswith(b"%PDF")
        assert Image.open(out / f"{figure}.png").width > 600
    assert "4 synthetic test images" in (out / "results.md").read_text()
    (origin,) = read_csv(out / "provenance.csv")
    assert origin["labeled_fingerprint"] == cli.json("split", synthetic, "--labeled", "100%")["fingerprint"]
    assert f"heatcount {heatcount.__version__}; torch " in origin["versions"]
    if (ROOT / ".git").exists():
        head = subprocess.run(["git", "rev-parse", "HEAD"], cwd=ROOT, capture_output=True, text=True).stdout
        assert origin["commit"][:12] == head[:12]

    again = heatcount.training.report(out, tmp_path / "again")
    assert again.as_json()["results"] == written["results"]
    assert "&lt;i&gt;" in again._repr_html_()


def test_the_fingerprint_follows_the_labels_and_not_the_folder(synthetic, trained, tmp_path):
    def fingerprint(data):
        return read_source(str(trained), Scoring(data=str(data))).measured[0].provenance.scored_fingerprint

    copy = shutil.copytree(synthetic, tmp_path / "moved")
    assert fingerprint(copy) == fingerprint(synthetic)
    write(next(copy.glob("test/*.json")), '{"points": [[1, 1]]}')
    assert fingerprint(copy) != fingerprint(synthetic)


def test_names_stay_text_and_only_a_reports_own_files_are_replaced(cli, tmp_path):
    results = Results(measured=[result(ODD_NAME, 0, 5, macs=10**9)], missing=["gate/5-percent/x/seed-1"])
    source = write(tmp_path / "earlier.json", results.as_text())
    out = tmp_path / "paper"
    assert "1 cells are not scored" in cli.ok("report", source, "--out", out).err
    escaped = r"=50\% a\_b \& \$x\textasciicircum{}\{\$ \textbackslash{}input \textless{}i\textgreater{}\textbar{}"
    assert escaped in (out / "results.tex").read_text()
    assert r"=50% a\_b \& \$x^{\$ \\input \<i\>\|" in (out / "results.md").read_text()
    assert "gate/5-percent/x/seed-1" in (out / "results.md").read_text()
    assert read_csv(out / "results.csv")[0]["method"] == f"'{ODD_NAME}"

    mine = write(out / "draft.tex", "mine")
    write(source, Results(measured=[result("alone", 0, 5)]).as_text())
    cli.ok("report", source, "--out", out)
    assert mine.exists() and not (out / "error-by-macs.png").exists()
    assert "is also a source" in cli.error("report", out, "--out", out)
    write(tmp_path / "results.tex", "mine")
    assert "may be your own" in cli.error("report", source, "--out", tmp_path)


def test_the_papers_tables_come_by_the_grids_name():
    tables = build_tables(read_source("rgbt-paper", Scoring()))
    assert [(table.dataset, len(table.rows)) for table in tables] == [("RGBT-CC", 48), ("DroneRGBT", 48)]
    row = r"5\% & MC3Net+MT$^\dagger$ (published) & -- & \textbf{15.96} & \textbf{20.09} & \textbf{24.75}"
    assert row in typesetting.latex(tables)
    tables[0].rows *= 2
    assert typesetting.latex(tables).count(r"\label{tab:rgbt-cc-") == 3, "too long for one page"


def test_our_shipped_results_are_of_the_shipped_grid():
    _, cells = read_grid("msrs", {}, {})
    shipped = read_source("msrs", Scoring()).measured
    assert [(each.labeled, each.row, each.seed) for each in shipped] == [(c.labeled, c.row, c.seed) for c in cells]
    for each, cell in zip(shipped, cells, strict=True):
        for name in ("arch", "method", "steps", "batch_size", "crop", "views", "learning_rate", "validate_from"):
            assert each.settings[name] == getattr(cell.settings, name)
        assert sum(each.errors) / each.samples == pytest.approx(each.game[0], abs=1e-3)


def test_a_benchmark_of_the_first_release_is_reported(cli, tmp_path):
    folder = ROOT / "tests/released/529049b/benchmark"
    outcome = cli.ok("report", folder, "--out", tmp_path)
    assert "scored by an earlier heatcount" in outcome.err
    assert "| 50%      | labels" in outcome.out
    assert "No cell of" in cli.error("report", folder, "--split", "val", "--out", tmp_path)


def test_other_sources_are_refused(cli, trained, tmp_path):
    out = ["--out", tmp_path / "paper"]
    assert "is no run, benchmark or report" in cli.error("report", tmp_path, *out)
    assert "not the results.json" in cli.error("report", trained / "metrics.json", *out)
    assert "ships no test results" in cli.error("report", "few-labels", *out)
    assert "Unknown row 'x'" in cli.error("report", "rgbt-paper", "--against", "x", *out)
    stopped = shutil.copytree(trained, tmp_path / "stopped", ignore=shutil.ignore_patterns("*.pt"))
    write(stopped / "metrics.json", '{"step": 3}')
    assert "has not finished" in cli.error("report", stopped, *out)
    assert not (tmp_path / "paper").exists()
