"""Adding, promoting and rolling back models while the server runs."""

import hashlib
import json
from concurrent.futures import ThreadPoolExecutor
from threading import Event

import numpy as np
import onnx
import pytest

from heatcount import Counter
from tests.support import COMMAND, TINY_MODEL, assert_problem, finished, noise, record, serving, wait_for, write

SERVE = [*COMMAND, "serve", "--runtime", "onnxruntime"]


def add(client, name, content=None, **options):
    files = {"model": ("mine.onnx", TINY_MODEL.read_bytes() if content is None else content)}
    return client.post("/v1/models", data={"name": name}, files=files, **options)


def promote(client, name):
    return client.put("/v1/default-model", json={"name": name}).raise_for_status().json()


def counted_by(client, files):
    return client.post("/v1/count", files=files).raise_for_status().json()["model"]


def test_a_promotion_outlasts_a_restart_and_rolls_back(files, tmp_path):
    name = "北門 <b>..2"
    with serving(SERVE, tmp_path / "log") as client:
        added = add(client, name)
        assert added.status_code == 201
        assert added.json()["sha256"] == hashlib.sha256(TINY_MODEL.read_bytes()).hexdigest()
        assert promote(client, name)["previous"] == "default"
        assert "in use, as the default" in assert_problem(client.delete(f"/v1/models/{name}"), 409, "name")
    assert not [path for path in tmp_path.rglob("*") if "北門" in path.name]
    with serving(SERVE, tmp_path / "log") as client:
        wait_for(lambda: client.get("/readyz").status_code == 200, client.process)
        assert counted_by(client, files) == name
        assert client.get("/v1/models").json()["models"][1]["origin"]["description"] == "Uploaded as mine.onnx"
        assert client.post("/v1/rollback").json()["default"] == "default"
        assert counted_by(client, files) == "default"
        assert_problem(client.post("/v1/rollback"), 409)
        assert client.delete(f"/v1/models/{name}").status_code == 204
        assert_problem(client.delete(f"/v1/models/{name}"), 404, "model")
    assert not list((tmp_path / "state").rglob("*.onnx"))


def test_one_camera_gets_its_own_model_and_rolls_back(tmp_path):
    video = record(tmp_path / "gate.avi", [noise(seed=seed) for seed in range(5)], 5)
    site = write(tmp_path / "site.yaml", json.dumps({"cameras": {"gate": {"thermal": str(video), "every": 0.2}}}))
    with serving([*SERVE, "--site", site], tmp_path / "log") as client:
        add(client, "own").raise_for_status()
        client.put("/v1/cameras/gate/model", json={"name": "own"}).raise_for_status()
        wait_for(lambda: client.get("/v1/cameras/gate").json()["model"] == "own", client.process)
        assert client.get("/v1/models").json()["default"] == "default"
        assert "the camera gate" in assert_problem(client.delete("/v1/models/own"), 409, "name")

        set_id = client.post("/v1/sets", json={"name": "gate"}).json()["id"]
        job = client.post("/v1/collections", data={"set": set_id, "camera": "gate", "seconds": 3}).json()
        assert finished(client, job)["result"]["added"] == client.get(f"/v1/sets/{set_id}").json()["frames"] > 0

        client.post("/v1/rollback", json={"camera": "gate"}).raise_for_status()
        wait_for(lambda: client.get("/v1/cameras/gate").json()["model"] == "default", client.process)


def test_promotions_under_load_fail_no_request_and_each_answer_is_its_models(server, files):
    add(server, "busy").raise_for_status()
    models = {"default": None, "busy": TINY_MODEL}
    wanted = {name: Counter(path, runtime="onnxruntime").count(**files).count for name, path in models.items()}
    stop = Event()

    def count_until_stopped():
        answers = []
        while not stop.is_set():
            answers.append(server.post("/v1/count", files=files).raise_for_status().json())
        return answers

    # This thread is the sixteenth client.
    with ThreadPoolExecutor(15) as pool:
        clients = [pool.submit(count_until_stopped) for _ in range(15)]
        try:
            for name in ["busy", "default"] * 5:
                promote(server, name)
                assert counted_by(server, files) == name
        finally:
            stop.set()
    for answer in (answer for client in clients for answer in client.result()):
        assert answer["count"] == pytest.approx(wanted[answer["model"]], abs=0.01)


def with_outside_weights(folder):
    model = onnx.load(TINY_MODEL)
    onnx.save(model, folder / "m.onnx", save_as_external_data=True, location="weights", size_threshold=0)
    return (folder / "m.onnx").read_bytes()


def counting_nan(_):
    model = onnx.load(TINY_MODEL)
    for tensor in model.graph.initializer:
        if tensor.data_type == onnx.TensorProto.FLOAT and len(tensor.dims) == 4:
            tensor.CopyFrom(onnx.numpy_helper.from_array(onnx.numpy_helper.to_array(tensor) * np.inf, tensor.name))
    return model.SerializeToString()


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (with_outside_weights, "weights in other files"),
        (counting_nan, "failed its trial"),
        (lambda _: TINY_MODEL.read_bytes()[:5000], "failed its trial"),
    ],
)
def test_a_bad_model_is_refused_with_the_cause_and_changes_nothing(server, tmp_path, make, cause):
    before = server.get("/v1/models").json()
    detail = assert_problem(add(server, "bad", make(tmp_path)), 422, "model")
    assert cause in detail and str(server.log.parent) not in detail
    assert server.get("/v1/models").json() == before


@pytest.mark.parametrize(("name", "status"), [("../up", 422), ("a\nb", 422), ("x" * 65, 422), ("default", 409)])
def test_a_name_that_is_taken_or_could_not_stand_in_a_route_is_refused(server, name, status):
    assert_problem(add(server, name), status, "name")


@pytest.mark.parametrize("headers", [{"Origin": "http://example.org"}, {"Sec-Fetch-Site": "cross-site"}])
def test_another_sites_page_changes_nothing(server, headers):
    assert_problem(add(server, "theirs", headers=headers), 403)
    assert_problem(server.put("/v1/default-model", json={"name": "default"}, headers=headers), 403)
    assert_problem(server.post("/v1/sets", json={"name": "theirs"}, headers=headers), 403)
    assert_problem(server.post("/v1/adaptations", data={"set": "any"}, headers=headers), 403)
