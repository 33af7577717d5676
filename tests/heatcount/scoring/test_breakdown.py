import csv
import json

import pytest

from heatcount import open_dataset
from heatcount.scoring.breakdown import CROWDS, brightness_of, crowd_of, errors_by_group, light_of
from heatcount.scoring.metrics import ImageScore
from tests.support import noise, write, write_image


def test_errors_are_averaged_within_each_size_of_crowd():
    counts = [(1, 0), (7, 4), (0, 1), (5, 5), (400, 500)]
    scores = [ImageScore(predicted, actual, (abs(predicted - actual),)) for predicted, actual in counts]
    groups = errors_by_group(scores, [crowd_of(score) for score in scores], CROWDS)
    assert [group["group"] for group in groups] == ["0", "1 to 4", "5 to 19", "500 or more"]
    assert groups[1] == {"group": "1 to 4", "samples": 2, "game": [2], "rmse": pytest.approx(5**0.5), "bias": 1}


def test_the_table_has_each_image_with_its_light(cli, tmp_path):
    data = tmp_path / "data"
    for name, rgb, people in (("day", noise(), 1), ("=night", noise() // 8, 6), ("lone", None, 0)):
        if rgb is not None:
            write_image(data / f"{name}_RGB.png", rgb)
        write_image(data / f"{name}_T.png")
        write(data / f"{name}_GT.json", json.dumps({"points": [[5, 5]] * people}))
    table = tmp_path / "images.csv"
    scores = cli.json("evaluate", data, "--csv", table, "--modality", "thermal")
    rows = list(csv.DictReader(table.read_text("utf-8-sig").splitlines()))
    assert [(row["id"], row["crowd"], row["light"]) for row in rows] == [
        ("'=night", "5 to 19", "dark"),
        ("day", "1 to 4", "bright"),
        ("lone", "0", "no visible image"),
    ]
    assert sum(float(row["game2"]) for row in rows) / 3 == pytest.approx(scores["game"][2], abs=1e-3)
    assert scores["by_light"][1]["bias"] == pytest.approx(float(rows[0]["predicted"]) - 6, abs=1e-3)

    dark = write(tmp_path / "dark.txt", "day_RGB.png\nlone\n")
    assert [group["samples"] for group in cli.json("evaluate", data, "--dark-list", dark)["by_light"]] == [1, 2]
    assert "no visible image" in cli.ok("evaluate", data, "--breakdown").out
    assert "names none" in cli.error("evaluate", data, "--dark-list", write(dark, "other"))
    assert "would overwrite an input" in cli.error("evaluate", data, "--csv", data / "day_GT.json")


def test_brightness_tells_night_from_day_as_msrs_names_them(real_data):
    samples = open_dataset(real_data("msrs")).split("val")
    agreeing = [(light_of(brightness_of(sample)) == "dark") == sample.id.endswith("N") for sample in samples]
    assert sum(agreeing) >= 0.9 * len(samples)
