"""`heatcount corpus`, on miniature clones."""

import numpy as np
import pytest

from heatcount import open_dataset
from heatcount.training.corpus import command
from heatcount.training.corpus.sets import SETS
from tests.support import write, write_image


def lay_out(cli, monkeypatch, folder, *names):
    monkeypatch.setattr(command, "SETS", {name: SETS[name] for name in names})
    return cli.json("corpus", folder / "clones", "--out", folder / "corpus")["sets"]


def roboflow_copy(folder, split, name, label):
    write_image(folder / split / "images" / f"{name}.jpg", np.full((416, 416, 3), 200, np.uint8))
    write(folder / split / "labels" / f"{name}.txt", label)


def test_a_stretched_export_gets_its_shape_back_and_one_copy_of_each_image(cli, monkeypatch, tmp_path):
    clone = tmp_path / "clones/human-dataset"
    roboflow_copy(clone, "train", "DJI_1_jpg.rf.aaa", "0 0.1 0.1 0.1 0.1")
    roboflow_copy(clone, "valid", "DJI_1_jpg.rf.bbb", "0 0.5 0.5 0.1 0.25")
    roboflow_copy(clone, "train", "DJI_2_jpg.rf.ccc", "")
    roboflow_copy(clone, "train", "img_3_jpg.rf.ddd", "0 0.5 0.5 0.1 0.1")
    assert lay_out(cli, monkeypatch, tmp_path, "straight-down") == {"straight-down": {"train": 2}}

    dataset = open_dataset(tmp_path / "corpus/straight-down")
    with_one, empty = dataset.training()
    dataset.check_labels([with_one, empty])
    assert (with_one.read().size, with_one.thermal) == ((740, 416), None)
    assert with_one.label().boxes == pytest.approx(np.array([[333, 156, 407, 260]]))
    assert len(empty.points()) == 0


def test_pictures_whose_boxes_miss_people_have_no_label_and_are_not_taken_for_empty(cli, monkeypatch, tmp_path):
    roboflow_copy(tmp_path / "clones/human-dataset", "train", "0123456789abcdef_jpg.rf.a", "0 0.5 0.5 0.9 0.9")
    assert lay_out(cli, monkeypatch, tmp_path, "open-images") == {"open-images": {"train": 1}}
    (sample,) = open_dataset(tmp_path / "corpus/open-images").training()
    assert not sample.labeled


def test_spectators_are_painted_out(cli, monkeypatch, tmp_path):
    players = "2 0.3 0.5 0.02 0.1\n2 0.7 0.5 0.02 0.1\n3 0.5 0.8 0.02 0.1\n0 0.5 0.6 0.01 0.01"
    roboflow_copy(tmp_path / "clones/football_ML" / SETS["football"].folder, "train", "match.rf.a", players)
    lay_out(cli, monkeypatch, tmp_path, "football")
    (sample,) = open_dataset(tmp_path / "corpus/football").training()
    assert len(sample.points()) == 3
    assert sample.read().rgb[[50, 250], 208, 0] == pytest.approx([114, 200], abs=2)


def test_a_missing_clone_gets_its_command(cli, tmp_path):
    message = cli.error("corpus", tmp_path, "--out", tmp_path / "corpus")
    assert "git clone https://github.com/smsjb/voc && git -C voc checkout 17a579fd1c4e" in message
    assert not (tmp_path / "corpus").exists()
