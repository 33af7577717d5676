"""What a user does on the demo's page."""

from pathlib import Path

from playwright.sync_api import expect

from tests.support import COMMAND, TINY_MODEL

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
