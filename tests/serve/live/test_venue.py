"""A venue whose model is never wrong: its total, its door, its ground, a knock, an empty hall and the report."""

import base64
import json
import re
from contextlib import ExitStack, contextmanager
from datetime import datetime, timedelta
from http.server import BaseHTTPRequestHandler
from types import SimpleNamespace
from xml.etree import ElementTree

import pytest

from benchmarks.live_rig import write_clip
from tests.known_scenes import KnownCamera, feature, write_spot_model
from tests.live_support import SIZE, Broker, Receiver, StillCamera, room, served_site, until, web_server
from tests.support import assert_problem, write

HALL = "<i>hall $x$"
LAMP = (60, 60)
GROUP = [(150, 120), (162, 120), (156, 130)]
LENS = KnownCamera((0, 0, 10), (0, 12), focal_length=300, size=SIZE)


@pytest.fixture(scope="module")
def venue(tmp_path_factory):
    folder = tmp_path_factory.mktemp("venue")
    walk = [room((250 - 18 * step, 200)) for step in range(11)] + [room()] * 14
    write_clip(folder / "walk.mp4", walk, 5, qp="0")
    door = feature("door", "LineString", [(160, 0), (160, 256)])
    left = feature("left", "Polygon", [(0, 0), (100, 0), (100, 256), (0, 256)])
    odd = feature("bell \a", "Polygon", [(0, 0), (50, 0), (50, 50)])
    write(folder / "door.geojson", json.dumps({"type": "FeatureCollection", "features": [door, odd]}))
    write(folder / "left.geojson", json.dumps(left))
    model = write_spot_model(folder / "spots.onnx")
    messages = []

    class Phone(BaseHTTPRequestHandler):
        def do_POST(self):
            messages.append(json.loads(self.rfile.read(int(self.headers["content-length"])))["message"])
            self.send_response(200)
            self.end_headers()

    with ExitStack() as stack:
        hall = stack.enter_context(StillCamera(LAMP).listening())
        yard = stack.enter_context(StillCamera(LAMP, *GROUP).listening())
        broker = stack.enter_context(Broker(folder))
        receiver = stack.enter_context(Receiver().listening())
        phone = stack.enter_context(web_server(Phone)).replace("http", "ntfy")
        gate = {"thermal": "walk.mp4", "regions": "door.geojson", "check_obscured": False, "every": 60}
        site = {
            "cameras": {
                HALL: hall.keys | {"alerts": [{"above": 0, "clear_for": 0}]},
                "yard": yard.keys | {"regions": "left.geojson"},
                "gate": gate,
            },
            "totals": {"arena": {"of": [HALL, "yard/left"], "down_for": 0}},
            "webhook": receiver.url,
            "notify": f"{phone}/alerts?mode=private",
            "mqtt": {"host": "127.0.0.1", "port": broker.port},
            "history": {"pictures_days": 1},
        }
        subscriber = stack.enter_context(broker.subscriber())
        running = stack.enter_context(ExitStack())
        parts = SimpleNamespace(hall=hall, yard=yard, receiver=receiver, subscriber=subscriber, messages=messages)

        def restart():
            running.close()
            parts.server = running.enter_context(served_site(folder, site, "--model", model))

        @contextmanager
        def changed(**keys):
            for content in (site | keys, site):
                write(folder / "site.yaml", json.dumps({key: value for key, value in content.items() if value}))
                parts.server.post("/v1/site/reload").raise_for_status()
                if content is not site:
                    yield

        vars(parts).update(restart=restart, changed=changed)
        restart()
        yield parts


def about(people):
    return lambda status: status["steady"] == pytest.approx(people, abs=0.05)


def arena(venue, condition):
    return until(lambda: condition(status := venue.server.get("/v1/totals/arena").json()) and status)


def test_an_alert_reaches_the_phone_with_a_link_and_has_its_picture(venue):
    server = venue.server
    (alert,) = server.camera(HALL, lambda status: status["alerts"])["alerts"]
    message = until(lambda: next((each for each in venue.messages if "over its limit" in each), None))
    assert message.startswith(f"{HALL} went over its limit of 0 people. It counted 1 at ")
    assert message.endswith(f"\nhttp://127.0.0.1:{server.base_url.port}/live")
    assert server.get(f"/v1/alerts/{alert['id']}/snapshot.jpg").content.startswith(b"\xff\xd8")
    assert server.get("/v1/alerts", params={"camera": HALL}).json()["alerts"][-1]["has_picture"]
    assert server.post("/v1/notify/test").json() == {"deliveries": [{"receiver": "notify 1 (ntfy)", "problem": None}]}
    assert 'heatcount_notify_failing{receiver="notify 1"} 0.0' in server.get("/metrics").text


def test_a_total_sums_and_clears_no_alert_while_it_is_incomplete(venue):
    server = venue.server
    assert arena(venue, lambda status: status["complete"])["count"] == pytest.approx(2, abs=0.05)
    limit = {"above": 1, "clear_below": 1, "clear_for": 0}
    server.put("/v1/totals/arena/layout", json={"alerts": [limit]}).raise_for_status()
    (raised,) = until(lambda: venue.receiver.accepted(camera="arena", kind="limit"))
    assert server.get(f"/v1/alerts/{raised['id']}/snapshot.jpg").status_code == 200
    until(lambda: "2.0" in venue.subscriber.of("heatcount/arena/count"))
    assert venue.subscriber.of("homeassistant/sensor/heatcount/arena_people/config")
    venue.hall.people = None
    arena(venue, lambda status: not status["complete"])
    venue.yard.people = GROUP
    lacking = arena(venue, about(0))
    assert lacking["impaired"] == f"{HALL} is offline."
    until(lambda: venue.subscriber.of("heatcount/arena/count")[-3:] == ["0.0"] * 3)
    assert venue.subscriber.of("heatcount/arena/complete")[-1] == "OFF"
    assert 'heatcount_total_complete{total="arena"} 0.0' in server.get("/metrics").text
    assert not venue.receiver.accepted(id=raised["id"], status="cleared")
    venue.hall.people = []
    until(lambda: venue.receiver.accepted(id=raised["id"], status="cleared"))
    points = server.get("/v1/totals/arena/history").json()["points"]
    assert max(point["max"] for point in points) == pytest.approx(2, abs=0.05)
    assert 'route="/v1/totals/{name}/history"' in server.get("/metrics").text
    assert_problem(server.get("/v1/totals/yard"), 404)


def test_a_line_is_counted_five_times_a_second_and_by_the_hour(venue):
    server = venue.server
    status = server.camera("gate", lambda status: status["lines"]["door"]["in"], every=0.2)
    hours = server.get("/v1/cameras/gate/crossings").json()["lines"]["door"]
    assert sum(hour["in"] for hour in hours) >= status["lines"]["door"]["in"] and hours[0]["time"].endswith(":00:00Z")
    assert server.get("/v1/cameras/gate/crossings?format=csv").text.startswith("time,line,in,out")
    assert re.search(r'crossings_total\{camera="gate",direction="in",line="door"\} [1-9]', server.get("/metrics").text)
    until(lambda: venue.subscriber.of("heatcount/gate/lines/door/in")[-1] != "0")
    assert "door" in server.get("/v1/cameras/gate/snapshot.svg").text
    layout = server.get("/v1/cameras/gate/layout").json()
    layout["regions"]["features"][-1]["properties"]["name"] = "way in"
    server.put("/v1/cameras/gate/layout", json=layout).raise_for_status()
    assert server.camera("gate", lambda status: "way in" in status["lines"])["lines"]["way in"]["in"]


def test_a_ground_gives_areas_a_limit_on_the_densest_place_and_a_view_from_above(venue):
    server = venue.server
    address = "/v1/cameras/yard"
    venue.yard.people = GROUP
    limits = {"alerts": [{"above": 0.25, "unit": "densest"}]}
    assert "needs a camera's ground" in assert_problem(server.put(f"{address}/layout", json=limits), 422, "alerts")
    assert_problem(server.get(f"{address}/above.jpg"), 409)
    too_flat = limits | {"ground": LENS.angles | {"tilt": 5}}
    assert "horizon" in assert_problem(server.put(f"{address}/layout", json=too_flat), 422, "ground")
    ground = LENS.clicked([(-3, 8), (3, 8), (4, 18), (-4, 18)])
    assert server.post(f"{address}/ground/fit", json=ground).json()["height_m"] == pytest.approx(10, rel=0.05)
    server.put(f"{address}/layout", json=limits | {"ground": ground}).raise_for_status()
    status = server.camera("yard", lambda status: status["alerts"] and about(3)(status))
    assert status["alerts"][0]["message"] == "yard went over its limit of 0.25 people per m² in the densest 10 m²."
    assert status["densest"]["per_m2"] == pytest.approx(0.3, abs=0.02) and status["regions"]["left"]["area_m2"] > 10
    assert server.get(f"{address}/above.jpg").content.startswith(b"\xff\xd8")
    until(lambda: "0.3" in venue.subscriber.of("heatcount/yard/densest"))


@pytest.mark.slow
def test_a_knock_an_empty_hall_the_ground_and_the_crossings_outlive_a_restart(venue):
    server = venue.server
    venue.hall.people = [LAMP]
    # These spots stay where they are in a knock, so more of them would pass for the old view.
    venue.yard.people = GROUP
    server.camera(HALL, lambda status: about(1)(status) and status["alerts"])
    assert server.post(f"/v1/cameras/{HALL}/empty").json()["count"] == 0
    server.camera(HALL, alerts=[])
    layout = {"alerts": [{"above": 1, "clear_for": 0}], "ground": LENS.angles}
    ground = server.put("/v1/cameras/yard/layout", json=layout).json()["ground"]
    (alert,) = server.camera("yard", lambda status: [each["above"] for each in status["alerts"]] == [1])["alerts"]
    # A camera has no view to lose until that has stood still for 2 s.
    learnt = datetime.fromisoformat(server.camera("yard", state="live")["time"]) + timedelta(seconds=4)
    server.camera("yard", lambda status: datetime.fromisoformat(status["time"]) > learnt)
    venue.yard.seed = 1
    server.camera("yard", moved=True)
    venue.yard.people = []
    (crossed,) = server.get("/v1/cameras/gate").json()["lines"].values()

    venue.restart()
    server = venue.server
    assert server.camera(HALL, state="live")["left_out"] == pytest.approx(1, abs=0.05)
    assert server.get("/v1/cameras/yard/layout").json()["ground"] == ground
    (after,) = server.get("/v1/cameras/gate").json()["lines"].values()
    assert after["in"] >= crossed["in"]
    knocked = server.camera("yard", about(0))
    assert "knocked or turned" in knocked["impaired"] and alert in knocked["alerts"]
    assert server.post("/v1/cameras/yard/view").json()["impaired"] is None
    server.camera("yard", alerts=[])
    assert server.delete(f"/v1/cameras/{HALL}/empty").json()["count"] == pytest.approx(1, abs=0.05)


def test_the_report_has_names_as_text_and_refuses_a_backwards_period(venue):
    report = venue.server.get("/v1/report", params={"zone": "Asia/Kolkata"})
    assert report.headers["content-type"].startswith("text/html")
    assert "&lt;i&gt;hall $x$" in report.text and "<i>" not in report.text
    assert all(word in report.text for word in ("arena (total)", "Asia/Kolkata", "Hour from", "no count"))
    charts = [ElementTree.XML(base64.b64decode(each)) for each in re.findall(r'svg\+xml;base64,(.*?)"', report.text)]
    assert "mean in bell" in "".join(charts[-1].itertext())
    assert "Nothing was counted" in venue.server.get("/v1/report?start=0001-01-01&end=2001-01-01").text
    assert_problem(venue.server.get("/v1/report?start=2030-01-02&end=2030-01-01"), 422, "start")


def test_the_rest_of_the_file_changes_without_a_restart_too(venue):
    server = venue.server
    pictured = next(each["id"] for each in server.get("/v1/alerts").json()["alerts"] if each["has_picture"])
    with ExitStack() as stack:
        other, broken = (stack.enter_context(Receiver().listening()) for _ in range(2))
        broken.status = 503
        phone = f"{broken.url.replace('http', 'ntfy')}?mode=private"
        stack.enter_context(venue.changed(totals=None, history=None, webhook=other.url, notify=phone))
        assert_problem(server.get("/v1/totals/arena"), 404)
        assert server.get("/v1/totals/arena/history").json()["points"]
        until(lambda: venue.subscriber.of("heatcount/arena/state")[-1] == "")
        until(lambda: server.get(f"/v1/alerts/{pictured}/snapshot.jpg").status_code == 404)
        assert "pictures_days" in server.get(f"/v1/alerts/{pictured}/snapshot.jpg").json()["detail"]
        venue.yard.people = None
        until(lambda: other.accepted(camera="yard", kind="down"))
        until(lambda: "notify 1 (ntfy) is failing" in str(server.get("/v1/site").json()["problems"]))
        assert 'heatcount_notify_failing{receiver="notify 1"} 1.0' in server.get("/metrics").text
    until(lambda: any("yard went down" in message for message in venue.messages))
    assert "Traceback" not in server.log.read_text()
