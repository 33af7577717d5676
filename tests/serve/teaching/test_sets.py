"""Collecting frames, labelling them, and taking the labels away again."""

import io
import json
import zipfile

import numpy as np
import pytest

from heatcount.data import open_dataset
from heatcount.errors import HeatcountError
from heatcount.imaging.pair import Pair
from heatcount.serve.sets.frame_sets import FrameSets
from tests.support import assert_problem, finished, noise, record, write_image, zipped


def collect(client, uploads, **fields):
    """The new set's address, and the job that filled it."""
    set_id = client.post("/v1/sets", json={"name": '=../"gate"'}).json()["id"]
    files = [("files", each) for each in uploads.items()]
    job = client.post("/v1/collections", data={"set": set_id, **fields}, files=files).raise_for_status().json()
    return f"/v1/sets/{set_id}", finished(client, job)


def downloaded(client, address, form, folder):
    zipfile.ZipFile(io.BytesIO(client.get(f"{address}/download", params={"format": form}).content)).extractall(folder)
    return open_dataset(folder)


@pytest.fixture(scope="module")
def images(synthetic):
    return {path.name: path.read_bytes() for path in (synthetic / "test").glob("*.jpg")}


def test_images_and_a_video_are_collected_and_a_broken_file_is_named(server, images, tmp_path):
    video = record(tmp_path / "clip_T.avi", [noise(seed=seed) for seed in range(3)], 5)
    address, job = collect(server, images | {video.name: video.read_bytes(), "z_T.jpg": b"words"}, suggest=3)
    assert (job["result"]["added"], job["result"]["suggested"]) == (4 + 3, 3)
    assert ["z_T.jpg" in fault for fault in job["result"]["faults"]] == [True]
    frames = server.get(address).json()["items"]
    assert [frame["images"] for frame in frames] == [["rgb", "thermal"]] * 4 + [["thermal"]] * 3
    assert not any(frame["confirmed"] for frame in frames)


def test_an_empty_image_and_a_cut_video_are_named_and_the_rest_is_kept(server, tmp_path):
    video = record(tmp_path / "clip_T.avi", [noise(seed=seed) for seed in range(10)], 5).read_bytes()
    good = write_image(tmp_path / "good.png").read_bytes()
    _, job = collect(server, {"good.png": good, "empty.png": b"", "clip_T.avi": video[: len(video) // 2]})
    assert 1 < job["result"]["added"] < 1 + 10
    assert {fault.split()[0] for fault in job["result"]["faults"]} == {"empty.png", "clip_T.avi"}


def test_a_frame_with_an_unlabelled_crowd_is_not_confirmed(server, tmp_path):
    person = {"id": 1, "image_id": 1, "category_id": 1, "bbox": [10, 10, 5, 10]}
    labels = {
        "images": [{"id": 1, "file_name": "1.png", "width": 64, "height": 48}],
        "annotations": [person, person | {"id": 2, "bbox": [30, 10, 20, 20], "iscrowd": 1}],
        "categories": [{"id": 1, "name": "person"}],
    }
    uploads = {"1.png": write_image(tmp_path / "1.png").read_bytes(), "labels.json": json.dumps(labels).encode()}
    address, job = collect(server, uploads)
    (frame,) = server.get(address).json()["items"]
    assert (frame["people"], frame["confirmed"]) == (1, False)
    assert "leaves out a crowd" in job["result"]["faults"][-1]


@pytest.mark.parametrize("form", ["heatcount", "coco"])
def test_only_confirmed_frames_are_labelled_in_a_download(server, images, tmp_path, form):
    address, _ = collect(server, images)
    frames = server.get(address).json()["items"]
    labels = [([[10.5, 20], [127, 95]], True), ([], True), ([[5, 5]], False)]
    for frame, (points, confirmed) in zip(frames, labels, strict=False):
        label = {"points": points, "confirmed": confirmed, "revision": 0}
        server.put(f"{address}/frames/{frame['id']}", json=label).raise_for_status()
    dataset = downloaded(server, address, form, tmp_path)
    samples = dataset.own_frames()
    # The frame that was confirmed as empty raises no question.
    dataset.check_labels(samples)
    assert [sample.points().tolist() for sample in samples if sample.labeled] == [[[10.5, 20], [127, 95]], []]
    assert [bool(sample.rgb and sample.thermal) for sample in samples] == [True] * 4


def test_a_labelled_set_comes_back_with_its_labels_and_splits(server, synthetic, tmp_path):
    address, _ = collect(server, {"set.zip": zipped(synthetic)})
    returned = downloaded(server, address, "heatcount", tmp_path)
    for split, samples in open_dataset(synthetic).splits.items():
        for sent, back in zip(samples, returned.splits[split], strict=True):
            np.testing.assert_allclose(back.points(), sent.points(), atol=0.051)


def test_a_change_from_an_older_reading_is_refused(server, images):
    address, _ = collect(server, images)
    frame = f"{address}/frames/{server.get(address).json()['items'][0]['id']}"
    first = {"points": [[1, 2]], "confirmed": False, "revision": 0}
    assert server.put(frame, json=first).json()["revision"] == 1
    assert server.put(frame, json=first).json()["revision"] == 1
    assert "another window" in assert_problem(server.put(frame, json=first | {"points": []}), 409, "revision")
    assert_problem(server.put(frame, json=first | {"points": [[129, 2]], "revision": 1}), 422, "points")
    assert server.get(frame).json()["points"] == [[1, 2]]


@pytest.mark.parametrize("content", [b"", b"words" * 1000])
def test_an_emptied_or_damaged_database_is_named_and_no_picture_goes(tmp_path, content):
    sets = FrameSets(tmp_path, most_mb=1)
    sets.add_frame(sets.create("gate").id, "1", "all", Pair(noise(), None), np.empty((0, 2)), confirmed=True)
    sets.close()
    (tmp_path / "sets.sqlite").write_bytes(content)
    with pytest.raises(HeatcountError, match=r"sets\.sqlite"):
        FrameSets(tmp_path, most_mb=1)
    assert len(list(tmp_path.rglob("*.png"))) == 1
    assert (tmp_path / "sets.sqlite").read_bytes() == content


def test_a_deleted_set_leaves_nothing(server, images):
    address, job = collect(server, images)
    assert server.delete(address).status_code == 204
    assert not (server.log.parent / "state/sets" / job["set"]).exists()
    assert_problem(server.get(address), 404, "set")
