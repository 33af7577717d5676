import sys
from itertools import islice

import httpx
import pytest

from benchmarks.live_rig import free_port
from heatcount.serve.logins import Logins, stored_key
from tests.support import COMMAND, TINY_MODEL, assert_problem, serving, wait_for, write

KEY = {"authorization": "Bearer sesame"}


@pytest.fixture(scope="module")
def guarded(tmp_path_factory):
    log = tmp_path_factory.mktemp("guarded") / "log"
    with serving([*COMMAND, "serve", "--demo"], log, {"HEATCOUNT_API_KEY": "sesame"}) as client:
        wait_for(lambda: client.get("/readyz").status_code == 200, client.process)
        yield client


def test_a_key_guards_everything_but_health(guarded, files):
    health = {"/healthz", "/readyz", "/v2/health/live", "/v2/health/ready"}
    routes = guarded.get("/openapi.json", headers=KEY).json()["paths"]
    assert health < routes.keys()
    for path, methods in routes.items():
        for method in methods:
            assert guarded.request(method, path).status_code == (200 if path in health else 401), path
    for path in ("/", "/docs", "/openapi.json", "/config", "/gradio_api/info", "/gradio_api/upload"):
        assert_problem(guarded.get(path), 401)
    assert_problem(guarded.post("/gradio_api/run/count", json={"data": []}), 401)
    assert "Bearer" in guarded.get("/v2").json()["error"]
    assert_problem(guarded.post("/v1/count", files=files, headers={"authorization": "Bearer other"}), 401)
    assert guarded.post("/v1/count", files=files, headers=KEY).status_code == 200
    assert "sesame" not in guarded.log.read_text()


def test_the_login_cookie_is_not_the_key_and_serves_no_other_site(guarded):
    with httpx.Client(base_url=guarded.base_url, trust_env=False) as visitor:
        assert visitor.post("/?login", data={"key": "wrong"}).status_code == 401
        assert "sesame" not in visitor.post("/?login", data={"key": "sesame"}).headers["set-cookie"]
        assert visitor.get("/v1/models").status_code == 200
        assert visitor.get("/v1/models", headers={"sec-fetch-site": "same-site"}).status_code == 401


def test_a_browser_logs_in_and_counts_from_the_docs_with_no_outside_request(guarded, page, pair_files):
    page.goto(f"{guarded.base_url}/docs")
    for key in ("wrong", "sesame"):
        assert page.get_by_role("alert").is_visible() == (key == "sesame")
        page.get_by_label("API key").fill(key)
        with page.expect_navigation():
            page.get_by_role("button", name="Log in").click()
    page.get_by_text("/v1/count", exact=True).click()
    page.get_by_role("button", name="Try it out").click()
    page.locator("[data-property-name=thermal] input[type=file]").set_input_files(pair_files[1])
    with page.expect_response("**/v1/count") as answer:
        page.get_by_role("button", name="Execute").click()
    assert answer.value.json().get("width") == 128, answer.value.text()


def test_a_login_outlasts_a_restart_and_its_end_ends_its_event_stream(tmp_path):
    site = write(tmp_path / "site.yaml", f"cameras: {{gate: {{rgb: 'rtsp://127.0.0.1:{free_port()}/1'}}}}")
    command = [*COMMAND, "serve", "--model", TINY_MODEL, "--runtime", "onnxruntime", "--site", site]
    env = {"HEATCOUNT_API_KEY": "sesame"}
    with serving(command, tmp_path / "log", env) as client:
        cookie = client.post("/?login", data={"key": "sesame"}).headers["set-cookie"]
    assert "Max-Age" in cookie
    login = {"cookie": cookie.partition(";")[0]}
    token = login["cookie"].partition("=")[2]
    stored = tmp_path / "state/logins.json"
    assert token not in stored.read_text() and token not in Logins("another key", stored)
    with serving(command, tmp_path / "log", env) as client, client.stream("GET", "/v1/events", headers=login) as events:
        lines = events.iter_lines()
        assert "event: ping" in lines
        client.post("/?logout", headers=login)
        assert len(list(islice(lines, 20))) < 20
        assert client.get("/v1/events", headers=login).status_code == 401
    assert token not in Logins("sesame", stored)


# It listens on loopback, and takes that for an address that others can reach.
REACHABLE = (
    "from heatcount import cli; from heatcount.serve import guards; guards.is_loopback = lambda _: False; cli.main()"
)


def test_a_server_that_others_can_reach_makes_a_key_unless_it_is_asked_not_to(tmp_path):
    command = [sys.executable, "-c", REACHABLE, "serve", "--model", TINY_MODEL, "--runtime", "onnxruntime"]
    key_file = tmp_path / "state/api-key"
    with serving(command, tmp_path / "log") as client:
        key = key_file.read_text().strip()
        assert_problem(client.get("/v1/jobs"), 401)
        assert client.get("/v1/jobs", headers={"authorization": f"Bearer {key}"}).status_code == 200
    assert str(key_file) in client.log.read_text() and key not in client.log.read_text()
    assert key_file.stat().st_mode & 0o077 == 0
    assert stored_key(key_file) == key
    with serving([*command, "--no-key"], tmp_path / "log") as client:
        assert client.get("/v1/jobs").status_code == 200
        assert_problem(client.post("/v1/sets", json={"name": "theirs"}), 403)
