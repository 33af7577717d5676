"""Images without marks: nobody is there, or nobody labelled them."""

import json

import pytest

from heatcount import Counter, HeatcountError, evaluate, open_dataset
from tests.support import QUICK, TINY_MODEL, noise, write, write_image

BOX = "0 0.25 0.5 0.25 0.8"
CVAT = """<annotations><image name="a.jpg"><points label="person" points="16,8"/></image>
<image name="b.jpg">{}</image></annotations>"""
VOC = "<annotation><object><name>person</name><bndbox>{}</bndbox></object></annotation>".format(
    "<xmin>8</xmin><ymin>4</ymin><xmax>24</xmax><ymax>44</ymax>"
)
COCO = {
    "images": [{"id": 1, "file_name": "a.jpg"}, {"id": 2, "file_name": "b.jpg"}],
    "categories": [{"id": 1, "name": "person"}],
    "annotations": [{"image_id": 1, "category_id": 1, "bbox": [8, 4, 16, 40]}],
}
VIA = {
    "a": {"filename": "a.jpg", "regions": [{"shape_attributes": {"name": "point", "cx": 16, "cy": 8}}]},
    "b": {"filename": "b.jpg", "regions": []},
}
TRACKS = """<annotations><meta><task><stop_frame>1</stop_frame></task></meta>
<track label="person"><points frame="0" outside="0" points="16,8"/></track></annotations>"""
# In each, the first image has one person and the second has no marks.
DOUBTFUL = {
    "cvat": ("a.jpg b.jpg", {"annotations.xml": CVAT.format("")}),
    "cvat's tracks": ("frame_000000.jpg frame_000001.jpg", {"annotations.xml": TRACKS}),
    "cvat's yolo": (
        "obj_train_data/a.jpg obj_train_data/b.jpg",
        {"obj_train_data/a.txt": BOX, "obj_train_data/b.txt": ""},
    ),
    "cvat's voc": (
        "JPEGImages/a.jpg JPEGImages/b.jpg",
        {"Annotations/a.xml": VOC, "Annotations/b.xml": "<annotation/>", "labelmap.txt": "person:::"},
    ),
    "coco": ("a.jpg b.jpg", {"coco.json": json.dumps(COCO)}),
    "via": ("a.jpg b.jpg", {"via.json": json.dumps(VIA)}),
    "ultralytics, half labelled": (
        "images/a.jpg images/b.jpg",
        {"labels/a.txt": BOX, "data.yaml": "train: images\nnames: [person]"},
    ),
    "ultralytics, with a misnamed label": (
        "images/val/a.jpg images/val/b.jpg",
        {"labels/val/a.txt": BOX, "labels/val/b.jpg.txt": BOX},
    ),
}
CERTAIN = {
    "cvat, with a tag": ("a.jpg b.jpg", {"annotations.xml": CVAT.format('<tag label="empty"/>')}),
    "cvat, with a car": ("a.jpg b.jpg", {"annotations.xml": CVAT.format('<points label="car" points="1,1"/>')}),
    "roboflow's coco": ("a.jpg b.jpg", {"coco.json": json.dumps(COCO | {"info": {"url": "https://roboflow.com"}})}),
    "an empty yolo file": ("a.jpg b.jpg", {"a.txt": BOX, "b.txt": ""}),
    "an ultralytics background": ("images/val/a.jpg images/val/b.jpg", {"labels/val/a.txt": BOX}),
}


@pytest.fixture(scope="module")
def counter():
    return Counter(TINY_MODEL, runtime="onnxruntime")


def build(folder, images, files):
    for name in images.split():
        write_image(folder / name)
    for name, text in files.items():
        write(folder / name, text)
    return folder


def scored(counter, data):
    return [row["actual"] for row in evaluate(model=counter, data=data).rows()]


@pytest.mark.parametrize("export", DOUBTFUL.values(), ids=DOUBTFUL)
def test_scoring_asks_and_follows_the_answer(counter, tmp_path, export):
    build(tmp_path, *export)
    with pytest.raises(HeatcountError, match=r"1 of 2 images have no marks.*::empty=nobody.*::empty=unlabeled"):
        scored(counter, tmp_path)
    assert scored(counter, f"{tmp_path}::empty=nobody") == [1, 0]
    assert scored(counter, f"{tmp_path}::empty=unlabeled") == [1]


@pytest.mark.parametrize("export", CERTAIN.values(), ids=CERTAIN)
def test_no_question_is_asked_where_the_files_say(counter, tmp_path, export):
    assert scored(counter, build(tmp_path, *export)) == [1, 0]


def test_training_and_adapting_ask_and_inspect_tells(cli, tmp_path):
    data = build(tmp_path / "data", *DOUBTFUL["cvat"])
    assert "empty=unlabeled" in cli.error("train", data, *QUICK, "--steps", 1, "--out", tmp_path / "run")
    assert "empty=unlabeled" in cli.error("adapt", data, "--out", tmp_path / "adapted")
    assert [problem["code"] for problem in cli.json("inspect", data)["problems"]] == ["maybe_unlabeled"]


def test_ultralytics_backgrounds_are_reported_and_a_split_without_labels_has_none(tmp_path):
    train = [f"images/train/{number}.jpg" for number in range(5)]
    labels = {f"labels/train/{number}.txt": BOX for number in range(4)}
    dataset = open_dataset(build(tmp_path, " ".join([*train, "images/test/9.jpg"]), labels))
    dataset.check_labels(dataset.split("train"))
    assert [len(sample.points()) for sample in dataset.split("train")] == [1, 1, 1, 1, 0]
    assert [warning.code for warning in dataset.warnings(dataset.split("train"))] == ["backgrounds"]
    assert not dataset.split("test")[0].labeled


def test_marks_on_the_visible_image_stay_where_the_thermal_one_is_listed_without_any(counter, tmp_path):
    text = CVAT.format("").replace("a.jpg", "1_RGB.jpg").replace("b.jpg", "1_T.jpg")
    assert scored(counter, build(tmp_path, "1_RGB.jpg 1_T.jpg", {"annotations.xml": text})) == [1]


def test_suggest_offers_a_frame_that_may_be_unlabelled(cli, tmp_path):
    build(tmp_path, *DOUBTFUL["cvat"])
    write_image(tmp_path / "b.jpg", noise(seed=1) // 4)
    assert cli.json("suggest", tmp_path, "--frames", 1, "--model", TINY_MODEL)["frames"] == [str(tmp_path / "b.jpg")]
