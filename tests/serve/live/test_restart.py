"""What outlives a server, and how one stops."""

import json
import signal
import time

import pytest

from benchmarks.live_rig import crowd_frames, write_clip
from heatcount import Counter
from heatcount.serve.live.site import read_site
from heatcount.serve.service import Service
from heatcount.serve.settings import StateSettings
from tests.live_support import FPS, Broker, Receiver, served_site, silent_server, until
from tests.support import TINY_MODEL, polygons, write

WHOLE = polygons(all=[[0, 0], [320, 0], [320, 256], [0, 256]])


def test_a_server_that_is_killed_comes_back_with_all_that_it_knew(tmp_path, clips):
    write(tmp_path / "all.geojson", json.dumps(WHOLE))
    with (
        Broker(tmp_path) as broker,
        broker.subscriber() as subscriber,
        Receiver().listening() as receiver,
        silent_server() as port,
    ):
        gate = {"thermal": str(clips["thermal"]), "regions": "all.geojson", "every": 0.5}
        dead = {"rgb": f"rtsp://127.0.0.1:{port}/1", "timeout": 600}
        keys = {"webhook": receiver.url, "mqtt": {"host": "127.0.0.1", "port": broker.port}}
        site = keys | {"cameras": {"gate": gate, "dead": dead}}
        models = ["--model", "default=lite", "--model", "other=lite"]
        receiver.status = None
        with served_site(tmp_path, site, *models) as server:
            server.camera("gate", state="live")
            layout = server.get("/v1/cameras/gate/layout").json() | {"alerts": [{"region": "all", "above": 1}]}
            layout = server.put("/v1/cameras/gate/layout", json=layout).json()
            server.put("/v1/cameras/gate/model", json={"name": "other"}).raise_for_status()
            (alert,) = server.camera("gate", lambda status: status["alerts"])["alerts"]
            # Counting goes on while the receiver hangs.
            until(lambda: receiver.requests)
            server.camera("gate", lambda status: status["time"] > alert["since"])
            history = until(lambda: server.get("/v1/cameras/gate/history?step=1").json()["points"][:-2])
            server.process.kill()
        until(lambda: subscriber.of("heatcount/status") == ["offline", "online", "offline"])
        with broker.subscriber() as late:
            until(lambda: late.of("heatcount/status") == ["offline"])
            assert late.of("heatcount/gate/count") == []

        subscriber.messages.clear()
        receiver.status = 200
        gate["thermal"] = str(write_clip(tmp_path / "larger.mp4", crowd_frames("thermal", (400, 320), FPS, 1), FPS))
        with served_site(tmp_path, site, *models, "--drain-seconds", 600) as server:
            status = server.camera("gate", state="live")
            assert (status["model"], status["alerts"]) == ("other", [alert])
            assert status["regions"]["all"]["count"] == pytest.approx(status["count"])
            assert server.get("/v1/cameras/gate/layout").json() == layout
            assert server.get("/v1/cameras/gate/history?step=1").json()["points"][: len(history)] == history
            assert [event["id"] for event in until(lambda: receiver.accepted(kind="limit"))] == [alert["id"]]
            until(lambda: subscriber.of("heatcount/gate/availability")[:2] == ["offline", "online"])
            assert subscriber.of("heatcount/gate/count")[-1] != "None"
            # Neither the dead camera nor the open stream may hold it for their ten minutes.
            with server.stream("GET", "/v1/events"):
                server.process.send_signal(signal.SIGINT)
                assert server.process.wait(120) in (0, 130)
            assert "Traceback" not in server.log.read_text()
        # If the broker sees the socket close before it has read the goodbye, it sends the last will too.
        said = ["offline", "online", "offline"]
        until(lambda: subscriber.of("heatcount/status") in (said, [*said, "offline"]))


def test_cameras_follow_the_default_model_and_give_their_latest_pair(tmp_path, clips):
    streams = {modality: str(clips[modality]) for modality in ("rgb", "thermal")}
    cameras = {"gate": streams | {"rotate": 90}, "hall": {"rgb": str(clips["covered"]), "model": "first"}}
    site = read_site(write(tmp_path / "site.yaml", json.dumps({"cameras": cameras})))
    counter = Counter(TINY_MODEL, runtime="onnxruntime", threads=1)

    def opened(*names):
        service = Service(dict.fromkeys(names, counter))
        service.open_state(StateSettings(tmp_path / "state"))
        service.open_site(site, tmp_path / "state/live")
        return service

    service = opened("first", "second", "third")
    live = service.live
    promotions = service.stored_models.promotions
    assert live.latest_pair("gate") is None
    started = time.time()
    service.start()
    try:
        until(lambda: live.camera("gate").status.model == "first")
        promotions.promote("second")
        until(lambda: live.camera("gate").status.model == "second")
        assert (promotions.cameras_using("first"), promotions.cameras_using("second")) == (["hall"], [])
        live.promote("gate", "third")
        until(lambda: live.camera("gate").status.model == "third")
        assert promotions.cameras_using("third") == ["gate"]
        latest = until(lambda: (latest := live.latest_pair("gate")) and latest.pair.modality == "both" and latest)
        assert latest.pair.size == (256, 320) and started <= latest.time.timestamp() <= time.time()
        assert live.latest_pair("hall") is None
    finally:
        service.close()
    restarted = opened("first")
    restarted.start()
    try:
        until(lambda: restarted.live.camera("gate").status.model == "first")
    finally:
        restarted.close()
