import httpx
import pytest

from tests.support import COMMAND, assert_problem, serving, wait_for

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
