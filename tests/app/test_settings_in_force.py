"""Nothing hidden or late changes a count, and the Count page loses no work."""

import json
import os
import re

import cv2
import numpy as np
import pytest
from playwright.sync_api import expect

from heatcount.data.synthetic import synthetic_scene
from heatcount.imaging.alignment import Alignment
from tests.app.browsing import asked, click_on_canvas, download, download_file, holding, open_settings, press, upload
from tests.live_support import until
from tests.support import read_image, write, write_image

pytestmark = pytest.mark.slow

ACTIONS = "**/gradio_api/run/*"
SQUARE = [(0.3, 0.1), (0.7, 0.1), (0.7, 0.9), (0.3, 0.9), (0.3, 0.1)]


def open_editor(page):
    page.locator("#draw").click()
    expect(page.get_by_role("button", name="Use these regions")).to_be_enabled()
    return page.get_by_role("dialog")


def served_count(server, **files):
    return server.post("/v1/count", files={name: path.read_bytes() for name, path in files.items()}).json()["count"]


def test_an_ignored_area_is_shown_and_reaches_other_files_only_when_asked(demo, server, pair_files, tmp_path):
    upload(demo, "thermal-file", pair_files[1])
    open_editor(demo)
    click_on_canvas(demo, *SQUARE)
    demo.get_by_label("Ignore this area").check()
    press(demo, "Use these regions")
    expect(demo.locator("#summary")).to_contain_text("Counted with regions.geojson. Nobody in “region 1” is counted.")
    expect(demo.locator("#count-settings")).to_contain_text("regions.geojson is in force")

    demo.get_by_text("Synthetic: day").click()
    expect(demo.locator("#summary")).to_contain_text("In synthetic-day")
    expect(demo.locator("#summary .hc-in-force")).to_have_count(0)
    expect(demo.locator("#count-settings")).to_contain_text("regions.geojson is not used")

    demo.get_by_role("tab", name="Batch").click()
    crowd = synthetic_scene(np.random.default_rng(0), 128, 96, people=20, night=True)
    other = write_image(tmp_path / "other-camera_T.jpg", crowd.thermal)
    upload(demo, "batch-files", other)
    press(demo, "Count all")
    report = demo.locator("#batch-report")
    expect(report).to_contain_text("other-camera_T.jpg")
    whole = f"{served_count(server, thermal=other):.2f}"
    expect(report.locator("td[data-title=count]")).to_have_text(whole)
    press(demo, "Use it here")
    expect(demo.locator("#batch-settings")).to_contain_text("regions.geojson is in force")
    press(demo, "Count all")
    expect(report).to_contain_text("Nobody in “region 1” is counted.")
    expect(report.locator("td[data-title=count]")).not_to_have_text(whole)
    press(demo, "Run without")
    expect(report.locator("td[data-title=count]")).to_have_text(whole)
    demo.locator("#batch-settings").get_by_role("button", name="Remove").click()
    expect(demo.locator("#batch-settings")).not_to_contain_text("regions.geojson")


def test_a_late_alignment_is_not_applied_to_another_pair(demo):
    demo.get_by_text("Synthetic: day").click()
    expect(demo.locator("#summary")).to_contain_text("In synthetic-day")
    with holding(demo, ACTIONS, "thermal_to_rgb") as wait_until_held:
        demo.locator("#align").click()
        expect(demo.locator("#tool-status")).to_contain_text("Aligning…")
        wait_until_held()
        demo.get_by_text("Synthetic: night").click()
        expect(demo.locator("#summary")).to_contain_text("In synthetic-night")
    # Its answer comes after the late one.
    open_editor(demo)
    expect(demo.locator("#tool-status")).to_be_hidden()
    assert "alignment.json" not in demo.locator("body").inner_text()


def test_a_late_poll_does_not_undo_a_click_on_another_tab(demo, server, pair_files):
    demo.get_by_role("tab", name="Batch").click()
    upload(demo, "batch-files", pair_files[1])
    with demo.expect_navigation():
        press(demo, "Count all")
    with holding(demo, "**/demo/jobs?job=*") as wait_until_held:
        demo.reload()
        wait_until_held()
        demo.get_by_role("tab", name="Evaluate").click()
    for _ in range(2):
        demo.wait_for_event("requestfinished", lambda request: "demo/jobs?kind=evaluation" in request.url)
    expect(demo.get_by_role("tab", name="Evaluate")).to_have_attribute("aria-selected", "true")


def test_an_open_page_follows_a_promotion_and_says_when_another_model_is_chosen(demo, server, pair_files):
    settings = demo.locator("#count-settings")
    upload(demo, "thermal-file", pair_files[1])
    expect(settings).to_contain_text("The model in service is “default”.")
    try:
        # The count must be right even before the page has heard of the promotion.
        with holding(demo, "**/demo/models?*"):
            server.put("/v1/default-model", json={"name": "tiny"}).raise_for_status()
            demo.locator("#count").click()
            expect(demo.locator("#summary")).to_contain_text("Counted by tiny")
        expect(settings).to_contain_text("The model in service is “tiny”.")
    finally:
        server.post("/v1/rollback").raise_for_status()
    open_settings(demo)
    demo.get_by_label("Model", exact=True).click()
    demo.get_by_role("option", name="tiny").click()
    expect(settings).to_contain_text("Model: tiny, which is not the one in service.")
    settings.get_by_role("button", name="Remove").click()
    expect(settings).to_contain_text("The model in service is “default”.")
    demo.locator("#count").click()
    expect(demo.locator("#summary")).to_contain_text("Counted by default")


def test_a_network_drop_loses_neither_uploads_nor_regions(demo, server, pair_files):
    demo.evaluate("window.wasNotReloaded = true")
    upload(demo, "thermal-file", pair_files[1])
    dialog = open_editor(demo)
    click_on_canvas(demo, *SQUARE)
    demo.route(ACTIONS, lambda route: route.abort())
    press(demo, "Use these regions")
    expect(dialog.get_by_role("alert")).to_contain_text("The server does not answer")
    demo.unroute_all()
    press(demo, "Use these regions")
    expect(demo.locator("#summary")).to_contain_text("region 1")

    demo.context.set_offline(True)
    demo.locator("#count").click()
    expect(demo.locator("#hc-banner")).to_contain_text("The server does not answer")
    with demo.expect_event("requestfailed", lambda request: "/upload?" in request.url):
        demo.locator("#rgb-file input[type=file]").set_input_files(pair_files[0])
    demo.context.set_offline(False)
    upload(demo, "rgb-file", pair_files[0])
    demo.locator("#count").click()
    expect(demo.locator("#summary")).to_contain_text(f"In {pair_files[0].name} and {pair_files[1].name}.")
    expect(demo.locator("#summary")).to_contain_text("region 1")
    expect(demo.locator("#hc-banner")).to_have_count(0)
    assert "Error" not in demo.locator("body").inner_text()
    assert demo.evaluate("window.wasNotReloaded")

    # Nor do the regions expire while the page is open.
    folder = max(server.folder.rglob("regions.geojson"), key=os.path.getmtime).parent
    os.utime(folder, (0, 0))
    until(lambda: folder.stat().st_mtime > 0)


def test_the_region_editor_keeps_what_was_drawn_and_typed(demo, pair_files):
    demo.locator("#draw").click()
    expect(demo.locator("#tool-status")).to_contain_text("There is no picture to draw on")
    upload(demo, "thermal-file", pair_files[1])
    expect(demo.locator("#tool-status")).to_be_hidden()
    dialog = open_editor(demo)
    place = dialog.locator(".hc-canvas").bounding_box()
    click_on_canvas(demo, *SQUARE)
    assert dialog.locator(".hc-canvas").bounding_box() == place

    click_on_canvas(demo, (0.8, 0.5))
    dialog.get_by_label("Name", exact=True).fill("door")
    dialog.get_by_label("Area in m²").press_sequentially("1,250")
    press(demo, "Undo")
    # A browser closes a dialog at the second Esc, whatever the page says to the first.
    for _ in range(3):
        with asked(demo, accept=False):
            demo.keyboard.press("Escape")
    press(demo, "Use these regions")
    expect(dialog.get_by_role("alert")).to_have_text("The area of “door” could be 1250 or 1.250. Type one of those.")
    dialog.get_by_label("Area in m²").clear()
    dialog.get_by_label("Area in m²").press_sequentially("12,5")
    expect(dialog.get_by_role("alert")).to_have_count(0)
    regions = download_file(demo, demo.get_by_role("button", name="Download GeoJSON"))
    (feature,) = json.loads(regions.read_bytes())["features"]
    assert (feature["properties"]["name"], feature["properties"]["area_m2"]) == ("door", 12.5)
    with asked(demo, accept=True):
        demo.keyboard.press("Escape")
    expect(dialog).to_have_count(0)


def test_a_pair_is_aligned_by_clicking_matching_points(demo, pair_files, tmp_path):
    # Too small to align by content. The thermal camera sees the middle half of the visible picture.
    rgb = cv2.resize(read_image(pair_files[0], "rgb"), (40, 30))
    upload(demo, "rgb-file", write_image(tmp_path / "small_RGB.png", rgb))
    upload(demo, "thermal-file", pair_files[1])
    demo.locator("#align").click()
    expect(demo.locator("#tool-status")).to_contain_text("Press “Align by points”")
    demo.locator("#match").click()
    expect(demo.get_by_role("button", name="Use these points")).to_be_enabled()

    def click(picture, x, y):
        canvas = demo.get_by_role("application", name=picture)
        box = canvas.bounding_box()
        canvas.click(position={"x": x * box["width"], "y": y * box["height"]})

    for x, y in [(0.1, 0.1), (0.9, 0.1), (0.9, 0.9)]:
        click("thermal", x, y)
        click("visible", 0.25 + x / 2, 0.25 + y / 2)
    click("thermal", 0.1, 0.9)
    press(demo, "Use these points")
    expect(demo.get_by_role("dialog").get_by_role("alert")).to_contain_text("The last point has no match")
    click("visible", 0.3, 0.7)
    press(demo, "Use these points")
    expect(demo.locator("#summary")).to_contain_text("Counted with alignment.json")
    found = Alignment.read(download(demo, "alignment.json").encode())
    corners = found.matrix((40, 30), (128, 96)) @ np.array([[0, 0, 1], [128, 96, 1]]).T
    np.testing.assert_allclose(corners[:2].T, [[10, 7.5], [30, 22.5]], atol=0.3)

    demo.locator("#summary").get_by_role("button", name="Remove").click()
    expect(demo.locator("#aligned img, .hc-count")).to_have_count(0)
    open_settings(demo)
    upload(demo, "alignment-file", write(tmp_path / "notes.json", "words"))
    demo.locator("#count").click()
    expect(demo.locator("#summary")).to_contain_text("notes.json is not an alignment.")
    assert not re.search(r"`|--\w", demo.locator("body").inner_text())


def test_the_synthetic_set_does_not_inherit_a_setting(demo):
    open_settings(demo)
    demo.get_by_label("Raw thermal range").fill("7000:9000")
    demo.get_by_role("tab", name="Evaluate").click()
    expect(demo.locator("#evaluation-settings")).to_contain_text("7000:9000 is in force")
    with demo.expect_navigation():
        press(demo, "Try a synthetic set")
    expect(demo.locator("#evaluation-report")).to_contain_text("(synthetic): 16 images")
    expect(demo.locator("#evaluation-report .hc-in-force")).to_have_count(0)
    expect(demo.locator("#evaluation-settings")).to_contain_text("7000:9000 is not used")


def test_a_rotation_reaches_the_count_the_editor_and_a_batch_and_can_be_removed(demo, server, pair_files):
    upload(demo, "thermal-file", pair_files[1])
    open_settings(demo)
    demo.get_by_label("Rotate").click()
    demo.get_by_role("option", name="90° clockwise").click()
    expect(demo.locator("#count-settings")).to_contain_text("Mounting: rotate 90 is in force")
    expect(demo.locator("#thermal-preview img")).to_have_js_property("naturalWidth", 96)
    press(demo, "Count")
    expect(demo.locator("#summary")).to_contain_text("Counted with rotate 90.")
    assert json.loads(download(demo, "result.json"))["width"] == 96
    expect(open_editor(demo).locator(".hc-canvas")).to_have_css("aspect-ratio", "96 / 128")
    press(demo, "Cancel")
    demo.get_by_role("tab", name="Batch").click()
    upload(demo, "batch-files", pair_files[1])
    demo.locator("#batch-settings").get_by_role("button", name="Use it here").click()
    press(demo, "Count all")
    expect(demo.locator("#batch-report")).to_contain_text("Counted with the given setting rotate.")
    assert "turned 90° clockwise" in download(demo, "counts.csv")
    demo.locator("#batch-settings").get_by_role("button", name="Remove").click()
    expect(demo.get_by_label("Rotate")).to_have_value("upright")
    expect(demo.locator("#batch-settings")).not_to_contain_text("Mounting")
