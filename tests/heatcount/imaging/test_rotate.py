"""A camera on its side counts as an upright one does, wherever the setting is given."""

import csv
import json

import numpy as np
import pytest

from heatcount import Counter, HeatcountError, open_dataset
from heatcount.data import DataSource
from heatcount.imaging.alignment import Alignment
from heatcount.imaging.camera_settings import CameraSettings
from heatcount.imaging.pair import Pair
from tests.support import TINY_MODEL, noise, polygons, record, voc_sample, write, write_image

UPRIGHT = noise(96, 64)
DOOR = polygons(door=[[0, 0], [30, 0], [30, 64], [0, 64]])
MODEL = ["--model", TINY_MODEL, "--runtime", "onnxruntime", "--threads", 1]


def as_mounted(image, rotate):
    """NumPy turns anticlockwise, which `rotate` undoes."""
    return np.rot90(image, rotate // 90).copy()


@pytest.fixture(scope="module")
def counter():
    return Counter(TINY_MODEL, runtime="onnxruntime", threads=1)


@pytest.mark.parametrize("rotate", [90, 180, 270])
def test_the_result_and_its_regions_are_in_the_turned_frame(counter, rotate):
    rgb = noise(192, 128, seed=1)
    wanted = counter.count(rgb, UPRIGHT, regions=DOOR)
    result = counter.adjusted(rotate=rotate).count(as_mounted(rgb, rotate), as_mounted(UPRIGHT, rotate), regions=DOOR)
    assert np.array_equal(result.density, wanted.density)
    assert result.regions == wanted.regions
    assert result.pair.readings["thermal"].description.endswith(f"turned {rotate}° clockwise")


def test_an_alignment_is_of_the_pictures_before_they_are_turned():
    left_half = Alignment(rgb_size=(96, 64), thermal_size=(48, 64), thermal_to_rgb=((1, 0, 0), (0, 1, 0)))
    pair = Pair.read(UPRIGHT, UPRIGHT[:, :48], CameraSettings(left_half, rotate=90))
    assert np.array_equal(pair.rgb, np.rot90(UPRIGHT[:, :48], -1))
    assert np.array_equal(pair.rgb, pair.thermal)


@pytest.mark.parametrize("rotate", [90, 180, 270])
def test_a_point_stays_on_its_pixel(tmp_path, rotate):
    pixels = np.zeros((48, 64, 3), np.uint8)
    pixels[5, 20] = 255
    write_image(tmp_path / "1_T.png", pixels)
    write(tmp_path / "1_GT.json", json.dumps({"points": [[20.5, 5.5]]}))
    (sample,) = open_dataset(f"{tmp_path}::rotate={rotate}").split("all")
    ((row, column),) = np.argwhere(sample.read().frame[..., 0])
    assert sample.points() == pytest.approx(np.array([[column + 0.5, row + 0.5]]))


def test_a_turned_box_has_its_head_at_the_new_top(tmp_path):
    # In a 64×48 picture, someone lies with their head to the left.
    voc_sample(tmp_path, "a", [("person", 10, 8, 50, 18)])
    (stored,) = open_dataset(tmp_path).split("all")
    left, top, right, bottom = stored.label().boxes[0]
    (sample,) = open_dataset(f"{tmp_path}::rotate=90").split("all")
    assert sample.label().boxes[0] == pytest.approx([48 - bottom, left, 48 - top, right])
    assert sample.points()[0] == pytest.approx([48 - (top + bottom) / 2, left + 0.1 * (right - left)])


def test_the_commands_take_it(cli, counter, tmp_path):
    wanted = counter.count(thermal=UPRIGHT).count
    image = write_image(tmp_path / "set/1_T.png", as_mounted(UPRIGHT, 90))
    assert cli.json("count", "--thermal", image, "--rotate", 90, *MODEL)["count"] == pytest.approx(wanted)

    video = record(tmp_path / "gate.avi", [as_mounted(UPRIGHT, 90)] * 2, 1)
    command = ["video", "--thermal", video, "--csv", tmp_path / "counts.csv", *MODEL]
    cli.ok(*command, "--rotate", 90)
    with (tmp_path / "counts.csv").open(encoding="utf-8-sig") as file:
        assert [float(row["count"]) for row in csv.DictReader(file)] == [round(wanted, 3)] * 2
    assert "another --rotate" in cli.error(*command, "--rotate", 270, "--resume")

    write(tmp_path / "set/1_GT.json", json.dumps({"points": [[5, 90]]}))
    write_image(tmp_path / "upright/1_T.png", UPRIGHT)
    write(tmp_path / "upright/1_GT.json", json.dumps({"points": [[6, 5]]}))
    errors = cli.json("evaluate", tmp_path / "upright", *MODEL)["game"]
    assert cli.json("evaluate", tmp_path / "set", "--rotate", 90, *MODEL)["game"] == pytest.approx(errors)


def test_mistakes_are_named(cli, counter, tmp_path):
    image = write_image(tmp_path / "1_T.png")
    assert "90, 180 or 270" in cli.error("count", "--thermal", image, "--rotate", 45)
    assert "90, 180 or 270" in cli.error("inspect", f"{tmp_path}::rotate=-90")
    with pytest.raises(HeatcountError, match=r"Unknown camera setting 'rotation'.*rotate"):
        counter.adjusted(rotation=90)


def test_settings_that_are_not_given_stay_unset(counter):
    turned = counter.adjusted(rotate=90)
    assert turned.adjusted(thermal_range="0:40").camera_settings == CameraSettings(None, (0, 40), None, 90)
    assert turned.adjusted(rotate=0).count(thermal=UPRIGHT).pair.size == (96, 64)


def test_a_data_sets_settings_can_be_written_out_again():
    assert DataSource.parse("a::class=b,rotate=90,range=-5:40").camera_options() == "::range=-5.0:40.0,rotate=90"
    assert DataSource.parse("a::class=b").camera_options() == ""
