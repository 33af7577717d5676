import pytest
from playwright.sync_api import expect

from tests.live_support import served_site, until
from tests.support import COMMAND, serving

expect.set_options(timeout=120_000)


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    command = [*COMMAND, "serve", "--site", "demo", "--runtime", "onnxruntime", "--threads", "1"]
    with serving(command, tmp_path_factory.mktemp("live") / "log") as client:
        yield client


def draw(dialog, corners):
    """Each corner is a share of the canvas's width and height."""
    canvas = dialog.locator(".hc-canvas")
    box = canvas.bounding_box()
    for x, y in corners:
        canvas.click(position={"x": x * box["width"], "y": y * box["height"]})
    dialog.get_by_role("button", name="Finish shape").click()


def test_the_demo_cameras_have_tiles_a_chart_and_its_csv(demo, page):
    until(lambda: demo.get("/v1/cameras/platform/history").json()["points"])
    page.goto(f"{demo.base_url}/live")
    for name in ("gate", "platform"):
        tile = page.get_by_role("region", name=name)
        expect(tile.locator(".live-state")).to_have_text("live")
        expect(tile.locator(".hc-count")).to_contain_text("people")
        expect(tile.get_by_role("img")).to_have_js_property("naturalWidth", 480)
    tile.get_by_role("button", name="History").click()
    for span, step in (("Week", 1800), ("Day", 300), ("Hour", 10)):
        with page.expect_response(f"**/platform/history?*step={step}&*"):
            page.get_by_role("button", name=span).click()
        expect(page.locator("path.live-mean[d^=M]")).to_be_attached()
    with page.expect_download() as download:
        page.get_by_role("link", name="Download CSV").click()
    assert download.value.suggested_filename == "platform.csv"
    assert download.value.path().read_text().startswith("time,mean,max\n2")


def test_regions_areas_to_ignore_and_limits_are_set_on_a_phone(demo, page):
    until(lambda: demo.get("/v1/cameras/platform").json()["state"] == "live")
    page.set_viewport_size({"width": 390, "height": 800})
    page.goto(f"{demo.base_url}/live")
    tile = page.get_by_role("region", name="platform")
    tile.get_by_role("button", name="Regions and limits").click()
    dialog = page.get_by_role("dialog")
    expect(dialog.get_by_role("button", name="Save")).to_be_enabled()
    draw(dialog, [(0.1, 0.1), (0.7, 0.1), (0.7, 0.9), (0.1, 0.9)])
    draw(dialog, [(0.8, 0.2), (0.95, 0.2), (0.95, 0.6)])
    dialog.get_by_label("Ignore this area").last.check()
    dialog.get_by_label("Alert in").select_option("region 1")
    dialog.get_by_label("Name").first.fill("<b>edge</b>")
    dialog.get_by_label("above").fill("0.01")
    dialog.get_by_label("Unit").select_option("per_m2")
    dialog.get_by_label("seconds").fill("0")
    dialog.get_by_role("button", name="Save").click()
    expect(dialog.get_by_role("alert")).to_contain_text("needs the area of '<b>edge</b>'")
    dialog.get_by_label("Area in m²").first.fill("20")
    assert dialog.evaluate("dialog => dialog.scrollWidth <= dialog.clientWidth")
    dialog.get_by_role("button", name="Save").click()
    expect(tile.get_by_role("alert")).to_contain_text("<b>edge</b> went over its limit of 0.01 people per m²")
    features = demo.get("/v1/cameras/platform/layout").json()["regions"]["features"]
    assert [feature["properties"].get("ignore") for feature in features] == [None, True]
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")


@pytest.mark.slow
def test_no_count_is_shown_of_a_camera_that_is_not_live_or_a_server_that_is_gone(tmp_path, clips, page):
    cameras = {"gate": {"thermal": str(clips["thermal"])}, "covered": {"rgb": str(clips["covered"])}}
    with served_site(tmp_path, {"cameras": cameras}) as server:
        page.goto(f"{server.base_url}/live")
        covered = page.get_by_role("region", name="covered")
        expect(covered.locator(".live-state")).to_have_text("obscured")
        expect(covered.locator(".hc-count")).to_have_text("– no count")
        count = page.get_by_role("region", name="gate").locator(".hc-count")
        expect(count).to_contain_text("people")
        server.process.kill()
        expect(count).to_have_text("– no count")
