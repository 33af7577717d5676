import pytest

from heatcount.training.benchmark.grid import read_grid
from heatcount.training.benchmark.shipped import shipped_grids
from heatcount.training.config.resolve import resolve_settings
from tests.support import dronergbt_sample, rgbtcc_sample, shanghaitech_sample, ucf_qnrf_sample

POINTS = [(10, 12), (40, 30)]
SHORT = [f"--set={setting}" for setting in ("pretrained=false", "steps=3", "batch_size=2", "crop=32", "device=cpu")]


@pytest.mark.parametrize("name", shipped_grids())
def test_every_cell_resolves_and_shares_all_but_the_method_with_its_baseline(name):
    grid, cells = read_grid(name, {}, {})
    rows = {cell.row: resolve_settings(cell.settings, has_unlabeled=True, may_harm=True).model_dump() for cell in cells}
    for row, settings in rows.items():
        if baseline := rows.get(grid.rows[row].baseline):
            assert {name for name in settings if settings[name] != baseline[name]} <= {"method", "method_options"}
            assert baseline["method_options"].items() <= settings["method_options"].items()
            assert baseline["method"] == "supervised"


def test_the_papers_grids_are_whole():
    grid, cells = read_grid("rgbt-paper", {}, {})
    assert len(cells) == 16 * 3 * 2
    assert all(grid.published_figures(cell.dataset, cell.row, cell.labeled) for cell in cells)
    assert grid.published_figures("RGBT-CC", "MC3Net+MT", "5%") == (15.96, 20.09, 24.75, 32.40, 29.77)
    assert {cell.settings.protocol for cell in cells} == {"paper"}
    assert len(read_grid("gp-paper", {}, {})[1]) == 3 * 3 * 5


@pytest.mark.slow
def test_every_row_of_the_rgbt_grid_runs_on_miniatures(cli, tmp_path, monkeypatch):
    for number in range(1, 21):
        rgbtcc_sample(tmp_path / "RGBT-CC" / "train", number, POINTS)
        dronergbt_sample(tmp_path / "DroneRGBT" / "Train", number, POINTS)
    rgbtcc_sample(tmp_path / "RGBT-CC" / "val", 30, POINTS)
    rgbtcc_sample(tmp_path / "RGBT-CC" / "test", 31, POINTS)
    dronergbt_sample(tmp_path / "DroneRGBT" / "Test", 1, POINTS)
    monkeypatch.setenv("HEATCOUNT_DATA", str(tmp_path))
    command = ["benchmark", "rgbt-paper", *SHORT]
    report = cli.json(*command, "--only", "RGBT-CC/5-percent/[!B]*", "--only", "*/BL*", "--out", tmp_path / "out")
    assert (report["cells"], report["finished"]) == (96, 12 + 2 * 6)
    assert sum(row["gain_percent"] is not None for row in report["results"]) == 4 + 6
    short_distillation = ["--set", "pretrain_options.epochs=null", "--only", "DroneRGBT/5-percent/BM*"]
    assert cli.json(*command, *short_distillation, "--out", tmp_path / "bm")["finished"] == 2


@pytest.mark.slow
def test_the_gp_grid_runs_on_miniatures(cli, tmp_path, monkeypatch):
    for number in range(1, 21):
        for part in "AB":
            folder = tmp_path / "shanghaitech" / f"part_{part}_final"
            shanghaitech_sample(folder / "train_data", number, POINTS)
            shanghaitech_sample(folder / "test_data", 1, POINTS)
        ucf_qnrf_sample(tmp_path / "UCF-QNRF_ECCV18" / "Train", number, POINTS)
    ucf_qnrf_sample(tmp_path / "UCF-QNRF_ECCV18" / "Test", 1, POINTS)
    monkeypatch.setenv("HEATCOUNT_DATA", str(tmp_path))
    report = cli.json("benchmark", "gp-paper", *SHORT, "--only", "*/seed-0", "--out", tmp_path / "out")
    assert [row["seeds"] for row in report["results"]] == [1] * 9
    assert [row["published_game0"] for row in report["results"][2::3]] == [102, 15.7, 160]
