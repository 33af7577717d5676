"""The time and the memory that a request at or past each limit costs `heatcount serve`, and /healthz meanwhile.

python benchmarks/refusals.py
"""

import io
import json
import re
import socket
import subprocess
import sys
import time
import zipfile
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import httpx
import numpy as np
import psutil

from heatcount.errors import HeatcountError
from heatcount.imaging.pixels import encode_image
from heatcount.inference.region_counts import count_regions, without_ignored
from heatcount.inference.regions import read_regions
from heatcount.serve.live.site import read_site

INFER = "/v2/models/default/infer"
SIDE = 2048
Ring = list[list[float]]


@contextmanager
def started(folder: Path) -> Iterator[tuple[httpx.Client, psutil.Process]]:
    log = folder / "log"
    flags = ["--host", "127.0.0.1", "--port", "0", "--state-dir", str(folder), "--no-demo", "--runtime", "onnxruntime"]
    flags += ["--model", "default=lite"]
    with log.open("w") as output:
        process = subprocess.Popen([sys.executable, "-m", "heatcount", "serve", *flags], stderr=output)
    try:
        while '"ready"' not in log.read_text():
            assert process.poll() is None, log.read_text()
            time.sleep(0.1)
        address = re.findall(r"http://127\.0\.0\.1:\d+", log.read_text())[0]
        with httpx.Client(base_url=address, timeout=120, trust_env=False) as client:
            yield client, psutil.Process(process.pid)
    finally:
        process.terminate()
        process.wait()


def measure(name: str, send: Callable[[], object], client: httpx.Client, server: psutil.Process) -> None:
    """Print the server's processor time, the growth of its memory at the peak, and the slowest /healthz."""
    # Linux then notes the peak anew.
    Path(f"/proc/{server.pid}/clear_refs").write_text("5")
    memory = server.memory_info().rss
    seconds = sum(server.cpu_times()[:2])
    slowest = 0.0
    with ThreadPoolExecutor(1) as pool:
        outcome = pool.submit(send)
        while not outcome.done():
            slowest = max(slowest, client.get("/healthz").elapsed.total_seconds())
            time.sleep(0.05)
    seconds = sum(server.cpu_times()[:2]) - seconds
    peak = 1024 * int(re.findall(r"VmHWM:\s+(\d+)", Path(f"/proc/{server.pid}/status").read_text())[0])
    print(f"{name}: {outcome.result()}, {seconds:.2f} s, {(peak - memory) / 1e6:.0f} MB, /healthz {slowest:.2f} s")


def comb(teeth: int, left: float = 0, width: float = SIDE) -> Ring:
    tips = [[left + width * step / (2 * teeth), 10 if step % 2 else SIDE - 20] for step in range(2 * teeth + 1)]
    return [*tips, [left + width, SIDE], [left, SIDE]]


def geojson(counted: list[Ring], ignored: list[Ring]) -> dict[str, Any]:
    features = []
    for number, ring in enumerate([*counted, *ignored]):
        properties = {"name": str(number), "ignore": number >= len(counted), "area_m2": 100}
        features.append({"properties": properties, "geometry": {"type": "Polygon", "coordinates": [ring]}})
    return {"features": features}


def zipped(files: dict[str, bytes]) -> bytes:
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return content.getvalue()


def half_sent(port: int, path: str) -> str:
    head = f"POST {path} HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9000000\r\n"
    head += "Content-Type: multipart/form-data; boundary=b\r\n\r\n"
    head += '--b\r\nContent-Disposition: form-data; name="dataset"; filename="a"\r\n\r\n'
    with ExitStack() as stack:
        for _ in range(300):
            connection = stack.enter_context(socket.create_connection(("127.0.0.1", port)))
            with suppress(ConnectionError):
                connection.sendall(head.encode() + bytes(4_000_000))
    return "closed"


def requests(client: httpx.Client) -> dict[str, Callable[[], object]]:
    image = encode_image(np.zeros((64, 64, 3), np.uint8), ".jpg")
    port = client.base_url.port or 80

    def sender(method: str, path: str, **body: Any) -> Callable[[], int]:
        return lambda: client.request(method, path, **body).status_code

    def label(pairs: int) -> Callable[[], int]:
        content = b'{"confirmed": true, "revision": 0, "points": [' + b"[1,1]," * pairs + b"[1,1]]}"
        return sender("PUT", "/v1/sets/a/frames/1", content=content, headers={"content-type": "application/json"})

    def tensor(value: bytes, times: int, shape: list[int]) -> Callable[[], int]:
        head = json.dumps({"name": "thermal", "datatype": "UINT8", "shape": shape}).encode()[:-1]
        return sender("POST", INFER, content=b'{"inputs": [%s, "data": [%s]}]}' % (head, b",".join([value] * times)))

    zigzags = json.dumps(geojson([], [comb(400), [corner[::-1] for corner in comb(400)]]))
    folders = zipped({f"{number}/" + "a/" * 30 + "b": b"" for number in range(470)})
    points = zipped({"1_T.jpg": image, "1_GT.json": b'{"points": [' + b"[1,1]," * 3_000_000 + b"[1,1]]}"})
    return {
        "a plain count": sender("POST", "/v1/count", files={"thermal": image}),
        "two ignored zigzags": sender("POST", "/v1/count", files={"thermal": image, "regions": zigzags}),
        "48 MB of points": label(8_000_000),
        "2 MB of points": label(330_000),
        "30 MB of empty arrays on /v2": tensor(b"[]", 10_000_000, [1, 1, 1, 1]),
        "the most arrays on /v2": tensor(b"[]", 699_000, [1, 1, 1, 1]),
        "the most values on /v2": tensor(b"200", 6_999_000, [1, 1, 1, 1]),
        "the most fractions on /v2": tensor(b"0.5", 6_999_000, [1, 1, 1, 1]),
        "a zip of 14,000 folders": sender("POST", "/v1/evaluations", files={"dataset": folders}),
        "a zip with 3 million points": sender("POST", "/v1/evaluations", files={"dataset": points}),
        "300 half-sent counts": lambda: half_sent(port, INFER),
        "300 half-sent zips": lambda: half_sent(port, "/v1/evaluations"),
    }


def time_regions() -> None:
    """The costliest regions within the limits, on the largest frame. And a site's usual ones."""
    density = np.ones((SIDE // 8, SIDE // 8), np.float32)

    def square(inset: float) -> Ring:
        return [[inset, inset], [SIDE - inset, inset], [SIDE - inset, SIDE - inset], [inset, SIDE - inset]]

    angles = np.linspace(0, 2 * np.pi, 190, endpoint=False)
    circle = (SIDE / 2 + 500 * np.stack([np.cos(angles), np.sin(angles)], axis=1)).tolist()
    slanted = [[x + y / 2, y] for x, y in comb(9, width=SIDE / 2)]
    cases = {
        "a zigzag of 10,000 vertices": geojson([comb(4990)], []),
        "the same, ignored": geojson([], [comb(4990)]),
        "256 slanted zigzags": geojson([slanted] * 256, []),
        "255 regions around an ignored area": geojson([square(inset) for inset in range(255)], [circle]),
        "two ignored zigzags that cross 1,900 times": geojson([], [comb(21), [corner[::-1] for corner in comb(21)]]),
        "40 regions": geojson([square(inset) for inset in range(40)], []),
        "50 regions": geojson([square(inset) for inset in range(50)], []),
    }
    for name, record in cases.items():
        start = time.process_time()
        regions = read_regions(record)
        seconds = []
        for _ in range(2):
            count_regions(regions, without_ignored(regions, density, (SIDE, SIDE)), (SIDE, SIDE))
            seconds.append(time.process_time() - start)
            start = time.process_time()
        print(f"{name}: {seconds[0]:.3f} s to read and count, {seconds[1]:.3f} s to count again")


def time_aliases(folder: Path) -> None:
    levels = [f"a{level + 1}: &a{level + 1} [{', '.join([f'*a{level}'] * 9)}]" for level in range(9)]
    (folder / "site.yaml").write_text("\n".join(["a0: &a0 x", *levels]))
    start = time.process_time()
    with suppress(HeatcountError):
        read_site(folder / "site.yaml")
    print(f"a site file whose aliases multiply: {time.process_time() - start:.2f} s")


def main() -> None:
    with TemporaryDirectory() as name:
        time_regions()
        time_aliases(Path(name))
        with started(Path(name)) as (client, server):
            for case, send in requests(client).items():
                measure(case, send, client, server)


if __name__ == "__main__":
    main()
