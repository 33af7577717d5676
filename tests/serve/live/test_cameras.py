"""One server with real streams, a real broker and a webhook."""

import csv
import json
import shutil
import time
from contextlib import ExitStack
from datetime import datetime
from urllib.parse import quote

import cv2
import numpy as np
import pytest
from prometheus_client.parser import text_string_to_metric_families

from benchmarks.live_rig import PASSWORD, USER, RtspServer, crowd_frames, publishing, write_clip
from heatcount.bundled import LITE_ONNX
from tests.live_support import FPS, SIZE, Broker, Receiver, program, served_site, silent_server, until
from tests.support import assert_problem, polygons, write

ODD_NAME = "<b>é #1?"
WHOLE = [[0, 0], [320, 0], [320, 256], [0, 256]]


def halves():
    return polygons(left=[[0, 0], [163, 0], [151, 256], [0, 256]], right=[[163, 0], [320, 0], [320, 256], [151, 256]])


@pytest.fixture(scope="module")
def site(tmp_path_factory, clips):
    program("mediamtx")
    program("ffmpeg")
    folder = tmp_path_factory.mktemp("site")
    write(folder / "halves.geojson", json.dumps(halves()))
    shutil.copy(LITE_ONNX, folder / "own.onnx")
    write_clip(folder / "frozen.mp4", crowd_frames("thermal", SIZE, FPS, 1, speed=0, noise=0), FPS)
    with ExitStack() as stack:
        rtsp = stack.enter_context(RtspServer(folder))
        broker = stack.enter_context(Broker(folder))
        receiver = stack.enter_context(Receiver().listening())
        subscriber = stack.enter_context(broker.subscriber())
        silent_port = stack.enter_context(silent_server())
        for modality in ("rgb", "thermal"):
            rtsp.publish(f"locked-{modality}", clips[modality])
        gate = {
            "rgb": rtsp.address("locked-rgb", f"{USER}:{PASSWORD}@"),
            "thermal": rtsp.address("locked-thermal", f"{USER}@"),
            "password_env": "GATE_PASSWORD",
            "regions": "halves.geojson",
            "every": 0.5,
            "down_for": 0,
        }
        cameras = {
            "gate": gate,
            "dead": {"rgb": f"rtsp://{USER}:{PASSWORD}@127.0.0.1:{silent_port}/1", "timeout": 600},
            "refused": {"rgb": rtsp.address("locked-rgb", f"{USER}:s3cr#t@")},
            "frozen": {"thermal": "frozen.mp4", "frozen_after": 2},
            "covered": {"rgb": str(clips["covered"])},
            ODD_NAME: {"thermal": str(clips["thermal"]), "every": 3600, "model": "own.onnx"},
        }
        keys = {"cameras": cameras, "webhook": receiver.url, "mqtt": {"host": "127.0.0.1", "port": broker.port}}
        env = {"GATE_PASSWORD": PASSWORD, "HEATCOUNT_API_KEY": "sesame"}
        client = stack.enter_context(served_site(folder, keys, "--model", "default=lite", env=env))
        vars(client).update(folder=folder, rtsp=rtsp, receiver=receiver, subscriber=subscriber)
        yield client


def people_gauges(site):
    families = text_string_to_metric_families(site.get("/metrics").text)
    (people,) = (family for family in families if family.name == "heatcount_people")
    return {(sample.labels["camera"], sample.labels["region"]): sample.value for sample in people.samples}


def seconds(text):
    assert text.endswith("Z")
    return datetime.fromisoformat(text).timestamp()


def test_a_pair_is_counted_beside_dead_cameras_and_nobody_twice(site):
    gate = site.camera("gate", state="live", modality="both")
    assert 3 < gate["count"] < 30 and gate["interval"][0] < gate["count"] < gate["interval"][1]
    assert gate["regions"]["left"]["count"] + gate["regions"]["right"]["count"] == pytest.approx(gate["count"])
    until(lambda: {("gate", ""), ("gate", "left"), ("gate", "right")} <= people_gauges(site).keys())
    listed = site.get("/v1/cameras").json()["cameras"]
    assert [camera["name"] for camera in listed] == ["gate", "dead", "refused", "frozen", "covered", ODD_NAME]
    picture = site.get("/v1/cameras/gate/snapshot.jpg")
    assert picture.headers["content-type"] == "image/jpeg"
    assert cv2.imdecode(np.frombuffer(picture.content, np.uint8), cv2.IMREAD_COLOR).shape == (256, 320, 3)


@pytest.mark.parametrize(
    ("name", "state"), [("dead", "connecting"), ("refused", "offline"), ("frozen", "frozen"), ("covered", "obscured")]
)
def test_unless_it_is_live_a_camera_has_no_count_anywhere(site, name, state):
    status = site.camera(name, state=state)
    assert (status["count"], status["steady"], status["interval"]) == (None, None, None)
    assert (name, "") not in people_gauges(site)
    until(lambda: site.subscriber.of(f"heatcount/{name}/state")[-1:] == [state])
    assert site.subscriber.of(f"heatcount/{name}/count")[-1] == "None"
    assert site.subscriber.of(f"heatcount/{name}/availability")[-1] == "offline"
    after = seconds(status["time"]) + 1
    assert site.get(f"/v1/cameras/{name}/history", params={"start": after, "end": after + 999}).json()["points"] == []


def test_events_begin_with_each_state_and_go_on_with_counts_and_alerts(site):
    address = f"/v1/cameras/{quote(ODD_NAME)}/layout"
    events = []
    with site.stream("GET", "/v1/events") as stream:
        assert stream.headers["content-type"].startswith("text/event-stream")
        site.put(address, json={"regions": polygons(), "alerts": [{"above": 1}]}).raise_for_status()
        deadline = time.monotonic() + 120
        for line in stream.iter_lines():
            assert time.monotonic() < deadline
            if line.startswith("event: "):
                kind = line.removeprefix("event: ")
            elif line.startswith("data: "):
                events.append((kind, json.loads(line.removeprefix("data: "))))
                if kind == "alert" and events[-1][1]["camera"] == ODD_NAME:
                    break
    assert [kind for kind, _ in events[:6]] == ["state"] * 6
    assert any(kind == "count" and status["count"] > 1 for kind, status in events)
    assert until(lambda: site.receiver.accepted(camera=ODD_NAME, kind="limit")) == [events[-1][1]]
    assert site.delete(address).json()["edited"] is False
    until(lambda: site.receiver.accepted(camera=ODD_NAME, status="cleared", id=events[-1][1]["id"]))


def test_an_ignored_area_applies_at_once_and_a_limit_that_cannot_work_is_refused(site):
    name = quote(ODD_NAME)
    everything = polygons(palm=WHOLE)
    everything["features"][0]["properties"]["ignore"] = True
    site.camera(name, lambda status: status["count"], state="live")
    saved = site.put(f"/v1/cameras/{name}/layout", json={"regions": everything, "alerts": []}).json()
    assert saved["regions"]["features"][0]["properties"]["frame_width"] == 320
    site.camera(name, count=0, steady=0)
    wrong = site.put(
        f"/v1/cameras/{name}/layout", json={"regions": everything, "alerts": [{"region": "palm", "above": 1}]}
    )
    assert "no region 'palm'" in assert_problem(wrong, 422, "alerts")
    site.delete(f"/v1/cameras/{name}/layout")


def test_a_cameras_model_is_switched_while_it_runs(site):
    name = quote(ODD_NAME)
    site.camera(name, model="own")
    assert site.put(f"/v1/cameras/{name}/model", json={"name": "default"}).json() == {"name": "default"}
    site.camera(name, model="default")
    assert "default, own" in assert_problem(site.put(f"/v1/cameras/{name}/model", json={"name": "x"}), 404, "name")
    assert site.put(f"/v1/cameras/{name}/model", json={"name": None}).json() == {"name": "own"}
    site.camera(name, model="own")


def test_history_comes_as_json_and_as_csv(site):
    address = "/v1/cameras/gate/history"
    points = until(lambda: site.get(f"{address}?start=&end=&step=1").json()["points"][:-2])
    assert all(0 < point["mean"] <= point["max"] for point in points)
    for answer in (
        site.get(f"{address}?step=1&format=csv"),
        site.get(f"{address}?step=1", headers={"accept": "text/csv"}),
    ):
        assert next(csv.DictReader(answer.text.splitlines())) == {key: str(value) for key, value in points[0].items()}
    assert site.get(f"{address}?step=1&region=left").json()["points"][0]["mean"] < points[0]["mean"]
    assert_problem(site.get(f"{address}?region=other"), 404, "region")
    assert_problem(site.get(f"{address}?start=yesterday"), 422, "start")
    assert_problem(site.get(f"{address}?step=0"), 422, "step")
    assert_problem(site.get(f"{address}?start=2030-01-02&end=2030-01-01"), 422, "start")
    assert site.get(f"{address}?start=0001-01-01&end=9999-01-01").status_code == 200
    assert_problem(site.get("/v1/cameras/other/history"), 404)


def test_the_key_covers_every_route_and_no_request_sets_an_address(site):
    for path in ("cameras", "cameras/gate", "cameras/gate/history", "cameras/gate/snapshot.jpg", "events"):
        assert_problem(site.get(f"/v1/{path}", headers={"authorization": "Bearer other"}), 401)
    layout = {"regions": polygons(), "alerts": []}
    assert_problem(site.put("/v1/cameras/gate/layout", json=layout | {"rgb": site.rtsp.address("open")}), 422, "rgb")
    assert_problem(site.put("/v1/cameras/gate/layout", json=layout, headers={"sec-fetch-site": "cross-site"}), 403)
    assert_problem(site.put("/v1/cameras/gate", json=layout), 405)


def test_losing_one_stream_then_both_and_their_return_at_another_resolution(site):
    before = site.camera("gate", modality="both")
    site.rtsp.unpublish("locked-thermal")
    alone = site.camera("gate", lambda status: "thermal_lost" in str(status["warnings"]), state="live")
    assert alone["modality"] == "rgb" and alone["count"] > 0
    assert "The count is from the rgb stream alone" in alone["impaired"]
    (impaired,) = alone["alerts"]
    until(lambda: site.receiver.accepted(id=impaired["id"], kind="impaired", status="raised"))
    assert 'heatcount_camera_impaired{camera="gate"} 1.0' in site.get("/metrics").text
    site.rtsp.unpublish("locked-rgb")
    down = site.camera("gate", lambda status: len(status["alerts"]) == 2, state="offline")
    assert [down["count"], *(region["count"] for region in down["regions"].values())] == [None] * 3
    _, alert = down["alerts"]
    until(lambda: site.receiver.accepted(id=alert["id"], kind="down", status="raised"))
    until(lambda: alert["id"] in str(site.subscriber.of("heatcount/gate/alert")))
    larger = list(crowd_frames("thermal", (400, 320), FPS, 2))
    until(lambda: time.time() > seconds(down["time"]) + 3)
    returned = time.time()

    def frame_at(index):
        # Its clock starts anew, and leaps by five hours twice a second. RTP's wraps after thirteen.
        return index + index // 5 * 5 * 3600 * FPS, larger[index % len(larger)]

    def stored_times():
        query = {"start": seconds(down["time"]) + 1, "end": "2200-01-01", "step": 1}
        points = site.get("/v1/cameras/gate/history", params=query).json()["points"]
        return [seconds(point["time"]) for point in points] if len(points) >= 3 else None

    with publishing(site.rtsp.address("locked-thermal"), frame_at, FPS):
        after = site.camera("gate", modality="thermal")
        assert returned <= seconds(after["time"]) <= time.time()
        assert all(returned - 1 <= moment <= time.time() for moment in until(stored_times))
        until(lambda: site.receiver.accepted(id=alert["id"], status="cleared"))
    assert site.receiver.accepted(id=impaired["id"], status="cleared") == []
    # In the old frame's pixels the two would leave a third of this one out.
    assert sum(region["count"] for region in after["regions"].values()) == pytest.approx(after["count"])
    assert after["regions"].keys() == before["regions"].keys()


def test_no_password_and_no_picture_is_anywhere(site):
    assert "refused the user or the password" in site.camera("refused", state="offline")["reason"]
    paths = ["/v1/cameras", "/metrics", "/live", "/v1/cameras/dead/snapshot.jpg", "/v1/cameras/dead/layout"]
    stored = [path.read_bytes() for path in (site.folder / "state").rglob("*") if path.is_file()]
    sent = repr([site.subscriber.messages, site.receiver.requests]).encode()
    assert "'refused' is offline" in site.log.read_text()
    for content in [site.log.read_bytes(), sent, *stored, *(site.get(path).content for path in paths)]:
        assert b"s3cr" not in content and b"JFIF" not in content and b"\x89PNG" not in content
    assert "Traceback" not in site.log.read_text()
