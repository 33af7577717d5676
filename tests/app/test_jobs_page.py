"""Long work lives on the server: the page may be reloaded, left, clicked twice, or outlive its server."""

import csv
import os
import shutil

import pytest
from PIL import Image
from playwright.sync_api import expect

from heatcount.imaging.alignment import Alignment
from tests.app.browsing import (
    TINY_MODEL,
    asked,
    download,
    expect_fit_for_everyone,
    expect_loaded,
    open_demo,
    open_settings,
    partly_labelled,
    press,
    upload,
)
from tests.live_support import until
from tests.support import COMMAND, serving, wait_for, write, write_image, zipped


def many_pairs(pair_files, folder, copies, labeled=True):
    folder.mkdir()
    for number in range(copies):
        os.link(pair_files[1], folder / f"{number:04}_T.jpg")
        if labeled:
            write(folder / f"{number:04}_GT.json", '{"points": []}')
    return write(folder.with_suffix(".zip"), zipped(folder))


def test_two_models_on_one_upload_stand_side_by_side_and_come_back(demo, server, cli, synthetic, tmp_path):
    alignment = tmp_path / "a.json"
    Alignment(rgb_size=(128, 96), thermal_size=(128, 96), thermal_to_rgb=[[0.3, 0, 9], [0, 0.3, 9]]).save(alignment)
    wanted = [
        f"{cli.json('evaluate', synthetic, '--alignment', alignment, '--model', model)['game'][0]:.2f}"
        for model in ("bundled", TINY_MODEL)
    ]
    assert wanted[0] not in (wanted[1], f"{cli.json('evaluate', synthetic)['game'][0]:.2f}")
    open_settings(demo)
    upload(demo, "alignment-file", alignment)
    demo.get_by_role("tab", name="Evaluate").click()
    upload(demo, "dataset-file", write(tmp_path / "twice.zip", zipped(synthetic, "inner/")))
    # The list may show a job before the click's answer has put it into the address.
    with demo.expect_navigation():
        demo.locator("#evaluate").dblclick()
    expect(demo.locator("#evaluation-report")).to_contain_text("twice.zip by defaultCounted with the given alignment")
    expect(demo.locator("#evaluation-report td").first).to_have_text(wanted[0])
    # By the keyboard, since the page scrolls to the report and could take an open list out of sight.
    demo.get_by_label("Model", exact=True).fill("tiny")
    demo.get_by_label("Model", exact=True).press("Enter")
    with demo.expect_navigation():
        demo.locator("#evaluate").click()
    expect(demo.locator("#side-by-side td:nth-child(3)")).to_have_text(wanted)
    jobs = [job for job in server.get("/v1/evaluations").json()["evaluations"] if job["name"] == "twice.zip"]
    assert [job["model"] for job in jobs] == ["tiny", "default"]
    assert jobs[0]["upload"] == jobs[1]["upload"]

    demo.reload()
    expect(demo.locator("#evaluation-report td").first).to_have_text(wanted[1])
    expect(demo.get_by_role("tab", name="Evaluate")).to_have_attribute("aria-selected", "true")
    expect_loaded(demo.locator("#evaluation-plot img, #worst img"))
    demo.go_back()
    expect(demo.locator("#evaluation-report td").first).to_have_text(wanted[0])


def test_a_click_counts_while_the_last_is_still_being_answered(demo, pair_files, tmp_path):
    demo.get_by_role("tab", name="Batch").click()
    held = []
    demo.route("**/gradio_api/run/*", lambda route: held.append(route), times=1)
    demo.get_by_role("button", name="Count all").click()
    # The browser calls the route's handler only while the test talks to it.
    until(lambda: demo.title() and held)
    upload(demo, "batch-files", shutil.copy(pair_files[1], tmp_path / "forgotten_T.jpg"))
    demo.get_by_role("button", name="Count all").click()
    held[0].continue_()
    expect(demo.locator("#batch-report")).to_contain_text("forgotten_T.jpg")


@pytest.mark.slow
def test_a_long_batch_holds_up_no_other_and_is_cancelled_after_a_reload(demo, server, pair_files, tmp_path):
    demo.get_by_role("tab", name="Batch").click()
    upload(demo, "batch-files", many_pairs(pair_files, tmp_path / "long", 8000, labeled=False))
    demo.get_by_role("button", name="Count all").click()
    expect(demo.locator("#job-progress")).to_contain_text("of 8000 images")
    address = demo.url

    open_demo(demo, server.base_url).get_by_role("tab", name="Batch").click()
    first = many_pairs(pair_files, tmp_path / "first", 201, labeled=False)
    write(tmp_path / "second/z_T.jpg", "words")
    write(tmp_path / "second/notes.txt", "words")
    second = write(tmp_path / "second.zip", zipped(tmp_path / "second"))
    upload(demo, "batch-files", first, second, shutil.copy(pair_files[0], tmp_path / "loose.jpg"))
    demo.get_by_role("button", name="Count all").click()
    expect(demo.locator("#batch-report")).to_contain_text("Counted 202 of 203 scenes")
    expect(demo.locator(".hc-faults")).to_contain_text("second.zip/z_T.jpg is not a readable image")
    expect(demo.locator(".hc-faults")).to_contain_text("notes.txt was not used: it is not an image")
    assert len(list(csv.DictReader(download(demo, "counts.csv").splitlines()))) == 203

    demo.goto(address)
    demo.get_by_role("button", name="Cancel").click()
    expect(demo.locator("#batch-report")).to_contain_text("It was cancelled")
    done = server.get(f"/v1/jobs/{address.partition('job=')[2]}").json()["progress"]["done"]
    assert len(list(csv.DictReader(download(demo, "counts.csv").splitlines()))) == done > 0


@pytest.mark.slow
def test_a_batch_of_drone_photos_has_the_command_lines_csv_and_no_total(demo, server, cli, tmp_path):
    exif = Image.Exif()
    exif.get_ifd(0x8769).update({36867: "2024:05:06 07:08:09"})
    exif.get_ifd(0x8825).update({1: "N", 2: (60, 0, 0), 3: "E", 4: (10, 0, 0)})
    photos = [write_image(tmp_path / f"flight/DJI_000{number}.jpg", exif=exif) for number in (1, 2)]
    cli.ok("count", tmp_path / "flight", "--model", "bundled", "--csv", tmp_path / "wanted.csv")
    demo.set_viewport_size({"width": 360, "height": 800})
    demo.get_by_role("tab", name="Batch").click()
    press(demo, "Count all")
    expect(demo.locator("#jobs")).to_contain_text("There is no image to count.")
    upload(demo, "batch-files", *photos, write(tmp_path / "cut.zip", zipped(tmp_path / "flight")[:200]))
    expect(demo.locator("#jobs")).not_to_contain_text("There is no image to count.")
    with demo.expect_navigation():
        press(demo, "Count all")
    report = demo.locator("#batch-report")
    expect(report).to_contain_text("Counted 2 of 2 scenes.")
    expect(report).to_contain_text("the sum is no total")
    expect(report.locator(".hc-faults")).to_contain_text("cut.zip")

    def rows(text):
        return [row | {"model": ""} for row in csv.DictReader(text.splitlines())]

    got = rows(download(demo, "counts.csv"))
    assert got == rows((tmp_path / "wanted.csv").read_text(encoding="utf-8-sig"))
    assert float(got[0]["latitude"]) == 60
    expect_fit_for_everyone(demo)

    job = f"/v1/jobs/{demo.url.partition('job=')[2]}"
    with asked(demo, accept=False):
        press(demo, "Delete this job")
    assert server.get(job).status_code == 200
    with asked(demo, accept=True), demo.expect_navigation():
        press(demo, "Delete this job")
    assert server.get(job).status_code == 404


@pytest.mark.slow
def test_an_evaluation_asks_about_frames_without_marks(demo, tmp_path):
    demo.set_viewport_size({"width": 360, "height": 800})
    demo.get_by_role("tab", name="Evaluate").click()
    upload(demo, "dataset-file", partly_labelled(tmp_path / "export"))
    demo.get_by_label("Data set options").fill("foo")
    demo.locator("#evaluate").click()
    expect(demo.locator("#jobs").get_by_role("alert")).to_contain_text("options cannot be used: foo")
    demo.get_by_label("Data set options").clear()
    demo.locator("#evaluate").click()
    report = demo.locator("#evaluation-report")
    expect(report).to_contain_text("whether anyone labelled them. Which is it?")
    press(demo, "They are not labelled")
    expect(report).to_contain_text("1 image with 1.0 people on average")
    demo.go_back()
    press(demo, "Nobody is in them")
    expect(report).to_contain_text("3 images with 0.3 people on average")
    expect_fit_for_everyone(demo)


@pytest.mark.slow
def test_an_open_page_follows_its_job_through_a_restart(page, pair_files, tmp_path):
    command = [*COMMAND, "serve", "--demo", "--model", TINY_MODEL]
    with serving(command, tmp_path / "log") as first:
        open_demo(page, first.base_url).get_by_role("tab", name="Evaluate").click()
        upload(page, "dataset-file", many_pairs(pair_files, tmp_path / "set", 3000))
        page.locator("#evaluate").click()
        wait_for(lambda: any(job["progress"]["done"] for job in first.get("/v1/jobs").json()["jobs"]), first.process)
        expect(page.locator("#job-progress")).to_be_visible()
        first.process.kill()
        expect(page.locator("#hc-banner")).to_contain_text("The server does not answer")
    with serving(command, tmp_path / "log", {"HEATCOUNT_PORT": str(first.base_url.port)}):
        expect(page.locator("#hc-banner")).to_contain_text("The server has restarted")
        expect(page.locator("#evaluation-report")).to_contain_text("3000 images")
        page.get_by_role("button", name="Reload").click()
        expect(page.locator("#worst img")).to_have_count(6)
        expect_loaded(page.locator("#worst img"))
