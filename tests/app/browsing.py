"""What a user does on the demo's page."""

import json
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import expect

from tests.live_support import until
from tests.support import COMMAND, TINY_MODEL, noise, write, write_image, zipped

expect.set_options(timeout=120_000)

DEMO = [*COMMAND, "serve", "--demo", "--model", "bundled", "--model", f"tiny={TINY_MODEL}"]


def open_demo(page, address):
    page.goto(str(address))
    expect(page.locator("#examples img")).to_have_count(3)
    return page


def open_settings(page):
    page.get_by_text("Model, regions and camera").click()


def upload(page, element, *paths):
    page.locator(f"#{element} input[type=file]").set_input_files(paths)
    expect(page.locator(f"#{element} .file-preview .file")).to_have_count(len(paths))


def download_file(page, control):
    with page.expect_download() as started:
        control.click()
    return Path(started.value.path())


def download(page, name):
    return download_file(page, page.locator(f'.hc-own a[download="{name}"]')).read_text(encoding="utf-8-sig")


def click_on_canvas(page, *shares):
    """At each x, y, as shares of the canvas's sides."""
    canvas = page.locator(".hc-canvas")
    box = canvas.bounding_box()
    for x, y in shares:
        canvas.click(position={"x": x * box["width"], "y": y * box["height"]})


def expect_loaded(images):
    for image in images.all():
        expect(image).not_to_have_js_property("naturalWidth", 0)


@contextmanager
def holding(page, address, answer_has=""):
    """The server answers, but the page gets those answers that have this text only as the block ends.

    It yields a function that waits until one is held.
    """
    held = []

    def hold(route):
        answer = route.fetch()
        if answer_has in answer.text() and not is_over:
            held.append((route, answer))
        else:
            route.fulfill(response=answer)

    is_over = False
    page.route(address, hold)
    # The browser calls the route's handler only while the test talks to it.
    yield lambda: until(lambda: page.title() and held)
    is_over = True
    for route, answer in held:
        route.fulfill(response=answer)
    page.unroute_all(behavior="wait")


@contextmanager
def asked(page, accept):
    """The page must ask a question in the block, and gets that answer."""
    questions = []

    def answer(dialog):
        questions.append(dialog.message)
        dialog.accept() if accept else dialog.dismiss()

    page.once("dialog", answer)
    yield questions
    until(lambda: page.title() and questions)


def press(page, title):
    page.get_by_role("button", name=title, exact=True).click()


def partly_labelled(folder):
    """A COCO export in which only one of three images has a mark, as a zip."""
    images = []
    for number in range(3):
        write_image(folder / f"{number}.png", noise(seed=number))
        images.append({"id": number, "file_name": f"{number}.png", "width": 64, "height": 48})
    marks = [{"id": 1, "image_id": 0, "category_id": 1, "bbox": [10, 10, 5, 10]}]
    labels = {"images": images, "annotations": marks, "categories": [{"id": 1, "name": "person"}]}
    write(folder / "labels.json", json.dumps(labels))
    return write(folder.with_suffix(".zip"), zipped(folder))


def expect_fit_for_everyone(page):
    """Each button and link has a contrast of 4.5:1. Nothing is wider than the window, and no table breaks a word."""
    faults = page.evaluate(Path(__file__).with_name("legibility.js").read_text(encoding="utf-8"))
    assert not faults, faults
