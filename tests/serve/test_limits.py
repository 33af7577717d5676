"""What one request may cost, who may ask, and a proxy's prefix. benchmarks/refusals.py has the times."""

import io
import json
import re
import socket
import zipfile
from contextlib import ExitStack
from urllib.parse import urljoin

import httpx
import pytest

from heatcount.imaging.pixels import encode_image
from tests.live_support import behind_nginx, until
from tests.support import COMMAND, TINY_MODEL, assert_problem, finished, noise, polygons, serving

INFER = "/v2/models/default/infer"
JSON = {"content-type": "application/json"}


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    flags = ["--model", f"default={TINY_MODEL}", "--runtime", "onnxruntime", "--max-queue", 3, "--site", "demo"]
    log = tmp_path_factory.mktemp("limits") / "log"
    with serving([*COMMAND, "serve", *flags, "--allow-host", "Counter.test"], log) as client:
        until(lambda: client.get("/readyz").status_code == 200)
        yield client


def archive(files):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as file:
        for name, data in files.items():
            file.writestr(name, data)
    return content.getvalue()


def labelled(*names):
    image = encode_image(noise(), ".jpg")
    return {f"{name}_{end}": data for name in names for end, data in (("T.jpg", image), ("GT.json", '{"points": []}'))}


def half_sent(server, path, content_type):
    connection = socket.create_connection(("127.0.0.1", server.base_url.port), timeout=60)
    head = f"POST {path} HTTP/1.1\r\nHost: localhost\r\nContent-Type: {content_type}\r\nContent-Length: 900000\r\n\r\n"
    part = '--b\r\nContent-Disposition: form-data; name="dataset"; filename="a"\r\n\r\n'
    connection.sendall((head + part).encode() + bytes(200_000))
    return connection


@pytest.mark.parametrize("content_type", ["application/json", "multipart/form-data; boundary=b"])
def test_a_body_without_files_is_limited_before_it_is_parsed(server, content_type):
    body = b"[" + b"[]," * 700_000
    headers = {"content-type": content_type}
    for content in (body, iter([body])):
        answer = server.put("/v1/sets/any/frames/1", content=content, headers=headers)
        assert "limit of 2 MB" in assert_problem(answer, 413)
    assert_problem(server.post("/v1/count", content=body, headers=JSON), 413)
    assert_problem(server.post("/v1/count", files={f"field{n}": (None, "text") for n in range(21)}), 400)


@pytest.mark.parametrize(("value", "times", "limit"), [("[]", 700_001, "arrays"), ("0", 7_000_002, "values")])
def test_json_tensors_are_limited_before_they_are_parsed(server, value, times, limit):
    answer = server.post(INFER, content="[" + f"{value}," * times)
    assert answer.status_code == 413 and limit in answer.json()["error"]


@pytest.mark.parametrize("path", [INFER, "/v1/count"])
def test_counts_take_their_place_in_the_queue_while_they_arrive(server, files, path):
    with ExitStack() as stack:
        for _ in range(3):
            stack.enter_context(half_sent(server, path, "multipart/form-data; boundary=b"))
        until(lambda: "heatcount_queue_size 3.0" in server.get("/metrics").text)
        assert "queue of 3 is full" in assert_problem(server.post("/v1/count", files=files), 503)
    until(lambda: "heatcount_queue_size 0.0" in server.get("/metrics").text)
    assert server.post("/v1/count", files=files).status_code == 200


def test_other_uploads_are_limited_in_number_and_hold_up_no_count(server, files):
    with ExitStack() as stack:
        for _ in range(17):
            stack.enter_context(half_sent(server, "/v1/evaluations", "multipart/form-data; boundary=b"))
        until(lambda: 'route="/v1/evaluations",status="503"} 1.0' in server.get("/metrics").text)
        assert server.post("/v1/count", files=files).status_code == 200


def test_a_zips_folders_are_limited(server):
    folders = archive({f"{number}/" + "a/" * 30 + "b": "" for number in range(400)})
    answer = server.post("/v1/evaluations", files={"dataset": folders})
    assert "limit of 10000 folders" in assert_problem(answer, 413, "dataset")


def test_names_in_a_windows_code_page_or_with_a_newline_keep_their_labels(server):
    content = archive(labelled("AAAA", "BBBB", "two\nlines"))
    content = content.replace(b"AAAA", "정문".encode("cp949")).replace(b"BBBB", "후문".encode("cp949"))
    job = finished(server, server.post("/v1/evaluations", files={"dataset": content}).raise_for_status().json())
    rows = server.get(f"/v1/evaluations/{job['id']}/images").json()
    assert {row["id"] for row in rows} == {"%C1%A4%B9%AE", "%C8%C4%B9%AE", "two\nlines"}
    (note,) = [warning["message"] for warning in job["result"]["warnings"] if warning["code"] == "upload"]
    assert "cannot be known" in note


def test_labels_that_spell_out_a_name_which_cannot_be_known_are_not_dropped(server):
    images = [{"id": id, "file_name": name, "width": 64, "height": 48} for id, name in enumerate(["a.jpg", "정문.jpg"])]
    people = [{"id": id, "image_id": id, "category_id": 1, "bbox": [5, 5, 9, 9]} for id in range(2)]
    coco = json.dumps({"images": images, "annotations": people, "categories": [{"id": 1, "name": "person"}]})
    image = encode_image(noise(), ".jpg")
    content = archive({"annotations.json": coco, "images/a.jpg": image, "images/AAAA.jpg": image})
    answer = server.post("/v1/evaluations", files={"dataset": content.replace(b"AAAA.", "정문.".encode("cp949"))})
    assert "cannot be known" in assert_problem(answer, 422, "dataset")


def test_tangled_regions_and_long_names_are_refused(server, files):
    zigzag = [[step / 4, step % 2 * 90] for step in range(400)] + [[100, 96], [0, 96]]
    tangled = polygons(a=zigzag, b=[corner[::-1] for corner in zigzag])
    for feature in tangled["features"]:
        feature["properties"]["ignore"] = True
    answer = server.post("/v1/count", files=files, data={"regions": json.dumps(tangled)})
    assert "too tangled" in assert_problem(answer, 422, "regions")
    answer = server.put("/v1/cameras/gate/layout", json={"regions": polygons(**{"x" * 70_000: zigzag}), "alerts": []})
    assert "limit of 200 characters" in assert_problem(answer, 422, "regions")


def test_one_bad_zip_keeps_the_rest(server):
    set_id = server.post("/v1/sets", json={"name": "gate"}).json()["id"]
    good = ("files", ("good.zip", archive(labelled("1"))))
    bad = ("files", ("bad.zip", b"no zip"))
    job = server.post("/v1/collections", data={"set": set_id}, files=[bad, good]).json()
    assert finished(server, job)["result"]["added"] == 1
    alone = server.post("/v1/collections", data={"set": set_id}, files=[bad]).json()
    assert until(lambda: server.get(f"/v1/jobs/{alone['id']}").json()["error"]).startswith("bad.zip: ")


def test_without_a_key_no_route_answers_to_an_unknown_name(server):
    for path in [*server.get("/openapi.json").json()["paths"], "/", "/live", "/docs", "/ui/live.js"]:
        assert server.get(path, headers={"host": "rebound.test:8000"}).status_code == 403, path
    for host in ("localhost:8000", "[::1]:8000", "192.0.2.7", "counter.test:8000"):
        assert server.get("/v1/cameras", headers={"host": host}).status_code == 200, host


def test_the_docs_nginx_block_serves_the_api_under_a_prefix(server, tmp_path):
    with behind_nginx(server, tmp_path) as base, httpx.Client(base_url=base, trust_env=False, timeout=60) as proxied:
        addresses = re.findall(r"""(?:href=|src=|url: )["']([^"']+)""", proxied.get("docs").text)
        assert len(addresses) == 4
        for address in addresses:
            assert proxied.get(urljoin(base, address)).status_code == 200, address
        assert urljoin(base + "docs.json", proxied.get("docs.json").json()["servers"][0]["url"]) == base
        job = proxied.post("v1/evaluations", files={"dataset": archive(labelled("1"))})
        assert proxied.get(urljoin(base, job.headers["location"])).json()["id"] == job.json()["id"]
        with proxied.stream("GET", "v1/events") as events:
            assert next(events.iter_lines()) == "event: state"
