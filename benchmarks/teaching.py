"""What promoting and adapting cost the clients of `heatcount serve`, which this starts on loopback. Takes 4 minutes.

python benchmarks/teaching.py [--runtime onnxruntime]
"""

import argparse
import asyncio
import io
import shutil
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import aiohttp
import numpy as np
from load import Server, check, started

from heatcount.bundled import BUNDLED_ONNX
from heatcount.data.synthetic import write_synthetic

PROMOTIONS = 50
CLIENTS = 16
WATCH_SECONDS = 40


async def promotions(server: Server) -> bool:
    """Each promotion is of a newly uploaded model, and the one before it is deleted."""
    models: list[str] = []
    failures: list[int] = []
    megabytes = []

    async def client() -> None:
        while True:
            async with server.session.post("/v1/count", data=server.form()) as answer:
                if answer.ok:
                    models.append((await answer.json())["model"])
                else:
                    failures.append(answer.status)

    clients = [asyncio.ensure_future(client()) for _ in range(CLIENTS)]
    for number in range(PROMOTIONS):
        form = aiohttp.FormData({"name": f"model-{number}", "model": io.BytesIO(BUNDLED_ONNX.read_bytes())})
        await server.json("POST", "/v1/models", data=form)
        await server.json("PUT", "/v1/default-model", json={"name": f"model-{number}"})
        if number:
            assert (await server.timed("DELETE", f"/v1/models/model-{number - 1}")).status == 204
        megabytes.append(server.megabytes())
    for task in clients:
        assert task.cancel(), task.exception()
    early = np.median(megabytes[5:15])
    late = np.median(megabytes[-10:])
    return check(
        f"{PROMOTIONS} promotions under {CLIENTS} clients: {len(failures)} failures beside {len(models)} counts by "
        f"{len(set(models))} models; {early:.0f} MB around the 10th and {late:.0f} MB at the end",
        not failures and bool(late < 1.1 * early),
    )


async def service_level(server: Server) -> tuple[float, float]:
    """A count's median milliseconds, and a live camera's counts in a second."""
    times = set()
    count_ms = []
    began = time.monotonic()
    while time.monotonic() - began < WATCH_SECONDS:
        count_ms.append((await server.count()).ms)
        times.add((await server.json("GET", "/v1/cameras"))["cameras"][0]["time"])
        await asyncio.sleep(0.2)
    return float(np.median(count_ms)), (len(times) - 1) / WATCH_SECONDS


async def adapting(server: Server, frames: Path) -> bool:
    idle_ms, idle_rate = await service_level(server)
    archive = Path(shutil.make_archive(str(frames), "zip", frames))
    job = await server.json("POST", "/v1/adaptations", data={"dataset": io.BytesIO(archive.read_bytes())})
    while "Trial" not in (job["activity"] or ""):
        assert not job["finished"], job["error"]
        await asyncio.sleep(1)
        job = await server.json("GET", f"/v1/adaptations/{job['id']}")
    busy_ms, busy_rate = await service_level(server)
    return check(
        f"while adapting: a count takes {busy_ms:.0f} ms, and {idle_ms:.0f} when idle; "
        f"a camera counts {busy_rate:.2f} times a second, and {idle_rate:.2f} when idle",
        busy_ms <= 2 * idle_ms and busy_rate >= 0.95 * idle_rate,
    )


async def measure(folder: Path, runtime: str) -> bool:
    write_synthetic(folder, {"train": 10}, (640, 480), max_people=40, seed=0)
    files = {"rgb": min(folder.rglob("*_RGB.jpg")).read_bytes(), "thermal": min(folder.rglob("*_T.jpg")).read_bytes()}
    async with started(runtime, files) as server:
        promoted = await promotions(server)
    async with started(runtime, files, "--site", "demo") as server:
        return await adapting(server, folder) and promoted


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runtime", default="auto")
    with TemporaryDirectory() as scratch:
        sys.exit(not asyncio.run(measure(Path(scratch, "synthetic"), parser.parse_args().runtime)))
