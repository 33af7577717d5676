import base64
import io
import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from fastapi.testclient import TestClient
from PIL import Image
from prometheus_client.parser import text_string_to_metric_families

from heatcount import Counter
from heatcount.imaging.alignment import Alignment
from heatcount.serve.api import add_plain_form, build_api
from heatcount.serve.service import Service
from tests.support import TINY_MODEL, assert_problem, png_header, polygons, wait_for


def test_the_route_and_the_command_give_the_same_json(client, files, cli, pair_files):
    served = client.post("/v1/count", files=files).json()
    printed = cli.json("count", "--rgb", pair_files[0], "--thermal", pair_files[1])
    assert served.keys() == printed.keys()
    differing = {"timings_ms": None, "model": None}
    assert served | differing == printed | differing
    assert served["interval"][0] < served["count"] < served["interval"][1]


def test_requests_at_once_each_get_their_own_count(client, files):
    requests = [files, {"rgb": files["rgb"]}, {"thermal": files["thermal"]}] * 4
    with ThreadPoolExecutor(6) as pool:
        counts = list(pool.map(lambda sent: client.post("/v1/count", files=sent).json()["count"], requests))
    counter = Counter()
    assert counts == pytest.approx([counter.count(**sent).count for sent in requests])
    assert len(set(counts)) == 3


def test_a_browsers_empty_file_input_is_an_absent_image(client, files):
    part = 'Content-Disposition: form-data; name="{}"; filename="{}"\r\n\r\n'
    body = f"--x\r\n{part.format('rgb', '')}\r\n--x\r\n{part.format('thermal', 't.jpg')}".encode()
    headers = {"content-type": "multipart/form-data; boundary=x"}
    answer = client.post("/v1/count", content=body + files["thermal"] + b"\r\n--x--\r\n", headers=headers)
    assert answer.json()["count"] == pytest.approx(Counter().count(thermal=files["thermal"]).count)


def test_models_are_listed_and_chosen_by_name(client, files, trained):
    listed = client.get("/v1/models").json()
    assert [(model["name"], model["precision"]) for model in listed["models"]] == [
        ("default", "int8"),
        ("mine", "fp32"),
    ]
    answer = client.post("/v1/count?model=mine", files=files).json()
    assert answer["count"] == pytest.approx(Counter(trained).count(**files).count, rel=1e-4)
    assert "default, mine" in assert_problem(client.post("/v1/count?model=other", files=files), 404, "model")


def test_bad_images_name_their_field_and_cause(client, files):
    def send(**changed):
        return client.post("/v1/count", files=files | changed)

    assert "empty" in assert_problem(send(thermal=b""), 422, "thermal")
    assert "not a readable image" in assert_problem(send(rgb=b"hello"), 422, "rgb")
    assert "cut short" in assert_problem(send(rgb=files["rgb"][: len(files["rgb"]) // 2]), 422, "rgb")
    assert "megapixels" in assert_problem(send(rgb=png_header(10_000, 9_000)), 413, "rgb")
    assert "Unexpected part" in assert_problem(send(termal=files["thermal"]), 422, "termal")


def test_bad_requests_are_problems_too(client):
    assert "no image" in assert_problem(client.post("/v1/count"), 422)
    assert_problem(client.post("/v1/count", data={"rgb": "a.jpg"}), 422, "rgb")
    assert_problem(client.post("/v1/count", content=b"x", headers={"content-type": "multipart/form-data"}), 400)
    assert_problem(client.get("/v1/count"), 405)


def test_too_large_a_body_is_refused_with_or_without_a_declared_length(client):
    assert "1 MB" in assert_problem(client.post("/v1/count", files={"rgb": bytes(1_100_000)}), 413)
    chunks = [b'--x\r\nContent-Disposition: form-data; name="rgb"; filename="a"\r\n\r\n', *[bytes(100_000)] * 11]
    headers = {"content-type": "multipart/form-data; boundary=x"}
    assert "1 MB" in assert_problem(client.post("/v1/count", content=iter(chunks), headers=headers), 413)


def test_regions_a_grid_the_map_and_an_overlay_come_on_request(client, files):
    halves = json.dumps(
        polygons(left=[[0, 0], [64, 0], [64, 96], [0, 96]], right=[[64, 0], [128, 0], [128, 96], [64, 96]])
    )
    wanted = {"grid": "2x3", "density": "true", "overlay": "true"}
    answer = client.post("/v1/count", files=files | {"regions": halves.encode()}, data=wanted).json()
    density = np.load(io.BytesIO(base64.b64decode(answer["density"])))
    np.testing.assert_array_equal(density, Counter().count(**files).density)
    np.testing.assert_allclose(answer["grid"], density.reshape(3, 4, 2, 8).sum(axis=(1, 3)), atol=1e-5)
    assert answer["regions"]["left"]["count"] == pytest.approx(density[:, :8].sum(), abs=1e-5)
    assert Image.open(io.BytesIO(base64.b64decode(answer["overlay"]))).size == (128, 96)
    assert client.post("/v1/count", files=files, data={"regions": halves}).json()["regions"] == answer["regions"]


def test_the_map_or_the_overlay_can_be_the_whole_answer(client, files):
    npy, png = (client.post("/v1/count", files=files, data={"format": kind}) for kind in ("npy", "png"))
    assert np.load(io.BytesIO(npy.content)).sum() == pytest.approx(float(npy.headers["x-count"]))
    assert Image.open(io.BytesIO(png.content)).format == "PNG"


@pytest.mark.parametrize(
    ("fields", "field"),
    [
        ({"grid": "0x3"}, "grid"),
        ({"grid": "1000x1000"}, "grid"),
        ({"regions": "[1"}, "regions"),
        ({"format": "gif"}, "format"),
        ({"format": "png", "grid": "2x2"}, "format"),
        ({"overlay": "perhaps"}, "overlay"),
    ],
)
def test_a_bad_option_is_named(client, files, fields, field):
    assert_problem(client.post("/v1/count", files=files, data=fields), 422, field)


def test_an_option_in_the_wrong_place_is_not_ignored(client, files):
    assert "form field" in assert_problem(client.post("/v1/count?grid=2x2", files=files), 422, "grid")
    assert_problem(client.post("/v1/count?model=mine", files=files, data={"model": "default"}), 422, "model")
    assert client.post("/v1/count", files=files, data={"model": "mine"}).json()["model"] == "mine"


def test_a_request_can_be_followed_into_the_log(client, files):
    given = client.post("/v1/count", files=files, headers={"x-request-id": "trace-7"})
    replaced = client.get("/v1/models", headers={"x-request-id": 'a "b"'})
    assert given.headers["x-request-id"] == "trace-7"
    wait_for(lambda: replaced.headers["x-request-id"] in client.log.read_text(), client.process)
    lines = [json.loads(line) for line in client.log.read_text().splitlines()]
    (line,) = (line for line in lines if line.get("request_id") == "trace-7")
    assert (line["method"], line["path"], line["status"]) == ("POST", "/v1/count", 200)


def test_metrics_count_requests_by_route_and_never_by_path(client, files):
    def requests():
        families = text_string_to_metric_families(client.get("/metrics").text)
        samples = [each for family in families for each in family.samples if each.name == "heatcount_requests_total"]
        return {(each.labels["route"], each.labels["status"]): each.value for each in samples}

    before = requests()
    client.post("/v1/count", files=files)
    client.get("/v1/evaluations/made-up")
    client.get("/made-up")
    after = requests()
    assert after["/v1/count", "200"] == before.get(("/v1/count", "200"), 0) + 1
    assert ("/v1/evaluations/{id}", "404") in after
    assert "made-up" not in str(after)


def test_the_counting_application_can_be_embedded(files):
    app = build_api(Service({"only": Counter(TINY_MODEL)}), start_ready=True)
    add_plain_form(app)
    with TestClient(app) as embedded:
        assert embedded.get("/readyz").status_code == 200
        assert embedded.post("/v1/count", files=files).json()["model"] == "only"
        assert 'action="v1/count"' in embedded.get("/").text


def test_a_request_can_bring_its_cameras_settings_but_never_a_path(client, files, tmp_path):
    shifted = Alignment(rgb_size=(128, 96), thermal_size=(128, 96), thermal_to_rgb=[[0.8, 0, 9], [0, 0.8, 5]])
    shifted.save(path := tmp_path / "camera.json")
    answer = client.post(
        "/v1/count", files=files | {"alignment": path.read_bytes()}, data={"max_side": 64, "positions": "true"}
    ).json()
    wanted = Counter(alignment=shifted, max_side=64).count(**files)
    assert (answer["count"], answer["positions"]) == (wanted.count, wanted.positions().round(1).tolist())
    assert client.post("/v1/count", files=files).json()["count"] == Counter().count(**files).count
    turned = client.post("/v1/count", files=files, data={"rotate": 90}).json()
    assert (turned["width"], turned["height"]) == (96, 128)
    assert turned["count"] == Counter(rotate=90).count(**files).count
    for field in ("max_side", "rotate"):
        assert_problem(client.post("/v1/count", files=files, data={field: 7}), 422, field)
    for field in ("alignment", "regions", "thermal_range"):
        assert_problem(client.post("/v1/count", files=files, data={field: str(path)}), 422, field)
    evaluation = {"folder": "synthetic", "options": f"alignment={path}"}
    assert_problem(client.post("/v1/evaluations", data=evaluation), 422, "options")
