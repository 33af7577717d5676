"""Real cameras' stand-ins on loopback, for `live.py` and the tests: an RTSP server, and clips that ffmpeg feeds it."""

import base64
import hashlib
import json
import socket
import subprocess
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from threading import Event
from typing import Self

import av
import numpy as np

from heatcount.imaging.pixels import Modality
from heatcount.serve.live.demo import Crowd

USER = "viewer"
PASSWORD = "s3cr#t@w%40rd%/x"
"""Of the paths that start with `locked`."""


def free_port() -> int:
    """One that nothing on loopback listens on."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def start_listening(command: Sequence[object], port: int, log: Path) -> subprocess.Popen[bytes]:
    """Start a server, and wait until it accepts connections."""
    with log.open("ab") as output:
        process = subprocess.Popen(list(map(str, command)), stdout=output, stderr=output, cwd=log.parent)
    deadline = time.monotonic() + 120
    while process.poll() is None and time.monotonic() < deadline:
        with socket.socket() as probe:
            if probe.connect_ex(("127.0.0.1", port)) == 0:
                return process
        time.sleep(0.05)
    end(process)
    raise RuntimeError(f"{command[0]} did not start: {log.read_text()}")


def end(process: subprocess.Popen[bytes]) -> None:
    """At once, as a power cut would."""
    process.kill()
    process.wait()


def write_clip(path: Path, frames: Iterable[np.ndarray], fps: int, **options: str) -> Path:
    """RGB frames as H.264 with a key frame each second, unless `options` for x264 say otherwise."""
    with av.open(path, "w") as container:
        stream = container.add_stream("libx264", fps, _x264(fps) | options)
        assert isinstance(stream, av.VideoStream)
        for index, pixels in enumerate(frames):
            if index == 0:
                stream.height = pixels.shape[0]
                stream.width = pixels.shape[1]
            container.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, "rgb24")))
        container.mux(stream.encode(None))
    return path


def crowd_frames(
    modality: Modality, size: tuple[int, int], fps: int, seconds: int, speed: float = 1, noise: float = 2
) -> Iterable[np.ndarray]:
    """Synthetic people, who stand still at `speed` 0. `noise` is the sensor's deviation, in grey levels."""
    crowd = Crowd(4, 16, size)
    rng = np.random.default_rng(0)
    for index in range(fps * seconds):
        image = crowd.image(modality, speed * index / fps)
        grain = noise * rng.standard_normal((size[1], size[0], 1), np.float32)
        yield (image + grain).round().clip(0, 255).astype(np.uint8)


@contextmanager
def publishing(address: str, frame_at: Callable[[int], tuple[int, np.ndarray]], fps: int) -> Iterator[None]:
    """A camera in a thread of this process. `frame_at` gives a frame's time stamp, in frames, and its RGB pixels."""
    stopping = Event()

    def send() -> None:
        with av.open(address, "w", "rtsp", {"rtsp_transport": "tcp"}) as container:
            stream = container.add_stream("libx264", fps, _x264(fps) | {"preset": "ultrafast"})
            assert isinstance(stream, av.VideoStream)
            stream.height = frame_at(0)[1].shape[0]
            stream.width = frame_at(0)[1].shape[1]
            started = time.monotonic()
            index = 0
            while not stopping.wait(started + index / fps - time.monotonic()):
                stamp, pixels = frame_at(index)
                frame = av.VideoFrame.from_ndarray(pixels, "rgb24")
                frame.pts = stamp
                container.mux(stream.encode(frame))
                index += 1

    with ThreadPoolExecutor(1) as thread:
        sending = thread.submit(send)
        try:
            yield
        finally:
            stopping.set()
            sending.result()


def _x264(fps: int) -> dict[str, str]:
    return {"preset": "veryfast", "tune": "zerolatency", "g": str(fps), "threads": "1"}


class RtspServer:
    """mediamtx, with nothing but RTSP over TCP. As a context manager, it ends itself and its publishers."""

    def __init__(self, folder: Path, **more_settings: object) -> None:
        self.port = free_port()
        self.publishers: dict[str, subprocess.Popen[bytes]] = {}
        digest = base64.b64encode(hashlib.sha256(PASSWORD.encode()).digest()).decode()
        anyone = [{"action": "publish"}, {"action": "read", "path": "~^open"}]
        users = [
            {"user": "any", "permissions": anyone},
            {"user": USER, "pass": f"sha256:{digest}", "permissions": [{"action": "read"}]},
        ]
        settings = {
            "logLevel": "warn",
            "rtspAddress": f"127.0.0.1:{self.port}",
            "rtspTransports": ["tcp"],
            # So that a publisher which is paused stalls its readers, and is not cut off.
            "readTimeout": "600s",
            **dict.fromkeys(("rtmp", "hls", "webrtc", "srt"), False),
            "authInternalUsers": users,
            "paths": {"all_others": None},
        }
        config = folder / "mediamtx.yml"
        config.write_text(json.dumps(settings | more_settings))
        self.process = start_listening(["mediamtx", config], self.port, folder / "mediamtx.log")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for path in list(self.publishers):
            self.unpublish(path)
        end(self.process)

    def address(self, path: str, login: str = "") -> str:
        """`login` is `user@` or `user:password@`. Paths that start with `open` need none."""
        return f"rtsp://{login}127.0.0.1:{self.port}/{path}"

    def publish(self, path: str, clip: Path) -> str:
        """Loop the clip in real time, in place of what that path had. Returns its address."""
        self.unpublish(path)
        source = ["-re", "-stream_loop", "-1", "-i", str(clip)]
        target = ["-c", "copy", "-f", "rtsp", "-rtsp_transport", "tcp", self.address(path)]
        self.publishers[path] = subprocess.Popen(["ffmpeg", "-nostdin", "-loglevel", "fatal", *source, *target])
        return self.address(path)

    def unpublish(self, path: str) -> None:
        """Stop that stream, if there is one."""
        if path in self.publishers:
            end(self.publishers.pop(path))
