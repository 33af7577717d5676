import json

import numpy as np
import shapely

from heatcount import open_dataset
from heatcount.data.labels import Label
from heatcount.data.polygons import outside_of
from tests.support import noise, write, write_image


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
