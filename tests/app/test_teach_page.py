"""The loop from frames to a promoted model, in a browser."""

import re

import numpy as np
import pytest
from playwright.sync_api import expect

from heatcount.data import open_dataset
from tests.app.browsing import expect_loaded
from tests.support import COMMAND, serving, write_image


def collect(page, server, paths):
    page.goto(f"{server.base_url}/teach")
    page.locator("#frames").set_input_files(paths)
    expect(page.locator("#collecting")).to_contain_text("Added")
    expect(page.locator("#frame-status")).to_contain_text("not confirmed")


def frame_address(page):
    set_id, frame_id = re.search(r"set=(\w+)&frame=(\d+)", page.url).groups()
    return f"/v1/sets/{set_id}/frames/{frame_id}"


def expect_saved(page, server, points):
    people = "1 person" if len(points) == 1 else f"{len(points)} people"
    expect(page.locator("#frame-status")).to_contain_text(f": {people}")
    expect(page.locator("#saving")).to_have_text("Saved")
    saved = server.get(frame_address(page)).json()["points"]
    assert np.ravel(saved) == pytest.approx(np.ravel(points), abs=1)


def on_screen(page, point):
    """Where a point of a 128×96 frame is. The frame is centred in the canvas."""
    page.locator(".hc-canvas").scroll_into_view_if_needed()
    box = page.locator(".hc-canvas").bounding_box()
    scale = min(box["width"] / 128, box["height"] / 96)
    centre = np.array([box["x"] + box["width"] / 2, box["y"] + box["height"] / 2])
    return (centre + scale * (np.array(point) - (64, 48))).tolist()


def click_at(page, *points):
    for point in points:
        page.mouse.click(*on_screen(page, point))


@pytest.fixture
def empty_frame(page, server, tmp_path):
    """The page, open on a frame of 128×96 in which the model finds nobody."""
    collect(page, server, [write_image(tmp_path / "wall_T.png", np.full((96, 128), 90, np.uint8))])
    # The canvas takes its size when the browser next paints.
    page.evaluate("new Promise((painted) => requestAnimationFrame(() => requestAnimationFrame(painted)))")
    return page


def test_clicks_drags_and_keys_are_saved_as_they_are_made(empty_frame, server):
    page = empty_frame
    click_at(page, (32, 24), (64, 72), (96, 48), (64, 72))
    expect_saved(page, server, [[32, 24], [96, 48]])
    page.mouse.move(*on_screen(page, (96, 48)))
    page.mouse.down()
    page.mouse.move(*on_screen(page, (80, 24)), steps=3)
    page.mouse.up()
    page.keyboard.press("Space")
    expect_saved(page, server, [[32, 24], [80, 24], [64, 48]])
    page.keyboard.press("z")
    page.keyboard.press("z")
    expect_saved(page, server, [[32, 24], [96, 48]])

    page.reload()
    expect(page.locator("#frame-status")).to_contain_text("2 people, not confirmed")
    page.get_by_role("button", name="Nobody here").click()
    expect(page.locator("#labelled")).to_contain_text("Confirmed: 1 of 1 frame.")
    assert server.get(frame_address(page)).json()["points"] == []


def test_a_click_lands_where_the_zoomed_picture_shows_it(empty_frame, server):
    page = empty_frame
    page.get_by_role("button", name="Zoom in").click()
    # Enlarged 1.5 times about the centre, so 30 pixels right of it on screen are 20 in the frame.
    click_at(page, (94, 48))
    expect_saved(page, server, [[84, 48]])


@pytest.mark.parametrize("width", [1280, 390])
def test_the_picture_stays_under_the_pointer_when_collecting_ends(empty_frame, width):
    page = empty_frame
    page.set_viewport_size({"width": width, "height": 900})

    def still_collecting(route):
        answer = route.fetch().json()
        for job in answer["jobs"]:
            job.update(status="running", finished=None, activity="Choosing the frames worth labelling", seconds_left=9)
        route.fulfill(json=answer)

    page.route("**/v1/sets/*/jobs", still_collecting)
    expect(page.locator("#collecting progress")).to_be_visible()
    while_collecting = page.locator(".hc-canvas").bounding_box()
    page.unroute_all(behavior="wait")
    expect(page.locator("#collecting")).to_contain_text("Added 1 frame,")
    assert page.locator(".hc-canvas").bounding_box() == while_collecting


def test_a_finger_adds_a_person_on_a_phone(empty_frame, browser, server):
    with browser.new_context(viewport={"width": 390, "height": 800}, has_touch=True) as context:
        phone = context.new_page()
        phone.goto(empty_frame.url)
        expect(phone.locator("#frame-status")).to_contain_text("0 people")
        phone.locator(".hc-canvas").tap()
        expect_saved(phone, server, [[64, 48]])
        assert phone.evaluate("document.documentElement.scrollWidth") <= 390


def test_a_window_with_nothing_to_lose_takes_another_windows_change(empty_frame, server):
    page = empty_frame
    server.put(frame_address(page), json={"points": [[1, 1]], "confirmed": True, "revision": 0}).raise_for_status()
    expect(page.locator("#frame-status")).to_contain_text(": 1 person, confirmed")


def test_a_window_that_missed_a_change_is_asked_which_to_keep(empty_frame, server):
    page = empty_frame
    address = frame_address(page)

    # Any earlier, and the page might hear of the other window's change and catch up by itself.
    def save_another_label_first(route):
        server.put(address, json={"points": [[1, 1]], "confirmed": False, "revision": 0}).raise_for_status()
        route.continue_()

    page.route(f"**{address}", save_another_label_first, times=1)
    click_at(page, (64, 48))
    expect(page.get_by_role("alert")).to_contain_text("changed in another window")
    assert server.get(address).json()["points"] == [[1, 1]]
    page.get_by_role("button", name="Keep mine").click()
    expect_saved(page, server, [[64, 48]])


@pytest.mark.slow
def test_from_an_empty_server_to_a_promoted_model_and_back(page, synthetic, pair_files, tmp_path):
    truth = {sample.id: sample.points() for sample in open_dataset(synthetic).splits["train"]}
    files = {"rgb": pair_files[0].read_bytes(), "thermal": pair_files[1].read_bytes()}
    command = [*COMMAND, "serve", "--demo"]
    with serving(command, tmp_path / "log") as server:
        collect(page, server, sorted((synthetic / "train").glob("*.jpg")))
        before = server.post("/v1/count", files=files).json()["count"]
        for number in range(1, 11):
            expect(page.locator("#frame-status")).to_contain_text("not confirmed")
            frame = server.get(frame_address(page)).json()
            click_at(page, *frame["points"], *truth[frame["name"]])
            page.get_by_role("button", name="Confirm and next").click()
            expect(page.locator("#labelled")).to_contain_text(f"Confirmed: {number} of 20 frames")
        page.get_by_label("Time limit in minutes").fill("3")
        page.get_by_role("button", name="Adapt").dblclick()
        expect(page.locator("#adapting")).to_contain_text("left")
        expect(page.locator("#verdict")).to_contain_text("people off, was", timeout=600_000)
        assert len(server.get("/v1/adaptations").json()["adaptations"]) == 1
        expect_loaded(page.locator("#comparison img"))
        page.get_by_role("button", name="Make it the default").click()
        expect(page.locator("#in-service")).to_contain_text("The model in service is “my camera-1”.")
        promoted = server.post("/v1/count", files=files).json()["count"]
        assert promoted != pytest.approx(before, abs=0.01)
    with serving(command, tmp_path / "log", {"HEATCOUNT_PORT": str(server.base_url.port)}) as server:
        page.reload()
        expect(page.locator("#verdict")).to_be_visible()
        assert server.post("/v1/count", files=files).json()["count"] == promoted
        page.get_by_role("button", name="Roll back to default").click()
        expect(page.locator("#in-service")).to_contain_text("The model in service is “default”.")
        assert server.post("/v1/count", files=files).json()["count"] == before
