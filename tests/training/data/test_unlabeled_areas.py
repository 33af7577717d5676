import json

import numpy as np

from heatcount.data import open_dataset
from heatcount.training.data.loading import SampleCache
from tests.support import noise, write, write_image


def test_a_crowd_without_labels_is_hidden_from_every_loss(tmp_path):
    write_image(tmp_path / "street.png", noise(64, 48))
    boxes = [([4, 4, 8, 18], 0), ([40, 10, 4, 10], 0), ([32, 0, 32, 48], 1)]
    record = {
        "images": [{"id": 1, "file_name": "street.png", "width": 64, "height": 48}],
        "categories": [{"id": 1, "name": "person"}],
        "annotations": [{"image_id": 1, "category_id": 1, "bbox": box, "iscrowd": crowd} for box, crowd in boxes],
    }
    write(tmp_path / "instances.json", json.dumps(record))
    (sample,) = open_dataset(tmp_path).training()

    pair, points, sizes = SampleCache(max_side=64, capacity_bytes=0).read(sample)
    assert np.array_equal(pair.rgb[:, :32], noise(64, 48)[:, :32])
    assert (pair.rgb[:, 32:] == 114).all()
    assert (points.tolist(), sizes.tolist()) == ([[8, 5.8]], [12])
