from concurrent.futures import ThreadPoolExecutor

import pytest

from heatcount import Counter
from tests.support import COMMAND, png_header, serving


@pytest.fixture(scope="module")
def client(trained, tmp_path_factory):
    command = [*COMMAND, "serve", "--model", "bundled", "--model", f"mine={trained}", "--max-body-mb", "1"]
    with serving(command, tmp_path_factory.mktemp("server") / "log") as client:
        yield client


@pytest.fixture(scope="module")
def files(pair_files):
    return {name: path.read_bytes() for name, path in zip(("rgb", "thermal"), pair_files, strict=True)}


def assert_problem(answer, status, field=None):
    assert answer.status_code == answer.json()["status"] == status
    assert answer.headers["content-type"] == "application/problem+json"
    assert answer.json().get("field") == field
    return answer.json()["detail"]


def test_the_route_and_the_command_give_the_same_json(client, files, cli, pair_files):
    served = client.post("/v1/count", files=files).json()
    printed = cli.json("count", "--rgb", pair_files[0], "--thermal", pair_files[1])
    assert served.keys() == printed.keys()
    differing = {"timings_ms": None, "model": None}
    assert served | differing == printed | differing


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


def test_the_page_and_the_description_are_served(client):
    assert 'action="v1/count"' in client.get("/").text
    assert "/v1/count" in client.get("/openapi.json").json()["paths"]


def test_a_key_guards_everything_but_health(tmp_path, files):
    with serving([*COMMAND, "serve"], tmp_path / "log", {"HEATCOUNT_API_KEY": "sesame"}) as client:
        assert [client.get(path).status_code for path in ("/healthz", "/readyz")] == [200, 200]
        for path in ("/", "/openapi.json", "/v1/models"):
            assert_problem(client.get(path), 401)
        assert_problem(client.post("/v1/count", files=files, headers={"authorization": "Bearer other"}), 401)
        assert client.post("/v1/count", files=files, headers={"authorization": "Bearer sesame"}).status_code == 200
