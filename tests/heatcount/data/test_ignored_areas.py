import json

import numpy as np
import pytest
import shapely
from scipy.io import savemat

from heatcount import Counter, evaluate, open_dataset
from heatcount.data.labels import Label
from heatcount.data.polygons import outside_of
from heatcount.scoring.metrics import score_image
from tests.support import TINY_MODEL, noise, write, write_image


def coco(file_name, size, annotations):
    image = {"id": 1, "file_name": file_name, "width": size[0], "height": size[1]}
    categories = [{"id": 1, "name": "person"}, {"id": 2, "name": "car"}]
    annotations = [{"image_id": 1, "category_id": 1} | each for each in annotations]
    return json.dumps({"images": [image], "categories": categories, "annotations": annotations})


def test_boxes_and_crowds_drawn_on_a_larger_image_arrive_in_the_frames_pixels(tmp_path):
    write_image(tmp_path / "1_RGB.jpg", noise(128, 96))
    write_image(tmp_path / "1_T.jpg", noise(64, 48))
    crowds = [{"bbox": [64, 0, 64, 48], "iscrowd": 1}, {"bbox": [0, 0, 9, 9], "iscrowd": 1, "category_id": 2}]
    write(tmp_path / "coco.json", coco("1_RGB.jpg", (128, 96), [{"bbox": [8, 4, 16, 40]}, *crowds]))
    label = open_dataset(tmp_path).split("all")[0].label()
    assert label.points.tolist() == [[8, 4]]
    assert label.boxes.tolist() == [[4, 2, 12, 22]]
    top_right_quarter = np.zeros((48, 64), bool)
    top_right_quarter[:24, 32:] = True
    assert np.array_equal(label.ignored_mask((64, 48)), top_right_quarter)


def test_a_mask_holds_the_pixels_whose_centres_are_inside_and_its_outside_the_rest():
    concave = np.array([[3.2, -4], [70, 10.1], [20.3, 20.2], [41, 44.4], [1.1, 30]])
    x, y = np.meshgrid(np.arange(64) + 0.5, np.arange(48) + 0.5)
    inside = shapely.contains_xy(shapely.Polygon(concave), x, y)
    nobody = np.empty((0, 2))
    assert np.array_equal(Label(nobody, ignored=(concave,)).ignored_mask((64, 48)), inside)
    assert np.array_equal(Label(nobody, ignored=(outside_of(concave),)).ignored_mask((64, 48)), ~inside)


def test_visdrones_ignored_regions_and_the_outside_of_worldexpos_region_are_masked(tmp_path):
    write_image(tmp_path / "visdrone/images/a.jpg")
    write(tmp_path / "visdrone/annotations/a.txt", "0,0,64,12,0,0,0,0\n8,20,16,20,1,1,0,0\n")
    write_image(tmp_path / "expo/test_frame/1/a.jpg")
    (labels := tmp_path / "expo/test_label/1").mkdir(parents=True)
    savemat(labels / "a.mat", {"point_position": [[16, 22]]})
    region = {"maskVerticesXCoordinates": [[0], [64], [64], [0]], "maskVerticesYCoordinates": [[12], [12], [48], [48]]}
    savemat(labels / "roi.mat", region)
    top_quarter = np.zeros((48, 64), bool)
    top_quarter[:12] = True
    for name, split in (("visdrone", "all"), ("expo", "test")):
        label = open_dataset(tmp_path / name).split(split)[0].label()
        assert label.points.tolist() == [[16, 22]]
        assert np.array_equal(label.ignored_mask((64, 48)), top_quarter)


@pytest.mark.parametrize("protocol", ["exact", "paper"])
def test_neither_the_map_nor_the_points_count_in_an_ignored_area(protocol):
    one_person_in_each_cell = np.ones((6, 8), np.float32)
    ignored = np.zeros((48, 64), bool)
    # Two and a half of the eight columns.
    ignored[:, :20] = True
    score = score_image(one_person_in_each_cell, np.array([[19.9, 5], [20, 5]]), (64, 48), protocol, ignored)
    assert (score.predicted, score.actual) == (pytest.approx(6 * 5.5, rel=1e-3), 1)


def test_evaluate_scores_only_what_is_outside_a_crowd(tmp_path):
    image = write_image(tmp_path / "a.jpg")
    left_half = {"bbox": [0, 0, 32, 48], "iscrowd": 1}
    write(tmp_path / "coco.json", coco("a.jpg", (64, 48), [left_half, {"bbox": [40, 4, 16, 40]}]))
    counter = Counter(TINY_MODEL, runtime="onnxruntime")
    (row,) = evaluate(counter, tmp_path).rows()
    left, right = counter.count(rgb=image).grid(columns=2, rows=1)[0]
    assert left > 0
    assert (row["predicted"], row["actual"]) == (pytest.approx(right, rel=1e-5), 1)
