"""A result belongs to its inputs, and nothing needs a terminal."""

import json
import shutil

import cv2
import numpy as np
import pytest
from playwright.sync_api import expect

from heatcount import Counter
from heatcount.imaging.alignment import Alignment
from heatcount.imaging.radiometric import read_radiometric
from tests.app.browsing import click_on_canvas, download, download_file, expect_loaded, holding, open_settings, upload
from tests.support import read_image, write, write_image


def count(page):
    page.locator("#count").click()
    return float(page.locator(".hc-count strong").inner_text())


def test_a_result_names_its_files_and_goes_when_they_or_a_setting_change(demo, pair_files, tmp_path):
    raw = write_image(tmp_path / "raw.png", 7000 + 8 * read_image(pair_files[1], "thermal")[..., 0].astype(np.uint16))
    open_settings(demo)
    upload(demo, "thermal-file", raw)
    count(demo)
    expect(demo.locator("#summary")).to_contain_text("In raw.png.")

    demo.get_by_label("Raw thermal range").fill("7000:9040")
    expect(demo.locator(".hc-count, #summary img, #summary a")).to_have_count(0)
    expect(demo.locator("#thermal-preview")).to_contain_text("from 7000 (black) to 9040 (white)")
    assert count(demo) == round(Counter(thermal_range="7000:9040").count(thermal=raw).count, 1)

    demo.locator("#thermal-file").get_by_label("Clear").click()
    expect(demo.locator(".hc-count, #summary img, #thermal-preview img")).to_have_count(0)


def test_the_last_example_clicked_is_counted_without_another_cameras_alignment(demo, server, tmp_path):
    Alignment(rgb_size=(640, 480), thermal_size=(640, 480), thermal_to_rgb=[[0.5, 0, 9], [0, 0.5, 9]]).save(
        tmp_path / "a.json"
    )
    open_settings(demo)
    upload(demo, "alignment-file", tmp_path / "a.json")
    demo.get_by_text("Synthetic: night").click()
    demo.wait_for_timeout(300)
    demo.get_by_text("Synthetic: 16-bit").click()
    expect(demo.locator("#summary")).to_contain_text("In synthetic-16-bit_RGB.jpg and synthetic-16-bit_T.png.")
    files = [next(server.folder.rglob(f"synthetic-16-bit_{end}")) for end in ("RGB.jpg", "T.png")]
    assert json.loads(download(demo, "result.json"))["count"] == Counter().count(*files).count


def test_a_click_is_answered_while_an_earlier_answer_is_still_on_its_way(demo, pair_files):
    upload(demo, "thermal-file", pair_files[1])
    expect(demo.locator("#thermal-preview img")).to_be_visible()
    with holding(demo, "**/gradio_api/run/*", "hc-count") as wait_until_held:
        demo.locator("#count").click()
        wait_until_held()
        demo.locator("#draw").click()
        expect(demo.get_by_role("dialog", name="Draw regions")).to_be_visible()
    expect(demo.locator(".hc-count")).to_contain_text("people")


def test_an_expired_view_or_download_says_so(demo, server, pair_files):
    upload(demo, "rgb-file", pair_files[0])
    upload(demo, "thermal-file", pair_files[1])
    count(demo)
    visible = download_file(demo, demo.locator('a[download="overlay-visible.png"]'))
    assert np.array_equal(read_image(visible, "rgb"), Counter().count(*pair_files).overlay("rgb"))
    for path in list(server.folder.rglob("overlay-visible.png")):
        shutil.rmtree(path.parent)
    demo.get_by_role("radio", name="On visible").check()
    expect(demo.locator("#summary .hc-error")).to_contain_text("This result has expired")
    demo.locator('a[download="result.json"]').click()
    expect(demo.locator("#hc-banner")).to_contain_text("This result has expired")


def test_a_region_is_drawn_named_and_counted_as_the_command_line_counts_it(demo, cli, pair_files, tmp_path):
    upload(demo, "thermal-file", pair_files[1])
    demo.locator("#draw").click()
    expect(demo.locator(".hc-canvas")).to_have_css("aspect-ratio", "128 / 96")
    click_on_canvas(demo, (0.3, 0.1), (0.7, 0.1), (0.3, 0.9), (0.7, 0.9), (0.3, 0.1))
    demo.get_by_role("button", name="Use these regions").click()
    expect(demo.locator("dialog .hc-error")).to_contain_text("The outline of 'region 1' crosses itself")
    demo.get_by_role("button", name="Remove", exact=True).click()
    click_on_canvas(demo, (0.3, 0.1), (0.7, 0.1), (0.7, 0.9), (0.3, 0.9), (0.3, 0.1))
    demo.get_by_label("Name", exact=True).fill("北門")
    demo.get_by_label("Area in m²").fill("5000")
    regions = download_file(demo, demo.get_by_role("button", name="Download GeoJSON"))
    demo.get_by_role("button", name="Use these regions").click()

    (feature,) = json.loads(regions.read_bytes())["features"]
    assert feature["properties"] == {"name": "北門", "area_m2": 5000, "frame_width": 128, "frame_height": 96}
    assert [y for _, y in feature["geometry"]["coordinates"][0]] == pytest.approx([9.6, 9.6, 86.4, 86.4, 9.6], abs=0.5)
    wanted = cli.json("count", "--thermal", pair_files[1], "--regions", regions)["regions"]["北門"]
    name, people, per_m2 = (demo.locator("#summary td").nth(column).inner_text() for column in range(3))
    assert name.startswith("北門")
    assert [float(people), float(per_m2)] == pytest.approx([wanted["count"], wanted["per_m2"]], rel=0.06)


def test_a_real_wide_photo_is_aligned_from_its_warning(demo, real_data, tmp_path):
    flir = real_data("sensors") / "FLIR.jpg"
    inside = read_radiometric(flir.read_bytes())
    upload(demo, "rgb-file", write(tmp_path / "wide.jpg", inside.photo))
    upload(demo, "thermal-file", flir)
    count(demo)
    demo.get_by_role("button", name="Align the pair").click()
    expect(demo.locator("#aligned img")).to_have_count(2)
    expect_loaded(demo.locator("#aligned img"))
    expect(demo.locator("#summary")).to_contain_text("Counted with alignment.json")
    found = Alignment.read(download(demo, "alignment.json").encode())
    # The camera says that its photo is 1.4 times wider. That is one figure for any distance, and this mug is close.
    assert 1 / found.thermal_to_rgb[0][0] == pytest.approx(inside.view[0], rel=0.1)


def test_an_image_in_the_wrong_slot_is_moved_from_its_warning(demo, pair_files, tmp_path):
    raw = 7000 + 8 * cv2.imread(str(pair_files[1]), 0).astype(np.uint16)
    upload(demo, "rgb-file", write_image(tmp_path / "raw.png", raw))
    count(demo)
    demo.get_by_role("button", name="Swap visible and thermal").click()
    expect(demo.locator("#summary")).to_contain_text("Read thermal as raw 16-bit PNG")
    expect(demo.locator("#summary .hc-warning")).to_have_count(0)
