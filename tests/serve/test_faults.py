"""A full disk, a client that stalls, and an orchestrator's variables."""

import json
import resource
import socket

import pytest

from heatcount.serve.settings import parse_port
from tests.support import COMMAND, assert_problem, serving, wait_for, zipped

SERVE = [*COMMAND, "serve", "--runtime", "onnxruntime"]


def test_a_stalled_client_is_dropped_and_every_line_of_the_log_is_json(tmp_path):
    with serving([*SERVE, "--header-seconds", 1], tmp_path / "log") as client:
        for request in (b"GET / HTTP/1.1\r\nHost: a", b"no request at all\r\n\r\n"):
            with socket.create_connection(("127.0.0.1", client.base_url.port), timeout=60) as connection:
                connection.sendall(request)
                assert not connection.makefile("rb").read().startswith(b"HTTP/1.1 200")
        client.post("/v1/count", files={"thermal": b"\xff\xd8\xff\xe0 no JPEG"})
        assert client.get("/healthz").status_code == 200
    assert all("message" in json.loads(line) for line in client.log.read_text().splitlines())


def test_a_full_disk_gives_507_and_counting_goes_on(synthetic, files, tmp_path):
    with serving(SERVE, tmp_path / "log") as client:
        wait_for(lambda: client.get("/readyz").status_code == 200, client.process)
        limits = resource.prlimit(client.process.pid, resource.RLIMIT_FSIZE, (1000, resource.RLIM_INFINITY))
        assert_problem(client.post("/v1/evaluations", files={"dataset": zipped(synthetic)}), 507)
        assert client.post("/v1/count", files=files).status_code == 200
        resource.prlimit(client.process.pid, resource.RLIMIT_FSIZE, limits)
        assert client.post("/v1/evaluations", files={"dataset": zipped(synthetic)}).status_code == 202


def test_a_log_that_cannot_be_written_holds_up_no_request_and_later_says_so(tmp_path):
    with serving(SERVE, tmp_path / "log") as client:
        wait_for(lambda: '"ready"' in client.log.read_text(), client.process)
        limits = resource.prlimit(client.process.pid, resource.RLIMIT_FSIZE, (0, resource.RLIM_INFINITY))
        for _ in range(100):
            assert client.get("/v1/models").status_code == 200
        resource.prlimit(client.process.pid, resource.RLIMIT_FSIZE, limits)
        assert client.get("/v1/models").status_code == 200
    (report,) = [json.loads(line) for line in client.log.read_text().splitlines() if "may be missing" in line]
    assert "File too large" in report["message"]
    # A request is logged just after its answer, so the last one's line may have come in time.
    assert report["lines"] >= 99


@pytest.mark.parametrize(("value", "port"), [("tcp://10.0.0.7:80", 8000), ("9000", 9000)])
def test_kubernetes_address_for_a_service_is_not_taken_for_a_port(value, port):
    assert parse_port(value) == port
