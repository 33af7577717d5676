"""The loop from frames to a promoted model, in a browser."""

import re

import numpy as np
import pytest
from playwright.sync_api import expect

from heatcount.data import open_dataset
from tests.adaptation.test_adapt import fixed_camera
from tests.app.browsing import (
    asked,
    download_file,
    expect_fit_for_everyone,
    expect_loaded,
    partly_labelled,
    press,
)
from tests.support import COMMAND, TINY_MODEL, noise, serving, write, write_image, zipped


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
        expect_fit_for_everyone(phone)
        phone.emulate_media(color_scheme="dark")
        expect_fit_for_everyone(phone)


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


@pytest.fixture
def three_frames(page, server, tmp_path):
    """The page, open on the first of three frames in which the model finds nobody. Also their addresses."""
    walls = [np.full((96, 128), level, np.uint8) for level in (60, 120, 180)]
    collect(page, server, [write_image(tmp_path / f"wall{n}_T.png", wall) for n, wall in enumerate(walls)])
    page.get_by_label("Show all frames").check()
    page.get_by_role("button", name="wall0").click()
    expect(page.locator(".hc-canvas")).to_be_focused()
    set_address = frame_address(page).partition("/frames")[0]
    return [f"{set_address}/frames/{frame['id']}" for frame in server.get(set_address).json()["items"]]


def expect_frame(page, text):
    expect(page.locator("#frame-status")).to_have_text(text)
    expect(page.locator(".loading")).to_have_count(0)


@pytest.mark.slow
def test_undo_reaches_across_frames_and_no_frame_is_confirmed_unseen(three_frames, page, server):
    click_at(page, (32, 24), (96, 48))
    page.keyboard.down("Enter")
    expect_frame(page, "wall1: 0 people, not confirmed")
    for _ in range(5):
        page.keyboard.down("Enter")
    page.keyboard.up("Enter")
    page.keyboard.press("[")
    expect_frame(page, "wall0: 2 people, confirmed")
    assert [server.get(frame).json()["confirmed"] for frame in three_frames] == [True, False, False]

    with asked(page, accept=False):
        page.keyboard.press("n")
    expect_frame(page, "wall0: 2 people, confirmed")
    with asked(page, accept=True):
        page.keyboard.press("n")
    expect_frame(page, "wall1: 0 people, not confirmed")
    page.keyboard.press("z")
    expect_frame(page, "wall0: 2 people, confirmed")
    page.keyboard.press("z")
    expect_frame(page, "wall0: 2 people, not confirmed")
    expect_saved(page, server, [[32, 24], [96, 48]])

    # What another window has done since is not undone.
    page.keyboard.press("]")
    expect_frame(page, "wall1: 0 people, not confirmed")
    revision = server.get(three_frames[0]).json()["revision"]
    server.put(three_frames[0], json={"points": [[1, 1]], "confirmed": True, "revision": revision}).raise_for_status()
    page.keyboard.press("z")
    expect(page.get_by_role("alert")).to_contain_text("cannot be undone")
    expect_frame(page, "wall0: 1 person, confirmed")

    with asked(page, accept=True):
        press(page, "Delete this frame")
    expect(page.locator("#labelled")).to_contain_text("0 of 2 frames")
    expect_frame(page, "wall1: 0 people, not confirmed")
    assert server.get(three_frames[0]).status_code == 404


@pytest.mark.slow
def test_an_unsaved_change_moves_nothing_and_does_not_outlive_its_set(empty_frame, server, tmp_path):
    page = empty_frame
    address = frame_address(page)
    page.route(f"**{address}", lambda route: route.abort())
    on_screen(page, (64, 48))
    top = page.locator(".hc-canvas").bounding_box()["y"]
    click_at(page, (64, 48))
    expect(page.get_by_role("alert")).to_contain_text("Your last change is not saved")
    assert page.locator(".hc-canvas").bounding_box()["y"] == pytest.approx(top, abs=1)

    server.delete(address.partition("/frames")[0]).raise_for_status()
    expect(page.get_by_role("alert")).to_have_text("This set has been deleted, with its labels.")
    page.get_by_label("Its name").fill(" ")
    page.locator("#frames").set_input_files(write_image(tmp_path / "next_T.png"))
    expect(page.get_by_role("alert")).to_have_text("Give the set a name.")
    page.get_by_label("Its name").fill("next")
    expect(page.get_by_role("alert")).to_have_count(0)
    page.locator("#frames").set_input_files(tmp_path / "next_T.png")
    expect(page.locator("#frame-status")).to_contain_text("next:")


@pytest.mark.slow
def test_an_upload_keeps_its_good_files_and_asks_before_it_replaces_work(empty_frame, server, clips, tmp_path):
    page = empty_frame
    click_at(page, (64, 48))
    expect_saved(page, server, [[64, 48]])
    files = [
        tmp_path / "wall_T.png",
        write(tmp_path / "wall_GT.json", '{"points": [[10, 10], [20, 20]]}'),
        write_image(tmp_path / "good_T.png", noise(seed=5)),
        write(tmp_path / "good_GT.json", '{"points": [[1'),
        write(tmp_path / "empty.jpg", ""),
        write(tmp_path / "cut.mp4", clips["thermal"].read_bytes()[:500]),
        write(tmp_path / "cut.zip", zipped(tmp_path)[:100]),
    ]
    page.locator("#frames").set_input_files(files)
    collecting = page.locator("#collecting")
    expect(collecting).to_contain_text("labels were not used for 1 frame that had been worked on here: wall.")
    expect(collecting).to_contain_text("Added 1 frame,")
    named = [text.split()[0].rstrip(":") for text in collecting.locator(".hc-warning").all_inner_texts()[1:]]
    assert sorted(named) == ["cut.mp4", "cut.zip", "empty.jpg", "good_GT.json"]
    expect_saved(page, server, [[64, 48]])
    press(page, "Use the uploaded labels")
    expect_frame(page, "wall: 2 people, confirmed")

    page.locator("#frames").set_input_files(partly_labelled(tmp_path / "export"))
    expect(collecting).to_contain_text("2 of 3 images have no marks")
    assert "::" not in collecting.inner_text()
    press(page, "They are not labelled")
    expect(page.locator("#labelled")).to_contain_text("2 of 5 frames")


@pytest.mark.slow
def test_a_cancelled_adaptation_leaves_the_comparison_and_a_model_downloads(empty_frame, server):
    page = empty_frame
    message = "Too close to tell: 3.0 people off, and was 3.4. The time was too short. Then run `heatcount suggest`."
    result = {"message": message, "verdict": "unclear", "starting_model": "gate-1", "adapted": False, "frames": []}

    def with_two_adaptations(route):
        (collection,) = route.fetch().json()["jobs"]
        done = collection | {"id": "1", "kind": "adaptation", "result": result}
        route.fulfill(json={"jobs": [done | {"id": "2", "status": "cancelled", "result": None}, done, collection]})

    page.route("**/v1/sets/*/jobs", with_two_adaptations)
    expect(page.locator("#unlabelled")).to_contain_text("It was cancelled.")
    expect(page.locator("#verdict")).to_have_text("Too close to tell: 3.0 people off, and was 3.4.")
    expect(page.locator("#comparison .hc-warning")).to_have_text("The time was too short.")
    expect(page.locator("#comparison")).to_contain_text("started from “gate-1”")
    page.unroute_all(behavior="wait")
    link = page.locator("[data-model=tiny]").get_by_role("link", name="Download")
    assert download_file(page, link).read_bytes() == TINY_MODEL.read_bytes()


@pytest.mark.slow
def test_from_an_empty_server_to_a_promoted_model_and_back(page, synthetic, pair_files, tmp_path):
    truth = {sample.id: sample.points() for sample in open_dataset(synthetic).splits["train"]}
    files = {"rgb": pair_files[0].read_bytes(), "thermal": pair_files[1].read_bytes()}

    def answer_of(server):
        """Two models may well count the same number, but hardly with the same interval."""
        answer = server.post("/v1/count", files=files).json()
        return answer["count"], answer["interval"]

    # The default model counts these frames too well to gain from ten labels.
    command = [*COMMAND, "serve", "--demo", "--model", "default=lite"]
    with serving(command, tmp_path / "log") as server:
        collect(page, server, sorted((synthetic / "train").glob("*.jpg")))
        before = answer_of(server)
        for number in range(1, 11):
            expect(page.locator("#frame-status")).to_contain_text("not confirmed")
            frame = server.get(frame_address(page)).json()
            click_at(page, *frame["points"], *truth[frame["name"]])
            page.get_by_role("button", name="Confirm and next").click()
            expect(page.locator("#labelled")).to_contain_text(f"Confirmed: {number} of 20 frames")
        page.get_by_label("Time limit in minutes").fill("3")
        page.get_by_role("button", name="Adapt", exact=True).dblclick()
        expect(page.locator("#adapting")).to_contain_text("left")
        expect(page.locator("#verdict")).to_contain_text("people off", timeout=600_000)
        assert len(server.get("/v1/adaptations").json()["adaptations"]) == 1
        expect(page.locator("#comparison")).to_contain_text("started from “default”")
        expect_loaded(page.locator("#comparison img"))
        page.get_by_role("button", name="Make it the default").click()
        expect(page.locator("#in-service")).to_contain_text("The model in service is “my camera-1”.")
        promoted = answer_of(server)
        assert promoted != before
    with serving(command, tmp_path / "log", {"HEATCOUNT_PORT": str(server.base_url.port)}) as server:
        page.reload()
        expect(page.locator("#verdict")).to_be_visible()
        assert answer_of(server) == promoted
        page.get_by_role("button", name="Roll back to default").click()
        expect(page.locator("#in-service")).to_contain_text("The model in service is “default”.")
        assert answer_of(server) == before


@pytest.mark.slow
def test_adapting_without_labels_is_offered_first_and_its_model_can_be_promoted(page, tmp_path):
    files = [write_image(tmp_path / f"{number}_T.png", frame) for number, frame in enumerate(fixed_camera(5))]
    with serving([*COMMAND, "serve", "--model", "lite"], tmp_path / "log") as server:
        collect(page, server, files)
        page.get_by_label("Time limit in minutes").fill("0.5")
        press(page, "Adapt without labels")
        expect(page.locator("#unlabelled")).to_contain_text("It made the model my camera", timeout=180_000)
        expect(page.locator("#verdict")).to_have_text("Not verified: no frame has a label.")
        expect(page.locator("#comparison h3")).to_have_count(0)
        press(page, "Make it the default")
        expect(page.locator("#in-service")).to_contain_text("my camera")
