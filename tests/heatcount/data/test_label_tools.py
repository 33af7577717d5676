import json

import numpy as np
import pytest

from heatcount import HeatcountError, open_dataset
from heatcount.imaging.alignment import Alignment
from heatcount.training.checkpoint import read_metadata
from tests.support import QUICK, noise, write, write_image

# A 64×48 image with a person in the box 8, 4 to 24, 44, and one with nobody.
WANTED = {"a": [[16, 8]], "b": []}
COCO = json.dumps(
    {
        "images": [{"id": n, "file_name": f"{name}.jpg", "width": 64, "height": 48} for n, name in enumerate("ab")],
        "categories": [{"id": 3, "name": "Person"}, {"id": 1, "name": "car"}],
        "annotations": [{"image_id": 0, "category_id": kind, "bbox": [8, 4, 16, 40]} for kind in (3, 1)],
    }
)
CVAT = """<annotations><image name="a.jpg" width="64" height="48"><points label="person" points="16,8"/>
<box label="car" xtl="1" ytl="1" xbr="9" ybr="9"/></image><image name="b.jpg" width="64" height="48"/></annotations>"""
BOX, POLYGON = "0.25 0.5 0.25 0.8333333333", "0.125 0.0833333333 0.375 0.5 0.25 0.9166666667"


def points(source, split=None):
    dataset = open_dataset(source)
    samples = dataset.split(split or dataset.default_test_split())
    return {sample.id: sample.points().round(5).tolist() for sample in samples if sample.labeled}


@pytest.mark.parametrize(
    ("images", "files"),
    [
        ("test", {"test/_annotations.coco.json": COCO}),
        ("images", {"annotations/instances_default.json": COCO}),
        ("images/default", {"annotations/instances_default.json": COCO}),
        ("val2017", {"annotations/instances_val2017.json": COCO, "notes.json": "{}"}),
        ("images", {"annotations.xml": CVAT}),
        (".", {"annotations.xml": CVAT}),
        (".", {"points.csv": "image,x,y\na.jpg,16,8\nb.jpg,,\n", "flight.csv": "time,height\n1,2"}),
        ("images", {"labels.csv": "\ufeffCounted at the gate\r\n\r\nY; X ;File name\r\n8,0;16;C:\\pics\\A.JPG\r\n;;b"}),
        ("images", {"labels/a.txt": f"2 {BOX}\n", "labels/b.txt": ""}),
        (
            "images/test",
            {
                "labels/test/a.txt": f"1 {BOX}\n0 {BOX}",
                "labels/test/b.txt": "",
                "data.yaml": "names: {0: car, 1: person}",
            },
        ),
        (
            "test/images",
            {"test/labels/a.txt": f"1 {POLYGON}", "test/labels/b.txt": "", "data.yaml": "names: [car, person]"},
        ),
        (
            "obj_train_data",
            {"obj_train_data/a.txt": f"1 {BOX}", "obj_train_data/b.txt": "", "obj.names": "car\nperson\n"},
        ),
    ],
)
def test_each_tools_export_gives_the_same_points(tmp_path, images, files):
    for name in "abc":
        write_image(tmp_path / images / f"{name}.jpg")
    for name, text in files.items():
        write(tmp_path / name, text)
    # In Ultralytics' layout, the image without a label file is a background.
    background = {"c": []} if "data.yaml" in files else {}
    assert points(tmp_path) == WANTED | background


def test_labels_drawn_on_the_visible_image_move_to_the_thermal_frame(tmp_path):
    write_image(tmp_path / "set/1_RGB.jpg", noise(128, 96))
    write_image(tmp_path / "set/1_T.jpg")
    write(tmp_path / "set/points.csv", "image,x,y\n1_RGB.jpg,40,30\n1_RGB.jpg,120,30")
    assert points(tmp_path / "set") == {"1": [[20, 15], [60, 15]]}
    Alignment(rgb_size=(128, 96), thermal_size=(64, 48), thermal_to_rgb=[[1, 0, 32], [0, 1, 24]]).save(
        tmp_path / "a.json"
    )
    assert points(f"{tmp_path}/set::alignment={tmp_path}/a.json") == {"1": [[8, 6]]}
    write(tmp_path / "set/points.csv", "image,x,y\n1,40,30")
    assert points(tmp_path / "set") == {"1": [[40, 30]]}


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("points.csv", "image,x,y\na.jpg,16,5,8", "line 2 has more cells"),
        ("points.csv", "image,x,y\na.jpg,16,", "line 2: y is ''"),
        ("points.csv", "a.jpg,16,8", "no header"),
        ("points.csv", "image,x,y\nz.jpg,16,8", "none of the images"),
        ("a.txt", "0 16 24 16 40", "line 1 is not"),
        ("coco.json", COCO[:-9], "broken label file"),
        ("coco.json", COCO.replace('"width": 64, "height": 48', '"width": 48, "height": 64'), "EXIF"),
        ("annotations.xml", "<annotations><track/></annotations>", "CVAT for images"),
    ],
)
def test_a_broken_export_is_explained(tmp_path, name, text, cause):
    write_image(tmp_path / "a.jpg")
    write(tmp_path / name, text)
    with pytest.raises(HeatcountError, match=cause):
        points(tmp_path)


def test_training_on_raw_frames_hands_its_range_to_counting(cli, tmp_path):
    (tmp_path / "set").mkdir()
    np.save(tmp_path / "set/1_T.npy", noise(64, 64, channels=1) / 10)
    write(tmp_path / "set/points.csv", "image,x,y\n1,40,30")
    cli.ok("train", f"{tmp_path}/set::range=-5:40", *QUICK, "--steps", "1", "--out", tmp_path / "run")
    assert read_metadata(tmp_path / "run").preprocessing.thermal_range == (-5, 40)
    counted = cli.json("count", "--thermal", tmp_path / "set/1_T.npy", "--model", tmp_path / "run")
    assert counted["inputs"]["thermal"]["range"] == [-5, 40]


def test_other_files_are_not_taken_for_labels_and_accents_match_in_either_form(tmp_path):
    write_image(tmp_path / "cafe\u0301.jpg")
    write(tmp_path / "cafe\u0301.txt", "The terrace at noon")
    write(tmp_path / "labels.csv", "image,weather\ncaf\xe9.jpg,sun")
    assert points(tmp_path) == {}
    write(tmp_path / "points.csv", "image,x,y\ncaf\xe9.jpg,1,2")
    assert points(tmp_path) == {"cafe\u0301": [[1, 2]]}
