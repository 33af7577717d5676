"""Splits that a YAML file or text lists state."""

import pytest

from heatcount import HeatcountError, open_dataset
from tests.support import TINY_MODEL, write, write_image

NAMES = "names: [car, person]\n"


@pytest.fixture
def gate(tmp_path):
    """The image `n` has n people, and a car."""
    for number in (1, 2, 3):
        write_image(tmp_path / f"gate/images/{number}.jpg")
        write(tmp_path / f"gate/labels/{number}.txt", "0 0.1 0.1 0.1 0.1\n" + "1 0.5 0.5 0.2 0.2\n" * number)
    return tmp_path / "gate"


def people(source):
    return {name: [len(each.points()) for each in samples] for name, samples in open_dataset(source).splits.items()}


@pytest.mark.parametrize("line", ["./images/{}.jpg", "/content/gate/images/{}.jpg", r"D:\gate\images\{}.jpg"])
def test_a_yamls_lists_are_the_splits(gate, line):
    write(gate / "fit.txt", f"\ufeff{line.format(1)}\r\n{line.format(2)}\r\n\r\n")
    write(gate / "check.txt", line.format(3))
    write(gate / "data.yaml", f"path: ../datasets/gate\ntrain: fit.txt\nval: [check.txt]\ntest:\n{NAMES}")
    assert people(gate) == people(gate / "data.yaml") == {"train": [1, 2], "val": [3]}
    assert open_dataset(gate / "data.yaml").warnings() == []


def test_lists_need_no_yaml(gate):
    write(gate / "autosplit_train.txt", "./images/1.jpg\r./images/3.jpg")
    write(gate / "autosplit_val.txt", "./images/2.jpg")
    assert people(f"{gate}::class=1") == {"train": [1, 3], "val": [2]}


def test_a_listed_image_that_is_missing_is_named(gate):
    write(gate / "val.txt", "images/1.jpg\nimages/7.jpg")
    write(gate / "data.yaml", f"val: val.txt\n{NAMES}")
    with pytest.raises(HeatcountError, match=r"lists 'images/7\.jpg'"):
        people(gate)


@pytest.mark.parametrize("places", ["path: ../gate\nval: images", "val: {gate}/images", "val: ../gate/images"])
def test_only_a_yaml_that_is_given_itself_may_lead_out_of_its_folder(gate, places):
    description = write(gate.parent / "upload/data.yaml", f"{places.format(gate=gate)}\n{NAMES}")
    assert people(description) == {"val": [1, 2, 3]}
    write(description.with_name("val.txt"), f"{gate}/images/1.jpg\n../gate/images/2.jpg")
    write(description, f"{places.format(gate=gate)}\ntrain: val.txt\n{NAMES}")
    with pytest.raises(HeatcountError, match="names no train, val or test images"):
        people(description.parent)


def test_evaluate_takes_a_yaml_and_scores_val_where_there_is_no_test(cli, gate):
    write(gate / "train.txt", "images/1.jpg")
    write(gate / "val.txt", "images/2.jpg\nimages/3.jpg")
    description = write(gate / "data.yaml", f"train: train.txt\nval: val.txt\n{NAMES}")
    result = cli.json("evaluate", description, "--model", TINY_MODEL)
    assert (result["split"], result["samples"], result["mean_count"]) == ("val", 2, 2.5)


def test_the_aligned_flir_set_has_pairs_and_splits(tmp_path):
    for number, split in ((1, "train"), (2, "validation")):
        name = f"FLIR_0000{number}"
        write_image(tmp_path / f"JPEGImages/{name}_RGB.jpg")
        write_image(tmp_path / f"JPEGImages/{name}_PreviewData.jpeg")
        write(tmp_path / f"Annotations/{name}_PreviewData.xml", "<Annotation/>")
        write(tmp_path / f"align_{split}.txt", f"{name}_PreviewData\n")
    splits = open_dataset(tmp_path).splits
    assert {name: [(each.rgb.name, each.thermal.name, each.labeled) for each in splits[name]] for name in splits} == {
        "train": [("FLIR_00001_RGB.jpg", "FLIR_00001_PreviewData.jpeg", True)],
        "val": [("FLIR_00002_RGB.jpg", "FLIR_00002_PreviewData.jpeg", True)],
    }
