"""The demo behind its login, and behind proxies: one that ends TLS, and nginx under a path."""

import asyncio
import re
import ssl
import subprocess
from contextlib import contextmanager, suppress
from threading import Thread

import pytest
from playwright.sync_api import expect

from tests.app.browsing import DEMO, download, expect_loaded, press, upload
from tests.live_support import behind_nginx
from tests.support import serving


async def relay(reader, writer, change=lambda data: data):
    with suppress(OSError):
        while data := await reader.read(2**16):
            writer.write(change(data))
            await writer.drain()
    writer.close()


def forwarded(data):
    return re.sub(rb"\A([A-Z]+ \S+ HTTP/1\.1\r\n)", rb"\1X-Forwarded-Proto: https\r\n", data)


@contextmanager
def tls_proxy(port, folder):
    """Yields its own port, on loopback."""
    key, certificate = folder / "key.pem", folder / "certificate.pem"
    make = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=127.0.0.1"]
    subprocess.run([*make, "-keyout", key, "-out", certificate], check=True, capture_output=True)
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    tls.load_cert_chain(certificate, key)

    async def connect(from_browser, to_browser):
        from_server, to_server = await asyncio.open_connection("127.0.0.1", port)
        await asyncio.gather(relay(from_browser, to_server, forwarded), relay(from_server, to_browser))

    loop = asyncio.new_event_loop()
    Thread(target=loop.run_forever, daemon=True).start()
    proxy = asyncio.run_coroutine_threadsafe(asyncio.start_server(connect, "127.0.0.1", 0, ssl=tls), loop).result()
    try:
        yield proxy.sockets[0].getsockname()[1]
    finally:
        loop.call_soon_threadsafe(proxy.close)


def log_in(page):
    page.get_by_label("API key").fill("sesame")
    page.get_by_role("button", name="Log in", exact=True).click()


@pytest.mark.slow
def test_a_login_counts_ends_and_says_so(browser, pair_files, tmp_path):
    with (
        serving(DEMO, tmp_path / "log", {"HEATCOUNT_API_KEY": "sesame"}) as client,
        tls_proxy(client.base_url.port, tmp_path) as port,
        browser.new_context(ignore_https_errors=True) as context,
    ):
        page = context.new_page()
        page.goto(f"https://127.0.0.1:{port}/")
        log_in(page)
        upload(page, "thermal-file", pair_files[1])
        page.locator("#count").click()
        expect(page.locator("#overlay img")).to_have_js_property("naturalWidth", 128)
        (cookie,) = context.cookies()
        assert cookie["secure"]

        other = context.new_page()
        other.goto(f"https://127.0.0.1:{port}/?job=0123")
        other.get_by_role("button", name="Log out").click()
        expect(other.get_by_label("API key")).to_be_visible()
        assert client.get("/v1/models", headers={"cookie": f"{cookie['name']}={cookie['value']}"}).status_code == 401
        page.locator("#count").click()
        expect(page.locator("#hc-banner")).to_contain_text("Your login has ended")
        assert not re.search(r"JSON|token|\{", page.locator("body").inner_text())

        other.goto(f"https://127.0.0.1:{port}/?job=0123")
        log_in(other)
        expect(other.locator("#job-report")).to_contain_text("There is no job '0123'")
        expect(page.locator("#hc-banner")).to_have_count(0)
        expect(page.locator("#thermal-file")).to_contain_text(pair_files[1].stem)


@pytest.mark.slow
def test_every_page_works_under_a_path_and_a_login_lasts_until_log_out(page, pair_files, tmp_path):
    command = [*DEMO, "--site", "demo", "--threads", "1"]
    settings = {"HEATCOUNT_API_KEY": "sesame"}
    addresses = []
    page.context.on("request", lambda request: addresses.append(request.url))
    with serving(command, tmp_path / "log", settings) as first, behind_nginx(first, tmp_path) as base:
        page.goto(base)
        log_in(page)
        page.get_by_text("Synthetic: day").click()
        expect(page.locator(".hc-count")).to_contain_text("people")
        expect_loaded(page.locator("#examples img, #overlay img"))
        assert page.locator("#thermal-file a").get_attribute("href").startswith(base)
        page.get_by_role("tab", name="Batch").click()
        upload(page, "batch-files", *pair_files)
        press(page, "Count all")
        assert pair_files[1].name in download(page, "counts.csv")

        page.get_by_role("link", name="Teach").click()
        page.locator("#frames").set_input_files(pair_files)
        expect(page.locator("#frame-status")).to_contain_text("not confirmed")

        wall = page.context.new_page()
        wall.goto(f"{base}live")
        state = wall.get_by_role("region", name="gate").locator(".live-state")
        picture = wall.get_by_role("region", name="gate").locator("img")
        expect(picture).to_be_visible()
        first.process.terminate()
        first.process.wait(60)
        expect(state).to_have_text("unknown")
        with serving(command, tmp_path / "log", settings | {"HEATCOUNT_PORT": str(first.base_url.port)}):
            expect(state).to_have_text("live")
            expect(wall.locator("#hc-banner")).to_have_count(0)

            page.get_by_role("link", name="Live").click()
            press(page, "Log out")
            expect(page.get_by_label("API key")).to_be_visible()
            expect(wall.locator("#hc-banner")).to_contain_text("Your login has ended")
            expect(state).to_have_text("unknown")
            expect(picture).to_be_hidden()
            while page.url != base:
                page.go_back()
                page.wait_for_load_state()
                expect(page.get_by_label("API key")).to_be_visible()
    assert [address for address in addresses if address.startswith("http") and not address.startswith(base)] == []
