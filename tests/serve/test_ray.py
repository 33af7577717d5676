import os
import signal
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from tempfile import TemporaryDirectory

import httpx
import psutil
import pytest

from heatcount import Counter, HeatcountError
from heatcount.serve.ray_app import build
from tests.support import wait_for, write

DRIVER = """
import sys
from heatcount.serve.ray_app import build
import ray
from ray import serve

ray.init(address="local", num_cpus=2, include_dashboard=False, object_store_memory=10**8, _temp_dir=sys.argv[2])
serve.start(http_options={"host": "127.0.0.1", "port": int(sys.argv[1])})
serve.run(build({"replicas": "2"}))
print("deployed", flush=True)
sys.stdin.read()
"""


def test_a_misspelt_argument_is_refused():
    with pytest.raises(HeatcountError, match="replica: there is no such setting"):
        build({"replica": 2})


@pytest.mark.slow
def test_two_replicas_go_on_counting_when_one_is_killed_under_load(tmp_path, files):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    # Without this file Ray asks cloud metadata addresses where it runs; without the variable it leaves loopback.
    write(tmp_path / "ray_bootstrap_config.yaml", "provider: {type: local}")
    env = os.environ | {"HOME": str(tmp_path), "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0", "HEATCOUNT_API_KEY": "sesame"}
    log, answers = tmp_path / "log", []
    with (
        TemporaryDirectory() as short_path,
        log.open("w") as output,
        subprocess.Popen(
            [sys.executable, "-c", DRIVER, str(port), short_path],
            env=env,
            stdin=subprocess.PIPE,
            stdout=output,
            stderr=output,
        ) as driver,
        httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=120, trust_env=False) as client,
        ThreadPoolExecutor(4) as pool,
    ):

        def replicas():
            found = set()
            for child in psutil.Process(driver.pid).children(recursive=True):
                with suppress(psutil.Error):
                    found |= {child.pid} if "ServeReplica" in " ".join(child.cmdline()) else set()
            return found

        def count(_):
            answers.append(client.post("/v1/count", files=files, headers={"authorization": "Bearer sesame"}))

        wait_for(lambda: "deployed" in log.read_text(), driver)
        assert client.get("/v1/models").status_code == 401
        victim, _ = replicas()
        load = pool.map(count, range(400))
        wait_for(lambda: len(answers) >= 100, driver)
        os.kill(victim, signal.SIGKILL)
        list(load)
        wait_for(lambda: len(replicas() - {victim}) == 2, driver)

    counts = [answer.json()["count"] for answer in answers if answer.status_code == 200]
    print(f"{400 - len(counts)} of 400 requests failed")
    assert len(counts) >= 400 - 4, "only the requests in flight may fail"
    assert counts == pytest.approx([Counter().count(**files).count] * len(counts), rel=1e-4)
