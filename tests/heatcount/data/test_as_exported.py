"""Labels as tools export them, and benchmarks as they are downloaded. Images are 64×48."""

import json

import numpy as np
import pytest
from scipy.io import savemat

from heatcount import HeatcountError, open_dataset
from tests.support import write, write_image

# A person in the box 8, 4 to 24, 44 has their head here.
HEAD = [[16, 8]]
YOLO_BOX = "0.25 0.5 0.25 0.8333333333"
VOC = """<annotation><size><width>{}</width><height>{}</height></size><object><name>person</name>
<bndbox><xmin>{}</xmin><ymin>{}</ymin><xmax>{}</xmax><ymax>{}</ymax></bndbox></object></annotation>"""
VOC_PERSON = VOC.format(64, 48, 8, 4, 24, 44)
CAR_AND_PERSON = f"0 0.9 0.9 0.1 0.1\n1 {YOLO_BOX}"
COCO = {
    "images": [{"id": 1, "file_name": "a.jpg", "width": 64, "height": 48}],
    "categories": [{"id": 1, "name": "person"}],
    "annotations": [{"image_id": 1, "category_id": 1, "bbox": [8, 4, 16, 40]}],
}
IMAGE = object()


def build(folder, files):
    for name, content in files.items():
        if content is IMAGE:
            write_image(folder / name)
        elif name.endswith(".mat"):
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            savemat(folder / name, content)
        else:
            write(folder / name, content if isinstance(content, str) else json.dumps(content))
    return folder


def heads(source):
    """Each split's labelled samples' points."""
    splits = open_dataset(source).splits.items()
    return {name: [each.points().round(4).tolist() for each in samples if each.labeled] for name, samples in splits}


def frame_cells(*frames):
    cells = np.empty((1, len(frames)), object)
    cells[0] = [{"loc": np.array(points, float)} for points in frames]
    return {"frame": cells}


def cvat_image(subset, shape):
    return f'<image name="a.jpg" subset="{subset}" width="64" height="48">{shape}</image>'


def studio_box(label):
    value = {"x": 12.5, "y": 100 / 12, "width": 25, "height": 1000 / 12, "rotation": 0, "rectanglelabels": [label]}
    return {"type": "rectanglelabels", "original_width": 64, "original_height": 48, "value": value}


EXPORTS = {
    "yolo, with a YAML named after the set": (
        {"images/val/a.jpg": IMAGE, "labels/val/a.txt": CAR_AND_PERSON, "gate.yaml": "names: [car, person]"},
        {"val": [HEAD]},
    ),
    "darknet": (
        {"train/a.jpg": IMAGE, "train/a.txt": CAR_AND_PERSON, "train/_darknet.labels": "car\nperson\n"},
        {"train": [HEAD]},
    ),
    "yolo pose, with two numbers for a keypoint": (
        {
            "images/val/a.jpg": IMAGE,
            "labels/val/a.txt": f"0 {YOLO_BOX} 0.25 0.1666666667 0.3 0.9",
            "data.yaml": "names: [person]\nkpt_shape: [2, 2]",
        },
        {"val": [HEAD]},
    ),
    "cvat's yolo, with two subsets": (
        {"obj.names": "car\nperson"}
        | {f"obj_{subset}_data/a.jpg": IMAGE for subset in ("train", "valid")}
        | {"obj_train_data/a.txt": CAR_AND_PERSON, "obj_valid_data/a.txt": ""},
        {"train": [HEAD], "val": [[]]},
    ),
    "a cvat project, with a polygon": (
        {"images/Train/a.jpg": IMAGE, "images/Validation/a.jpg": IMAGE}
        | {
            "annotations.xml": "<annotations>"
            + cvat_image("Train", '<polygon label="person" points="8,4;24,20;16,44"/>')
            + cvat_image("Validation", '<points label="person" points="1,2"/>')
            + "</annotations>"
        },
        {"train": [HEAD], "val": [[[1, 2]]]},
    ),
    "cvat's tracks": (
        {"images/frame_000000.PNG": IMAGE, "images/frame_000001.PNG": IMAGE}
        | {
            "annotations.xml": "<annotations><meta><task><stop_frame>1</stop_frame></task></meta>"
            '<track id="0" label="person"><points frame="0" outside="0" points="16,8"/>'
            '<points frame="1" outside="1" points="16,8"/></track></annotations>'
        },
        {"all": [HEAD, []]},
    ),
    "voc, with cvat's lists": (
        {"JPEGImages/a.jpg": IMAGE, "JPEGImages/b.jpg": IMAGE}
        | {"Annotations/a.xml": VOC_PERSON, "Annotations/b.xml": "<annotation/>"}
        | {"ImageSets/Main/Train.txt": "a", "ImageSets/Main/Validation.txt": "b"},
        {"train": [HEAD], "val": [[]]},
    ),
    "voc, labelled at twice the size": (
        {"JPEGImages/a.jpg": IMAGE, "Annotations/a.xml": VOC.format(128, 96, 16, 8, 48, 88)},
        {"all": [HEAD]},
    ),
    "points with classes": (
        {"a.jpg": IMAGE, "points.csv": "image,x,y,class\na.jpg,16,8,person\na.jpg,1,1,car"},
        {"all": [HEAD]},
    ),
    "roboflow's boxes": (
        {
            "valid/a.jpg": IMAGE,
            "valid/_annotations.csv": "filename,width,height,class,xmin,ymin,xmax,ymax\n"
            "a.jpg,64,48,person,8,4,24,44\na.jpg,64,48,car,1,1,9,9",
        },
        {"val": [HEAD]},
    ),
    "coco 2017": (
        {"val2017/a.jpg": IMAGE}
        | {f"annotations/{kind}_val2017.json": COCO for kind in ("instances", "person_keypoints")}
        | {
            "annotations/captions_val2017.json": {
                "images": COCO["images"],
                "annotations": [{"image_id": 1, "caption": "A gate."}],
            }
        },
        {"val": [HEAD]},
    ),
    "label studio": (
        {
            "images/a.jpg": IMAGE,
            "project-1.json": [
                {
                    "data": {"image": "/data/upload/1/0f3a9c21-a.jpg"},
                    "annotations": [{"result": [studio_box("Person"), studio_box("Car")]}],
                }
            ],
        },
        {"all": [HEAD]},
    ),
    "labelme": (
        {
            "a.jpg": IMAGE,
            "a.json": {
                "shapes": [{"label": "person", "shape_type": "rectangle", "points": [[24, 44], [8, 4]]}],
                "imagePath": "a.jpg",
            },
        },
        {"all": [HEAD]},
    ),
    "via": (
        {
            "a.jpg": IMAGE,
            "via_region_data.json": {
                "a.jpg123": {
                    "filename": "a.jpg",
                    "regions": [{"shape_attributes": {"name": "point", "cx": 16, "cy": 8}, "region_attributes": {}}],
                }
            },
        },
        {"all": [HEAD]},
    ),
    "jhu-crowd++": (
        {"test/images/0007.jpg": IMAGE, "test/gt/0007.txt": "16 8 4 4 1 0\n", "test/image_labels.txt": "0007,1,a,0,0"},
        {"test": [HEAD]},
    ),
    "nwpu-crowd": (
        {"images_part1/0001.jpg": IMAGE, "jsons/0001.json": {"human_num": 1, "points": HEAD}, "val.txt": "0001 1 0"},
        {"val": [HEAD]},
    ),
    "visdrone detection": (
        {"images/a.jpg": IMAGE, "annotations/a.txt": "8,4,16,40,1,1,0,0\n1,1,9,9,1,4,0,0\n"},
        {"all": [HEAD]},
    ),
    "visdrone counting": (
        {"sequences/00001/00001.jpg": IMAGE, "sequences/00001/00002.jpg": IMAGE}
        | {"annotations/00001.txt": "1,16,8\n2,1,2\n", "trainlist.txt": "00001"},
        {"train": [HEAD, [[1, 2]]]},
    ),
    "mall": (
        {"frames/seq_000001.jpg": IMAGE, "frames/seq_000002.jpg": IMAGE, "mall_gt.mat": frame_cells(HEAD, [[1, 2]])},
        {"all": [HEAD, [[1, 2]]]},
    ),
    "ucsd": (
        {
            "ucsdpeds/vidf/vidf1_33_003.y/vidf1_33_003_f001.png": IMAGE,
            "vidf-cvpr/vidf1_33_003_frame_full.mat": frame_cells([[16, 8, 1]]),
        },
        {"train": [HEAD]},
    ),
    "worldexpo": (
        {"test_frame/104207/a.jpg": IMAGE, "test_label/104207/a.mat": {"point_position": HEAD, "point_num": 1}},
        {"test": [HEAD]},
    ),
    "gcc, which gives rows before columns": (
        {"scene_00_0/pngs/7.png": IMAGE, "scene_00_0/jsons/7.json": {"image_info": [[8, 16]]}},
        {"all": [HEAD]},
    ),
}


@pytest.mark.parametrize(("files", "wanted"), EXPORTS.values(), ids=EXPORTS)
def test_every_person_is_read_and_nothing_else(tmp_path, files, wanted):
    assert heads(build(tmp_path, files)) == wanted


@pytest.mark.parametrize(
    ("rgb", "thermal", "labels"),
    [
        ("visible/train/a.jpg", "infrared/train/a.jpg", {"Annotations/a.xml": VOC_PERSON}),
        ("images/visible/train/a.jpg", "images/infrared/train/a.jpg", {"labels/visible/train/a.txt": f"0 {YOLO_BOX}"}),
        ("7_visible.jpg", "7_thermal.jpg", {"7_GT.json": {"points": HEAD}}),
        ("7_RGB.jpg", "7_IR.jpg", {"7_GT.json": {"points": HEAD}}),
        ("DJI_0007_W.JPG", "DJI_0007_T.JPG", {"DJI_0007_GT.json": {"points": HEAD}}),
    ],
)
def test_a_sets_two_images_are_one_sample(tmp_path, rgb, thermal, labels):
    (sample,) = open_dataset(build(tmp_path, {rgb: IMAGE, thermal: IMAGE} | labels)).own_frames()
    assert (sample.rgb, sample.thermal) == (tmp_path / rgb, tmp_path / thermal)
    assert sample.points().round(4).tolist() == HEAD


def test_class_names_are_found_above_the_data(tmp_path):
    files = {"gate/images/val/a.jpg": IMAGE, "gate/labels/val/a.txt": CAR_AND_PERSON}
    build(tmp_path, files | {"gate.yaml": "path: gate\nval: images/val\nnames: [car, person]"})
    assert heads(tmp_path / "gate") == heads(tmp_path) == {"val": [HEAD]}


def test_several_classes_without_names_are_asked_about(tmp_path, cli):
    build(tmp_path, {"images/a.jpg": IMAGE, "labels/a.txt": CAR_AND_PERSON})
    with pytest.raises(HeatcountError, match="--person-class"):
        heads(tmp_path)
    assert cli.json("inspect", tmp_path, "--person-class", "1")["splits"]["all"]["people"]["total"] == 1


def test_whatever_looks_like_data_and_was_not_read_is_reported(tmp_path, cli):
    files = {"train/1_RGB.jpg": IMAGE, "train/1_T.jpg": IMAGE, "train/1_GT.json": {"points": HEAD}}
    unlabeled = {"train/5_RGB.jpg": IMAGE, "train/5_T.jpg": IMAGE}
    unread = {"train/2_GT.json": {"points": []}, "train/3_T.jpg": IMAGE, "train/4.HEIC": "?", "train/1.xml": "<a/>"}
    problems = json.loads(cli.run("inspect", build(tmp_path, files | unlabeled | unread), "--json").out)["problems"]
    text = json.dumps(problems, ensure_ascii=False).replace(str(tmp_path), "")
    for name in ("2_GT.json", "3_T.jpg", "4.HEIC", "1.xml"):
        assert name in text
    assert "5_" not in text
