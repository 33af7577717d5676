"""`adapt` as a job, in a child process."""

import json
from pathlib import Path

import psutil
import pytest

from tests.adaptation.test_adapt import camera
from tests.support import COMMAND, assert_problem, finished, serving, wait_for, zipped


def submit(client, folder, **fields):
    return client.post("/v1/adaptations", data=fields, files={"dataset": ("gate.zip", zipped(folder))})


def test_a_zip_with_one_label_is_refused_at_once(server, tmp_path):
    assert "Only one of its frames" in assert_problem(submit(server, camera(tmp_path, 1, 2)), 422, "dataset")


def test_a_set_without_frames_is_refused_at_once(server):
    set_id = server.post("/v1/sets", json={"name": "gate"}).json()["id"]
    assert "no frames" in assert_problem(server.post("/v1/adaptations", data={"set": set_id}), 422, "set")


def test_cancelling_ends_the_child_and_the_server_never_loads_torch(server, synthetic):
    address = submit(server, synthetic / "train").headers["Location"]
    wait_for(lambda: server.get(address).json()["activity"], server.process)
    process = psutil.Process(server.process.pid)
    assert len(process.children()) == 1
    assert server.post(f"{address}/cancel").json()["status"] == "cancelled"
    wait_for(lambda: not process.children(), server.process)
    assert not [mapped for mapped in process.memory_maps() if "libtorch" in Path(mapped.path).name]


@pytest.mark.slow
def test_deleting_a_set_ends_its_adaptation_and_removes_its_pictures(server, synthetic):
    set_id = server.post("/v1/sets", json={"name": "gate"}).json()["id"]
    files = {"files": ("gate.zip", zipped(synthetic / "train"))}
    finished(server, server.post("/v1/collections", data={"set": set_id}, files=files).json())
    job = server.post("/v1/adaptations", data={"set": set_id}).json()
    process = psutil.Process(server.process.pid)
    wait_for(process.children, server.process)
    jobs = server.get(f"/v1/sets/{set_id}/jobs").json()["jobs"]
    assert [each["kind"] for each in jobs] == ["adaptation", "collection"]
    work = server.log.parent / "state/work" / job["id"]
    assert list(work.rglob("*.png"))

    server.delete(f"/v1/sets/{set_id}").raise_for_status()
    assert [server.get(f"/v1/jobs/{each['id']}").status_code for each in jobs] == [404, 404]
    wait_for(lambda: not process.children() and not work.exists(), server.process)


@pytest.mark.slow
def test_it_goes_on_after_the_server_is_killed(tmp_path):
    with serving([*COMMAND, "serve"], tmp_path / "log") as client:
        job = submit(client, camera(tmp_path / "site", labeled=20), minutes=3, name="mine").json()
        wait_for(lambda: "Trial 2" in (client.get(f"/v1/jobs/{job['id']}").json()["activity"] or ""), client.process)
        (child,) = psutil.Process(client.process.pid).children()
        client.process.kill()
        child.wait(60)
    with serving([*COMMAND, "serve"], tmp_path / "log") as client:
        result = finished(client, job)["result"]
        assert (result["model"], result["labeled"]) == ("mine", 20)
        assert client.get("/v1/models").json()["models"][1]["origin"]["scores"]["after"] == result["after"]
        assert client.get(f"/v1/adaptations/{job['id']}/frames/0/after.jpg").headers["content-type"] == "image/jpeg"
    messages = [json.loads(line)["message"] for line in client.log.read_text().splitlines()]
    assert any("Exporting" in message for message in messages)
    assert not any("Trial 1" in message for message in messages)
