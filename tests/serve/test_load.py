"""A real server around `lite`, whose network the test can hold still."""

import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from threading import Event, Thread
from types import SimpleNamespace

import httpx
import numpy as np
import pytest
import uvicorn

from heatcount import Counter
from heatcount.data.synthetic import synthetic_scene
from heatcount.serve.api import build_api
from heatcount.serve.process import listen
from heatcount.serve.service import Service
from tests.support import COMMAND, assert_problem, serving, wait_for, write_image

ALIVE = SimpleNamespace(poll=lambda: None)


class Gated:
    def __init__(self):
        self.real, self.open, self.batches, self.fault = Counter("lite").runtime, Event(), [], None
        self.metadata, self.description = self.real.metadata, self.real.description

    def predict(self, rgb, thermal):
        self.batches.append(rgb.shape[:3])
        assert self.open.wait(120)
        if self.fault:
            raise self.fault
        return self.real.predict(rgb, thermal)


@contextmanager
def gated_server(**settings):
    gate = Gated()
    service, listener = Service({"default": Counter(gate)}, **settings), listen("127.0.0.1", 0)
    gate.service = service
    server = uvicorn.Server(uvicorn.Config(build_api(service), log_config=None))
    thread = Thread(target=server.run, args=([listener],))
    address = f"http://127.0.0.1:{listener.getsockname()[1]}"
    thread.start()
    with httpx.Client(base_url=address, timeout=120, trust_env=False) as client, ThreadPoolExecutor(8) as pool:
        try:
            assert client.get("/healthz").status_code == 200
            assert "warming up" in assert_problem(client.get("/readyz"), 503)
            assert client.get("/v2/health/ready").status_code == 503
            gate.open.set()
            wait_for(lambda: client.get("/readyz").status_code == 200, ALIVE)
            gate.open.clear()
            gate.batches.clear()
            yield client, gate, pool, service.metrics.registry.get_sample_value
        finally:
            gate.open.set()
            server.should_exit = True
    thread.join()


def raw_request(client, files):
    request = client.build_request("POST", "/v1/count", files=files)
    head = "".join(f"{name}: {value}\r\n" for name, value in request.headers.items())
    return f"POST /v1/count HTTP/1.1\r\n{head}\r\n".encode() + request.read()


def connect(client):
    return socket.create_connection((client.base_url.host, client.base_url.port), timeout=120)


def test_past_the_queue_comes_503_before_the_body_is_sent(files):
    with gated_server(max_queue=3) as (client, gate, pool, metric):
        held = [pool.submit(client.post, "/v1/count", files=files) for _ in range(3)]
        wait_for(lambda: metric("heatcount_queue_size") == 3, ALIVE)
        refused = client.post("/v1/count", files=files)
        assert "busy" in assert_problem(refused, 503)
        assert int(refused.headers["retry-after"]) >= 1
        assert "busy" in client.post("/v2/models/default/infer").json()["error"]
        with connect(client) as connection:
            connection.sendall(raw_request(client, files)[:-1000])
            assert connection.recv(12) == b"HTTP/1.1 503"
        assert client.get("/healthz").status_code == 200
        gate.open.set()
        assert [answer.result().status_code for answer in held] == [200] * 3
        assert client.post("/v1/count", files=files).status_code == 200


def test_work_for_a_client_that_has_gone_is_dropped(files):
    with gated_server() as (client, gate, pool, metric):
        held = [pool.submit(client.post, "/v1/count", files=files) for _ in range(2)]
        # The queue's size also counts bodies that are still arriving, so it does not say who has a thread.
        wait_for(lambda: metric("heatcount_queue_seconds_count") == 2, ALIVE)
        with connect(client) as connection:
            connection.sendall(raw_request(client, files))
            wait_for(lambda: gate.service.queue._pool._work_queue.qsize() == 1, ALIVE)
            assert metric("heatcount_queue_size") == 3
        wait_for(lambda: metric("heatcount_dropped_total") == 1, ALIVE)
        gate.open.set()
        assert [answer.result().status_code for answer in held] == [200] * 2
    assert len(gate.batches) == 2


def test_waiting_requests_of_one_shape_share_a_run_and_keep_their_own_counts(tmp_path):
    sizes = [(160, 120), (160, 120), (120, 160), (160, 120), (160, 120)]
    scenes = [synthetic_scene(np.random.default_rng(n), *size, 4 * n + 2, night=True) for n, size in enumerate(sizes)]
    images = [write_image(tmp_path / "a.png", scene.thermal).read_bytes() for scene in scenes]
    with gated_server(max_batch=4) as (client, gate, pool, _):
        shared = gate.service.counters["default"].runtime
        answers = [pool.submit(client.post, "/v1/count", files={"rgb": images[0]})]
        wait_for(lambda: gate.batches, ALIVE)
        answers += [pool.submit(client.post, "/v1/count", files={"rgb": image}) for image in images[1:]]
        wait_for(lambda: len(shared._waiting) == 4, ALIVE)
        gate.open.set()
        counts = [answer.result().json()["count"] for answer in answers]
    assert sorted(gate.batches) == [(1, 120, 160), (1, 160, 120), (3, 120, 160)]
    assert counts == pytest.approx([Counter("lite").count(image).count for image in images], rel=1e-4)
    assert len(set(counts)) == 5


def test_a_failing_network_gives_a_traceable_500_and_frees_its_place(files):
    with gated_server(max_queue=1) as (client, gate, _, _):
        gate.fault = RuntimeError("secret")
        gate.open.set()
        answer = client.post("/v1/count", files=files)
        assert answer.headers["x-request-id"] in assert_problem(answer, 500)
        assert "secret" not in answer.text
        gate.fault = None
        assert client.post("/v1/count", files=files).status_code == 200


def test_sigterm_lets_a_begun_request_finish(tmp_path, files):
    with serving([*COMMAND, "serve"], tmp_path / "log") as client, connect(client) as connection:
        request = raw_request(client, files).replace(b"\r\n", b"\r\nExpect: 100-continue\r\n", 1)
        connection.sendall(request[:-1000])
        assert connection.recv(1000).startswith(b"HTTP/1.1 100")
        client.process.terminate()

        def refuses():
            try:
                connect(client).close()
            except ConnectionError:
                return True

        wait_for(refuses, client.process)
        connection.sendall(request[-1000:])
        assert connection.recv(12) == b"HTTP/1.1 200"
        assert client.process.wait(60) == 0
