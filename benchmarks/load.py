"""Throughput, latency and memory of `heatcount serve`, which this starts on loopback. Takes about ten minutes.

python benchmarks/load.py [--runtime onnxruntime]
"""

import argparse
import asyncio
import io
import json
import os
import re
import subprocess
import sys
import time
import zipfile
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import aiohttp
import numpy as np
import psutil
from tritonclient.http import InferenceServerClient, InferInput

from heatcount import Counter
from heatcount.data.synthetic import write_synthetic
from heatcount.imaging.decoding import decode_image
from heatcount.imaging.pixels import encode_image
from heatcount.inference.hardware import cpu_name, permitted_cores

COMMAND = [sys.executable, "-m", "heatcount"]
ROUNDS, PER_ROUND = 5, 40


class Answer(NamedTuple):
    status: int
    ms: float


class Server:
    def __init__(self, session: aiohttp.ClientSession, address: str, pid: int, files: dict[str, bytes]) -> None:
        self.session, self.address, self.process, self.files = session, address, psutil.Process(pid), files

    def megabytes(self) -> float:
        return self.process.memory_info().rss / 1e6

    def form(self) -> aiohttp.FormData:
        form = aiohttp.FormData()
        for name, content in self.files.items():
            form.add_field(name, content, filename=name)
        return form

    async def timed(self, method: str, path: str, **details: Any) -> Answer:
        started = time.perf_counter()
        async with self.session.request(method, path, **details) as answer:
            await answer.read()
        return Answer(answer.status, 1000 * (time.perf_counter() - started))

    async def json(self, method: str, path: str, **details: Any) -> Any:
        async with self.session.request(method, path, raise_for_status=True, **details) as answer:
            return await answer.json()

    async def count(self) -> Answer:
        return await self.timed("POST", "/v1/count", data=self.form())

    async def load(self, clients: int, requests: int) -> list[Answer]:
        turns, answers = iter(range(requests)), []

        async def client() -> None:
            for _ in turns:
                answers.append(await self.count())
                if answers[-1].status == 503:
                    await asyncio.sleep(0.25)  # Far sooner than Retry-After asks.

        await asyncio.gather(*(client() for _ in range(clients)))
        return answers


@asynccontextmanager
async def started(runtime: str, files: dict[str, bytes], *more_flags: str) -> AsyncIterator[Server]:
    with TemporaryDirectory() as state, Path(state, "log").open("w") as log:
        flags = ["--host", "127.0.0.1", "--port", "0", "--state-dir", state, "--runtime", runtime]
        env = {name: value for name, value in os.environ.items() if not name.startswith("HEATCOUNT_")}
        with subprocess.Popen(
            [*COMMAND, "serve", "--model", "default=lite", *flags, *more_flags], stderr=log, env=env
        ) as process:
            try:
                while not (found := re.search(r"127\.0\.0\.1:\d+", Path(log.name).read_text())):
                    assert process.poll() is None, Path(log.name).read_text()
                    await asyncio.sleep(0.1)
                async with aiohttp.ClientSession(f"http://{found[0]}") as session:
                    server = Server(session, found[0], process.pid, files)
                    await server.load(2, 10)
                    yield server
            finally:
                process.terminate()


async def sampled(work: Awaitable[Any], measure: Callable[[], Awaitable[float]]) -> tuple[Any, list[float]]:
    task, samples = asyncio.ensure_future(work), []
    while not task.done():
        samples.append(await measure())
        await asyncio.sleep(0.05)
    return task.result(), samples


def check(what: str, met: bool) -> bool:
    print(f"{'ok    ' if met else 'MISSED'} {what}", flush=True)
    return met


async def against_the_bare_counter(server: Server, counter: Counter) -> list[bool]:
    """In alternation, so that a machine whose speed drifts treats both alike."""
    bare, served, loaded_seconds = [], [], 0.0
    for _ in range(ROUNDS):
        for _ in range(PER_ROUND):
            began = time.perf_counter()
            counter.count(server.files["rgb"], server.files["thermal"])
            bare.append(1000 * (time.perf_counter() - began))
            served.append((await server.count()).ms)
        began = time.perf_counter()
        assert {answer.status for answer in await server.load(8, PER_ROUND)} == {200}
        loaded_seconds += time.perf_counter() - began
    rate, bare_rate, added = len(bare) / loaded_seconds, 1000 / np.mean(bare), np.median(served) - np.median(bare)
    return [
        check(f"8 clients: {rate:.1f}/s, {rate / bare_rate:.0%} of the bare Counter's", bool(rate >= 0.85 * bare_rate)),
        check(f"1 client: {added:.1f} ms added to a median of {np.median(bare):.1f} ms", bool(added < 10)),
    ]


async def overloaded(server: Server) -> bool:
    async def health() -> float:
        return (await server.timed("GET", "/healthz")).ms

    answers, health_ms = await sampled(server.load(64, 3000), health)
    refused = [answer.ms for answer in answers if answer.status == 503]
    counted = sum(answer.status == 200 for answer in answers)
    return check(
        f"64 clients: {counted} × 200 and {len(refused)} × 503 of {len(answers)}; 503 in {np.median(refused):.0f} ms "
        f"(p99 {np.percentile(refused, 99):.0f}); /healthz {np.median(health_ms):.0f} ms (worst {max(health_ms):.0f})",
        bool(counted + len(refused) == len(answers) and np.percentile(refused, 99) < 250 and max(health_ms) < 100),
    )


async def memory_over_time(server: Server) -> bool:
    sizes = []
    for _ in range(10):
        assert {answer.status for answer in await server.load(8, 300)} == {200}
        sizes.append(server.megabytes())
    what = f"memory: {sizes[0]:.0f} MB after 300 requests and {sizes[-1]:.0f} MB after 3,000, at most {max(sizes):.0f}"
    return check(what, max(sizes) < 1000 and sizes[-1] < 1.05 * sizes[0])


async def memory_over_sizes(server: Server) -> bool:
    """The largest image comes first, so that only what is kept for each size can add to the memory."""
    sizes = [(640, 640), *np.random.default_rng(0).integers(200, 640, (500, 2))]
    megabytes = []
    for size in sizes:
        image = encode_image(np.zeros(size, np.uint8), ".png")
        await server.json("POST", "/v1/count", data={"thermal": io.BytesIO(image)})
        megabytes.append(server.megabytes())
    what = f"memory: {megabytes[0]:.0f} MB after one image size and {megabytes[-1]:.0f} MB after 500 more"
    return check(what, megabytes[-1] < 1.2 * megabytes[0])


async def evaluation(server: Server, pairs: int) -> tuple[float, float]:
    """The peak memory, and the median time of a count meanwhile."""
    archive, count_ms = io.BytesIO(), []
    with zipfile.ZipFile(archive, "w") as zipped:
        for number in range(pairs):
            zipped.writestr(f"{number}_RGB.jpg", server.files["rgb"])
            zipped.writestr(f"{number}_T.jpg", server.files["thermal"])
            zipped.writestr(f"{number}_GT.json", '{"points": [[1, 1]]}')
    archive.seek(0)

    async def run() -> None:
        job = await server.json("POST", "/v1/evaluations", data={"dataset": archive})
        while not job["finished"]:
            count_ms.append((await server.count()).ms)
            await asyncio.sleep(1)
            job = await server.json("GET", f"/v1/evaluations/{job['id']}")
        assert job["result"]["samples"] == pairs

    async def megabytes() -> float:
        return server.megabytes()

    return max((await sampled(run(), megabytes))[1]), float(np.median(count_ms))


async def same_count(server: Server, paths: dict[str, Path], runtime: str) -> bool:
    tensors = []
    for name, path in paths.items():
        pixels = decode_image(path, "rgb").image[None]
        tensors.append(InferInput(name, list(pixels.shape), "UINT8").set_data_from_numpy(pixels))
    with InferenceServerClient(server.address) as client:
        by_v2 = client.infer("default", tensors).as_numpy("count").item()
    by_http = (await server.json("POST", "/v1/count", data=server.form()))["count"]
    flags = [f"--{name}={path}" for name, path in paths.items()]
    by_command = json.loads(subprocess.check_output([*COMMAND, "count", *flags, "--runtime", runtime, "--json"]))[
        "count"
    ]
    what = f"the count: {by_http:.5f} by HTTP, {by_v2:.5f} by v2, {by_command:.5f} by the command"
    return check(what, bool(np.allclose([by_http, by_v2], by_command, rtol=1e-6)))


async def measure(folder: Path, runtime: str) -> bool:
    write_synthetic(folder, {"test": 1}, (640, 480), max_people=40, seed=0)
    paths = {"rgb": next(folder.rglob("*_RGB.jpg")), "thermal": next(folder.rglob("*_T.jpg"))}
    files, counter = {name: path.read_bytes() for name, path in paths.items()}, Counter("lite", runtime=runtime)
    counter.count(files["rgb"], files["thermal"])
    print(f"A synthetic 640×480 pair; {counter.runtime.description}; {permitted_cores()} cores of {cpu_name()}")
    async with started(runtime, files) as server:
        met = [await same_count(server, paths, runtime), *await against_the_bare_counter(server, counter)]
        met += [await overloaded(server), await memory_over_time(server), await memory_over_sizes(server)]
    peaks = []
    for pairs in (100, 1000):
        async with started(runtime, files) as server:
            peak, count_ms = await evaluation(server, pairs)
        peaks.append(peak)
    what = (
        f"evaluation: {peaks[0]:.0f} MB for 100 pairs and {peaks[1]:.0f} MB for 1,000; a count takes {count_ms:.0f} ms"
    )
    return check(what, peaks[1] < 1.1 * peaks[0]) and all(met)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runtime", default="auto")
    with TemporaryDirectory() as scratch:
        sys.exit(not asyncio.run(measure(Path(scratch, "synthetic"), parser.parse_args().runtime)))
