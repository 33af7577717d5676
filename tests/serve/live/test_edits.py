"""Changing a site while it runs: its regions, its limits and its cameras."""

import csv
import json

import pytest

from benchmarks.live_rig import free_port
from tests.live_support import Receiver, served_site, until
from tests.support import TINY_MODEL, assert_problem, polygons, write

LAYOUT = "/v1/cameras/gate/layout"
LEFT = [[0, 0], [100, 0], [100, 256], [0, 256]]
RIGHT = [[100, 0], [320, 0], [320, 256], [100, 256]]


@pytest.fixture(scope="module")
def server(tmp_path_factory, clips):
    folder = tmp_path_factory.mktemp("edits")
    write(folder / "gate.geojson", json.dumps(polygons(door=LEFT, hall=RIGHT)))
    gate = {"thermal": str(clips["thermal"]), "regions": "gate.geojson", "every": 0.3}
    gate["alerts"] = [{"region": "door", "above": 1e-3}]
    dead = {"rgb": f"rtsp://127.0.0.1:{free_port()}/1", "regions": "gate.geojson", "down_for": 0}
    with Receiver().listening() as receiver:
        site = {"cameras": {"gate": gate, "dead": dead}, "webhook": receiver.url}
        with served_site(folder, site, "--model", TINY_MODEL) as client:
            vars(client).update(folder=folder, site=site, receiver=receiver)
            yield client


def history(server, **query):
    return server.get("/v1/cameras/gate/history", params={"step": 1, **query})


def reload(server, **cameras):
    site = server.site | {"cameras": {name: keys for name, keys in (server.site["cameras"] | cameras).items() if keys}}
    write(server.folder / "site.yaml", json.dumps(site, indent=1))
    return server.post("/v1/site/reload")


@pytest.mark.parametrize("way", ["by id", "by outline", "in the site file"])
def test_a_renamed_and_reordered_region_keeps_its_history_its_limit_and_its_alert(server, way):
    (alert,) = server.camera("gate", lambda status: "door" in status["regions"] and status["alerts"])["alerts"]
    before = until(lambda: history(server, region="door").json()["points"][:-2])
    layout = server.get(LAYOUT).json()
    if way == "by id":
        door, hall = layout["regions"]["features"]
        door["properties"]["name"] = "北門"
        door["geometry"]["coordinates"][0][0][1] = door["geometry"]["coordinates"][0][-1][1] = 1
        layout["regions"]["features"] = [hall, door]
        server.put(LAYOUT, json=layout).raise_for_status()
    elif way == "by outline":
        server.put(LAYOUT, json=layout | {"regions": polygons(hall=RIGHT, 北門=LEFT[::-1])}).raise_for_status()
    else:
        write(server.folder / "new.geojson", json.dumps(polygons(hall=RIGHT, 北門=LEFT)))
        keys = {"regions": "new.geojson", "alerts": [{"region": "北門", "above": 1e-3}]}
        reload(server, gate=server.site["cameras"]["gate"] | keys).raise_for_status()
    status = server.camera("gate", lambda status: "北門" in status["regions"], state="live")
    assert [(each["id"], each["region"]) for each in status["alerts"]] == [(alert["id"], "北門")]
    assert server.get(LAYOUT).json()["alerts"][0]["region"] == "北門"
    after = history(server, region="北門").json()
    assert after["points"][: len(before)] == before
    assert [(mark["id"], mark["end"]) for mark in after["alerts"] if mark["kind"] == "limit"] == [(alert["id"], None)]
    assert history(server, region_id=alert["region_id"]).json()["points"][: len(before)] == before
    table = history(server, region="北門", format="csv")
    assert next(csv.DictReader(table.content.decode("utf-8-sig").splitlines()))["region"] == "北門"
    assert "gate%20-%20%E5%8C%97%E9%96%80.csv" in table.headers["content-disposition"]
    server.delete(LAYOUT)
    reload(server).raise_for_status()
    assert server.receiver.accepted(id=alert["id"], status="cleared") == []


def test_a_camera_without_a_frame_takes_limits_and_the_second_of_two_editors_is_refused(server):
    address = "/v1/cameras/dead/layout"
    read = server.get(address)
    tag = {"if-match": read.headers["etag"]}
    first = server.put(address, json=read.json() | {"alerts": [{"region": "hall", "above": 5}]}, headers=tag)
    assert first.headers["etag"] != tag["if-match"]
    assert_problem(server.put(address, json={"alerts": []}, headers=tag), 412)
    assert_problem(server.delete(address, headers=tag), 412)
    assert server.get(address).json() == first.json()
    second = server.put(address, json={"alerts": []}, headers={"if-match": f"W/{first.headers['etag']}"})
    assert second.json()["regions"] == read.json()["regions"]


def test_history_follows_the_askers_zone(server):
    until(lambda: history(server).json()["points"])
    named = history(server, step=86400, zone="Asia/Kolkata").json()
    assert (named["zone"], named["points"][0]["time"][10:]) == ("Asia/Kolkata", "T18:30:00Z")
    assert history(server, step=3600, start="2020-01-01T09:00+10:30").json()["points"][0]["time"].endswith(":30:00Z")
    for zone in ("Mars/Olympus", "../x", "Asia"):
        assert_problem(history(server, zone=zone), 422, "zone")


def test_cameras_come_and_go_while_the_others_count_on(server, clips):
    (down,) = server.camera("dead", lambda status: status["alerts"])["alerts"]
    server.camera("gate", state="live")
    assert "line" in assert_problem(reload(server, hall={"evry": 1}), 422, "site")
    with server.stream("GET", "/v1/events") as stream:
        listed = reload(server, dead=None, hall={"rgb": str(clips["rgb"])}).json()["cameras"]
        assert "event: removed" in stream.iter_lines()
    assert listed[0]["state"] == "live"
    assert [each["name"] for each in listed] == list(server.get("/v1/models").json()["cameras"]) == ["gate", "hall"]
    server.camera("hall", state="live")
    assert_problem(server.get("/v1/cameras/dead"), 404)
    assert 'camera="dead"' not in server.get("/metrics").text
    until(lambda: server.receiver.accepted(id=down["id"], status="cleared"))
    reload(server).raise_for_status()


def test_the_file_is_read_again_unasked_and_a_removed_cameras_history_stays(server, clips):
    def problems():
        return server.get("/v1/site").json()["problems"]

    address = "/v1/cameras/yard/history?step=1"
    reload(server, yard={"rgb": str(clips["rgb"])}).raise_for_status()
    first_time = until(lambda: server.get(address).json()["points"])[0]["time"]
    write(server.folder / "site.yaml", "cameras:\n  gate: {evry: 1}\n")
    assert "line 2" in until(problems)[0]
    assert "heatcount_site_file_failing 1.0" in server.get("/metrics").text
    assert server.get("/v1/cameras/yard").status_code == 200
    write(server.folder / "site.yaml", json.dumps(server.site))
    until(lambda: not problems())
    assert_problem(server.get("/v1/cameras/yard"), 404)
    assert server.get(address).json()["points"][0]["time"] == first_time


def test_the_log_has_each_alerts_course_and_its_peak(server):
    def logged(**query):
        return {each["id"]: each for each in server.get("/v1/alerts", params=query).json()["alerts"]}

    server.put(LAYOUT, json={"alerts": [{"region": "hall", "above": 0.002}]}).raise_for_status()
    status = server.camera("gate", lambda status: [each["above"] for each in status["alerts"]] == [0.002])
    id = status["alerts"][0]["id"]
    raised = until(lambda: logged(camera="gate").get(id))
    assert (raised["region"], raised["above"], raised["end"], raised["acknowledged"]) == ("hall", 0.002, None, None)
    acknowledged = server.post(f"/v1/alerts/{id}/acknowledge").json()["acknowledged"]
    assert server.post(f"/v1/alerts/{id}/acknowledge").json()["acknowledged"] == acknowledged
    server.delete(LAYOUT)
    end = until(lambda: logged()[id]["end"])
    assert raised["start"] <= acknowledged <= end
    assert logged()[id]["peak"] >= status["regions"]["hall"]["steady"]
    starts = [each["start"] for each in logged().values()]
    assert starts == sorted(starts, reverse=True) and len(logged(limit=1)) == 1
    assert id not in logged(camera="dead") | logged(start="2200-01-01") | logged(end="2020-01-01")
    assert_problem(server.post("/v1/alerts/other/acknowledge"), 404)
    assert_problem(server.get("/v1/alerts?start=2030-01-02&end=2030-01-01"), 422, "start")
