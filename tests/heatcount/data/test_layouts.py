import json
import re

import numpy as np
import pytest

from heatcount import HeatcountError, open_dataset
from tests.support import (
    dronergbt_sample,
    noise,
    rgbtcc_sample,
    shanghaitech_sample,
    ucf_qnrf_sample,
    voc_sample,
    write,
    write_image,
)


def points_by_id(source, split):
    return {s.id: s.points().tolist() if s.labeled else None for s in open_dataset(source).split(split)}


def modalities(source, split="all"):
    return {s.id: (s.rgb and s.rgb.name, s.thermal and s.thermal.name) for s in open_dataset(source).split(split)}


def test_rgbtcc_with_json_or_npy_points_and_missing_parts(tmp_path):
    train = tmp_path / "RGBT-CC" / "train"
    rgbtcc_sample(train, 1, [[3, 4.5]])
    rgbtcc_sample(train, 2, None)
    np.save(train / "2_GT.npy", [[5.0, 6.0, 17.0]])
    rgbtcc_sample(train, 3, [])
    rgbtcc_sample(train, 4, None)
    (train / "3_RGB.jpg").unlink()
    for clutter in ("RGBT-CC/train/._1_RGB.jpg", "RGBT-CC/train/Thumbs.db", "__MACOSX/x"):
        write(tmp_path / clutter, "clutter")
    assert points_by_id(tmp_path, "train") == {"1": [[3, 4.5]], "2": [[5, 6]], "3": [], "4": None}
    assert modalities(tmp_path, "train")["3"] == (None, "3_T.jpg")


def test_dronergbt_reads_points_and_reports_boxes(tmp_path):
    dronergbt_sample(tmp_path / "Train", 7, [(10, 20), (30, 5)])
    dronergbt_sample(tmp_path / "Test", 7, [])
    box = "<annotation><object><bndbox><xmin>4</xmin><ymin>9</ymin></bndbox></object></annotation>"
    write(tmp_path / "Test/GT_/7R.xml", box)
    assert points_by_id(tmp_path, "train") == {"7": [[10, 20], [30, 5]]}
    assert modalities(tmp_path, "train") == {"7": ("7.jpg", "7R.jpg")}
    label = open_dataset(tmp_path).split("test")[0].label()
    assert label.points.tolist() == [[4, 9]]
    assert "bndbox" in label.notes[0]


@pytest.mark.parametrize("truth", ["ground_truth", "ground-truth"])
def test_shanghaitech_is_visible_even_in_greyscale(tmp_path, truth):
    shanghaitech_sample(tmp_path / "train_data", 1, [[1.5, 2], [3, 4]], noise(channels=1), truth)
    shanghaitech_sample(tmp_path / "test_data", 1, [], noise(channels=1), truth)
    assert points_by_id(tmp_path, "train") == {"IMG_1": [[1.5, 2], [3, 4]]}
    assert points_by_id(tmp_path, "test") == {"IMG_1": []}
    assert modalities(tmp_path, "train") == {"IMG_1": ("IMG_1.jpg", None)}


def test_ucf_qnrf(tmp_path):
    ucf_qnrf_sample(tmp_path / "Train", 1, [[1.5, 2], [3, 4]], noise(channels=1))
    write_image(tmp_path / "Train" / "img_0002.jpg", noise(channels=1))
    ucf_qnrf_sample(tmp_path / "Test", 1, [], noise(channels=1))
    assert points_by_id(tmp_path, "train") == {"img_0001": [[1.5, 2], [3, 4]], "img_0002": None}
    assert points_by_id(tmp_path, "test") == {"img_0001": []}
    assert modalities(tmp_path, "test") == {"img_0001": ("img_0001.jpg", None)}
    write(tmp_path / "Test" / "img_0001_ann.mat", "broken")
    with pytest.raises(HeatcountError, match=r"img_0001_ann\.mat is a broken label file"):
        points_by_id(tmp_path, "test")


def test_voc_defaults_and_their_overrides(tmp_path):
    voc_sample(tmp_path, "a", [("PERSON", 10, 20, 20, 40), ("Car", 0, 0, 8, 8), ("rider", 2, 0, 4, 10)])
    assert points_by_id(tmp_path, "all") == {"a": [[15, 22]]}
    assert points_by_id(f"{tmp_path}::class=person+Rider,point=0.5", "all") == {"a": [[15, 30], [3, 5]]}
    assert modalities(tmp_path) == {"a": (None, "a.jpg")}
    assert modalities(f"{tmp_path}::lone=rgb") == {"a": ("a.jpg", None)}


def test_one_colour_image_makes_the_whole_set_visible(tmp_path):
    voc_sample(tmp_path / "train", "a", [])
    voc_sample(tmp_path / "test", "b", [], channels=3)
    assert modalities(tmp_path, "train") == {"a": ("a.jpg", None)}


def test_voc_split_lists_as_windows_saves_them(tmp_path):
    for name in ("a", "b.1", "c"):
        voc_sample(tmp_path, name, [])
    write(tmp_path / "ImageSets/Main/train.txt", "\ufeffa \r\n\r\nb.1\r\n")
    write(tmp_path / "ImageSets/Main/test.txt", "JPEGImages\\c.jpg")
    assert list(points_by_id(tmp_path, "train")) == ["a", "b.1"]
    assert list(points_by_id(tmp_path, "test")) == ["c"]
    write(tmp_path / "ImageSets/Main/test.txt", "gone")
    with pytest.raises(HeatcountError, match=r"test\.txt lists 'gone'"):
        open_dataset(tmp_path)


@pytest.mark.parametrize(
    "names",
    [("x_RGB.jpg", "x_T.png"), ("x_rgb.JPG", "x_t.JPG"), ("x.jpg", "x_T.jpg"), ("visible/x.jpg", "infrared/x.jpg")],
)
def test_folders_of_unlabelled_pairs(tmp_path, names):
    paths = [write_image(tmp_path / name) for name in names]
    (sample,) = open_dataset(tmp_path).training()
    assert (sample.id, sample.rgb, sample.thermal, sample.labeled) == ("x", *paths, False)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("1_GT.json", ""),
        ("1_GT.json", '{"points": [[1, 2]'),
        ("1_GT.json", '{"count": 3}'),
        ("1_GT.json", '{"points": null}'),
        ("1_GT.json", '{"points": [[1, 2], [3]]}'),
        ("1_GT.json", '{"points": [[]]}'),
        ("1_GT.json", '{"points": [[1, NaN]]}'),
        ("1_GT.json", '{"points": [[1, 2, 30, 40]]}'),
        ("1_GT.npy", ""),
        ("1_GT.npy", "not an array"),
        ("1.xml", "<annotation><object>"),
        ("1.xml", "<html></html>"),
        ("1.xml", "<annotation><object><name>person</name></object></annotation>"),
    ],
)
def test_a_broken_label_is_an_error_that_names_it(tmp_path, name, content):
    rgbtcc_sample(tmp_path, 1, None)
    path = write(tmp_path / name, content)
    with pytest.raises(HeatcountError, match=re.escape(f"{path} is a broken label")):
        open_dataset(tmp_path).training()[0].points()


@pytest.mark.parametrize("length", [0, 10, 130, 200])
def test_a_cut_matlab_file_is_an_error_that_names_it(tmp_path, length):
    shanghaitech_sample(tmp_path, 1, [[1, 2]])
    path = tmp_path / "ground_truth/GT_IMG_1.mat"
    write(path, path.read_bytes()[:length])
    with pytest.raises(HeatcountError, match=r"GT_IMG_1\.mat is a broken label"):
        open_dataset(tmp_path).training()[0].points()


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_json_as_windows_saves_it(tmp_path, encoding):
    rgbtcc_sample(tmp_path, 1, None)
    write(tmp_path / "1_GT.json", json.dumps({"points": [[1, 2]]}).encode(encoding))
    assert points_by_id(tmp_path, "all") == {"1": [[1, 2]]}


def test_holdout_takes_every_tenth_from_the_sixth(tmp_path):
    for number in range(100, 130):
        rgbtcc_sample(tmp_path / "train", number, [])
    dataset = open_dataset(f"{tmp_path}::holdout=10")
    assert [sample.id for sample in dataset.split("val")] == ["105", "115", "125"]
    assert len(dataset.training()) == 27


def test_mistakes_in_naming_a_data_set(tmp_path):
    for source, cause in [
        ("nowhere", "not a folder"),
        (tmp_path, "holds no data set"),
        ("x::clas=a", "no such setting"),
    ]:
        with pytest.raises(HeatcountError, match=cause):
            open_dataset(source)
    write_image(tmp_path / "1_T.jpg")
    write_image(tmp_path / "1_T.png")
    with pytest.raises(HeatcountError, match="both belong"):
        open_dataset(tmp_path)


@pytest.mark.parametrize(
    ("name", "sizes", "mean_count", "images"),
    [
        ("msrs", [211, 30, 60], 2.63, (True, True)),
        ("hit-uav", [677, 73, 145], 5.0, (False, True)),
        ("shanghaitech/part_B_final", [400, 316], 124, (True, False)),
        ("dronergbt", [1], 46, (True, True)),
    ],
)
def test_real_data_sets(real_data, name, sizes, mean_count, images):
    dataset = open_dataset(real_data(name))
    test = dataset.split("test")
    assert [len(samples) for samples in dataset.splits.values()] == sizes
    assert np.mean([len(sample.points()) for sample in test]) == pytest.approx(mean_count, rel=0.03)
    assert {(bool(sample.rgb), bool(sample.thermal)) for sample in test} == {images}
