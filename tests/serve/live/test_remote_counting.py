"""A site whose frames are counted elsewhere."""

import json
import os
import subprocess
import sys
from tempfile import TemporaryDirectory

import httpx
import pytest

from benchmarks.live_rig import crowd_frames, free_port
from heatcount import Counter, HeatcountError
from heatcount.imaging.camera_settings import CameraSettings
from heatcount.imaging.pair import Pair
from heatcount.inference.regions import read_regions
from heatcount.serve.live.counting_server import CountingServer
from heatcount.serve.live.site import Endpoint
from tests.live_support import SIZE, served_site, until
from tests.serve.test_ray import DRIVER
from tests.support import assert_problem, polygons, wait_for, write

DOOR = polygons(door=[[0, 0], [160, 0], [160, 256], [0, 256]])


def test_another_server_counts_as_this_one_would(client):
    pair = Pair.read(*(next(crowd_frames(modality, SIZE, 1, 1)) for modality in ("rgb", "thermal")))
    regions = read_regions(DOOR)
    remote = CountingServer(Endpoint(str(client.base_url)))
    there = remote.counter(None, CameraSettings()).count_pair(pair, regions=regions, scale=None)
    here = Counter().count_pair(pair, regions=regions)
    assert there.count == pytest.approx(here.count, rel=0.05)
    assert there.regions["door"]["count"] == pytest.approx(here.regions["door"]["count"], rel=0.05)
    assert there.overlay().shape == here.overlay().shape
    assert (there.scale, there.model_sha256) == (here.scale, here.model_sha256)
    assert (
        remote.counter(None, CameraSettings(max_side=SIZE[0] // 2)).count_pair(pair, regions=[], scale=2).scale == 0.5
    )
    with pytest.raises(HeatcountError, match="refused: There is no model 'other'"):
        remote.counter("other", CameraSettings()).count_pair(pair, regions=[], scale=None)
    remote.close()


@pytest.mark.slow
def test_a_site_is_counted_by_two_ray_replicas_and_goes_offline_without_them(tmp_path, clips):
    port = free_port()
    write(tmp_path / "door.geojson", json.dumps(DOOR))
    camera = {"rgb": str(clips["rgb"]), "thermal": str(clips["thermal"]), "regions": "door.geojson"}
    counting = {"url": f"http://127.0.0.1:{port}", "api_key_env": "RAY_KEY"}
    site = {"cameras": {"gate": camera, "hall": camera}, "counting": counting}
    # Without this file Ray asks cloud metadata addresses where it runs; without the variable it leaves loopback.
    write(tmp_path / "ray_bootstrap_config.yaml", "provider: {type: local}")
    env = os.environ | {"HOME": str(tmp_path), "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0", "HEATCOUNT_API_KEY": "sesame"}
    log = tmp_path / "ray.log"
    with TemporaryDirectory() as short_path, log.open("w") as output:
        command = [sys.executable, "-c", DRIVER, str(port), short_path]
        with subprocess.Popen(command, env=env, stdin=subprocess.PIPE, stdout=output, stderr=output) as driver:
            wait_for(lambda: "deployed" in log.read_text(), driver)
            with served_site(tmp_path, site, env={"RAY_KEY": "sesame"}) as server:
                for name in site["cameras"]:
                    status = server.camera(name, state="live")
                    assert 0 < status["regions"]["door"]["count"] < status["count"] < 30
                assert server.get("/v1/cameras/gate/snapshot.jpg").status_code == 200
                assert_problem(server.put("/v1/cameras/gate/model", json={"name": "default"}), 409, "name")
                assert "heatcount_stage_seconds_count" not in server.get("/metrics").text
                replicas = set()

                def both_have_counted():
                    headers = {"authorization": "Bearer sesame"}
                    text = httpx.get(f"{counting['url']}/metrics", headers=headers, trust_env=False, timeout=120).text
                    # Each replica has its own time of creation.
                    replicas.update(
                        line
                        for line in text.splitlines()
                        if line.startswith('heatcount_requests_created{route="/v1/count"')
                    )
                    return len(replicas) == 2

                until(both_have_counted)
                driver.stdin.close()
                assert "counting server" in server.camera("gate", state="offline", count=None)["reason"]
