"""A live source's compressed frames, as they arrive. FFmpeg's own log stays off, since it quotes addresses."""

import io
import math
import ssl
import time
from collections.abc import Iterable, Iterator
from contextlib import closing, suppress
from dataclasses import dataclass, field
from fractions import Fraction
from itertools import chain
from pathlib import Path
from threading import Event
from typing import NamedTuple, Protocol

import av

from heatcount.sources.containers import open_container
from heatcount.sources.stream_address import LoginError, StreamAddress, StreamError
from heatcount.sources.stream_hls import LivePlaylist
from heatcount.sources.stream_http import WebCamera, from_first_boundary
from heatcount.sources.stream_rtsp import Relay, needs_relay
from heatcount.sources.stream_tls import why_refused

# In microseconds. By default FFmpeg studies a stream for five seconds before it passes on a frame.
_QUICK_START = {"analyzeduration": "500000", "fpsprobesize": "0"}
_RELAYED_OPTIONS = _QUICK_START | {
    "rtsp_transport": "tcp",
    "allowed_media_types": "video",
    "protocol_whitelist": "rtsp,rtp,tcp",
}
_RTSP_OPTIONS = _RELAYED_OPTIONS | {
    # UDP is the last resort, for a lost packet smears the picture until the next key frame.
    "rtsp_transport": "tcp+udp",
    "rtsp_flags": "prefer_tcp",
    "protocol_whitelist": "rtsp,rtp,tcp,udp",
}
# What a camera sends must not lead FFmpeg to open anything by itself.
_FED_OPTIONS = _QUICK_START | {"protocol_whitelist": "none"}
_FILE_OPTIONS = {"protocol_whitelist": "file"}
# A Mac's camera opens only at a rate that it lists, which FFmpeg's default of 29.97 seldom is.
_MAC_FRAME_RATES = ("30", "25", "29.97", "60", "50", "24", "20", "15", "10", "9")
_USUAL_FPS = 25
# In seconds. A longer step between a file's frames is a jump of its clock.
_LONGEST_STEP = 2
_SNAPSHOT_INTERVAL = 0.5
_DEVICE_POLL_INTERVAL = 0.005


class Encoded(NamedTuple):
    """One compressed frame, and what it takes to show it."""

    packet: av.Packet
    decoder: av.VideoCodecContext
    sample_aspect: Fraction | None = None


class PacketSource(Protocol):
    """Something that can be connected to again and again."""

    def packets(self, timeout: float, stopping: Event) -> Iterator[Encoded]:
        """One connection's frames, in real time. Raises `StreamError` when none has come for `timeout` seconds."""


@dataclass
class AddressSource:
    """The packets at a `StreamAddress`. A file is played at its own speed, over and over."""

    address: StreamAddress
    ca_file: Path | None = None
    """The camera's TLS certificate, or its CA's, in place of the system's CAs."""
    _refusals: int = field(default=0, init=False, compare=False)

    def packets(self, timeout: float, stopping: Event) -> Iterator[Encoded]:
        """As `PacketSource.packets`."""
        url = self.address.urls[self._refusals % len(self.address.urls)]
        # FFmpeg's errors carry the address, so none of them is chained to ours.
        try:
            if self.address.is_file:
                yield from _looped(url, stopping)
            elif self.address.device_format:
                yield from _from_device(url, self.address.device_format, timeout)
            elif url.startswith("http"):
                yield from _from_web(url, self.ca_file, timeout, stopping)
            else:
                yield from _from_rtsp(url, self.ca_file, timeout)
        except (LoginError, av.error.HTTPUnauthorizedError, av.error.HTTPForbiddenError):
            self._refusals += 1
            raise LoginError from None
        except (av.error.ExitError, TimeoutError):
            raise StreamError(f"nothing came for {timeout:g} s") from None
        except ssl.SSLCertVerificationError as error:
            raise StreamError(why_refused(error)) from None
        except ssl.SSLError as error:
            raise StreamError(f"TLS failed ({error.reason})") from None
        except (av.FFmpegError, OSError) as error:
            raise StreamError(error.strerror or "the camera closed the connection") from None


def _from_rtsp(url: str, ca_file: Path | None, timeout: float) -> Iterator[Encoded]:
    if needs_relay(url, timeout):
        with Relay(url, ca_file, timeout).listening() as local_url:
            yield from _received(_connected(local_url, _RELAYED_OPTIONS, timeout), timeout)
    else:
        yield from _received(_connected(url, _RTSP_OPTIONS, timeout), timeout)


def _connected(url: str, options: dict[str, str], timeout: float) -> av.container.InputContainer:
    started = time.monotonic()
    try:
        return open_container(url, options, timeout=timeout)
    except av.InvalidDataError:
        # That is also what FFmpeg calls an RTSP server's silence.
        if time.monotonic() - started >= timeout:
            raise TimeoutError from None
        raise


def _from_device(name: str, device_format: str, timeout: float) -> Iterator[Encoded]:
    if not any(device_format in names.split(",") for names in av.formats_available):
        raise StreamError(f"this system has no {device_format} devices")
    for encoded in _received(_opened_device(name, device_format, timeout), timeout):
        # A device lends its few buffers, and needs them back at once.
        copy = av.Packet(bytes(encoded.packet))
        copy.is_keyframe = encoded.packet.is_keyframe
        yield encoded._replace(packet=copy)


def _opened_device(name: str, device_format: str, timeout: float) -> av.container.InputContainer:
    if device_format != "avfoundation":
        return open_container(name, {}, device_format, timeout)
    for rate in _MAC_FRAME_RATES:
        with suppress(av.FFmpegError):
            return open_container(name, {"framerate": rate}, device_format, timeout)
    raise StreamError("it opens at no usual frame rate. Is it plugged in, and may this program use the camera?")


def _received(source: av.container.InputContainer, timeout: float) -> Iterator[Encoded]:
    """The frames of a source that FFmpeg has connected to, which is closed at the end."""
    with source:
        stream = _video_stream(source)
        last_frame = time.monotonic()
        for packet in _polled(source):
            # Sound may go on without the picture, and FFmpeg answers a time-out with the frame that it held back.
            if time.monotonic() - last_frame >= timeout:
                raise TimeoutError
            if packet is not None and packet.stream.index == stream.index and packet.size:
                last_frame = time.monotonic()
                yield Encoded(packet, stream.codec_context, stream.sample_aspect_ratio)


def _polled(source: av.container.InputContainer) -> Iterator[av.Packet | None]:
    """None whenever the source says "try again", as a Mac's camera does between its frames."""
    while True:
        try:
            yield from source.demux()
            return
        except BlockingIOError:
            time.sleep(_DEVICE_POLL_INTERVAL)
            yield None


def _from_web(url: str, ca_file: Path | None, timeout: float, stopping: Event) -> Iterator[Encoded]:
    """A stream, a playlist, or one picture that is asked for again and again."""
    with closing(WebCamera(url, ca_file, timeout)) as camera:
        while True:
            frames = 0
            for encoded in _from_one_request(camera, timeout, stopping):
                frames += 1
                yield encoded
            # On the clock's own beat, so that the two pictures of a pair are taken together.
            if frames != 1 or stopping.wait(-time.monotonic() % _SNAPSHOT_INTERVAL):
                return


def _from_one_request(camera: WebCamera, timeout: float, stopping: Event) -> Iterator[Encoded]:
    with camera.get(camera.url) as response:
        content_type = response.headers.get("content-type", "").lower()
        rest = response.iter_bytes()
        start = next(rest, b"")
        body = chain([start], rest)
        if content_type.startswith("multipart/"):
            yield from _Feed(from_first_boundary(body), timeout).frames("mpjpeg")
        elif "mpegurl" in content_type or start.startswith(b"#EXTM3U"):
            playlist = LivePlaylist(camera, response.url, body)
            # The first frame waits for a new segment, and is then held back for less than another.
            feed = _Feed(playlist.chunks(stopping), timeout + 2 * playlist.longest_segment)
            yield from _at_their_own_speed(feed.frames(), stopping)
        else:
            yield from _Feed(body, timeout).frames()


class _Feed(io.RawIOBase):
    """Chunks of bytes, as a file for FFmpeg to read. It times out after `patience` seconds without a frame."""

    def __init__(self, chunks: Iterable[bytes], patience: float) -> None:
        self._chunks = iter(chunks)
        self._patience = patience
        self._last_frame = time.monotonic()
        self._unread = b""
        self._failure: Exception | None = None

    def frames(self, format_name: str | None = None) -> Iterator[Encoded]:
        try:
            with open_container(self, _FED_OPTIONS, format_name) as source:
                for encoded in _demuxed(source):
                    if self._failure:
                        break
                    yield encoded
                    self._last_frame = time.monotonic()
        except (av.FFmpegError, StreamError):
            if not self._failure:
                raise
        if self._failure:
            raise self._failure

    def readable(self) -> bool:
        return True

    def read(self, size: int = -1) -> bytes:
        """FFmpeg is told of a failure as the file's end, for PyAV may print an error that is raised here."""
        try:
            while not self._unread and not self._failure:
                if time.monotonic() - self._last_frame >= self._patience:
                    raise TimeoutError
                self._unread = next(self._chunks)
        except StopIteration:
            pass
        except Exception as error:
            self._failure = error
        piece = self._unread[:size]
        self._unread = self._unread[size:]
        return piece


def _at_their_own_speed(frames: Iterable[Encoded], stopping: Event) -> Iterator[Encoded]:
    """A playlist's frames come a segment at a time. After a long delay they go on from there, without hurry."""
    due = -math.inf
    for step, encoded in _with_steps(frames):
        due += step
        if time.monotonic() - due > _LONGEST_STEP:
            due = time.monotonic()
        if stopping.wait(due - time.monotonic()):
            return
        yield encoded


def _looped(url: str, stopping: Event) -> Iterator[Encoded]:
    # One schedule for all the rounds, so that two files of one length stay in step.
    due = time.monotonic()
    while True:
        with open_container(url, _FILE_OPTIONS) as source:
            round_start = due
            for step, encoded in _with_steps(_demuxed(source)):
                due += step
                if stopping.wait(due - time.monotonic()):
                    return
                yield encoded
            if due == round_start:
                raise StreamError("the file holds no frames")


def _with_steps(frames: Iterable[Encoded]) -> Iterator[tuple[float, Encoded]]:
    """Each frame, after the seconds since the one before."""
    previous = None
    for encoded in frames:
        packet = encoded.packet
        step = 0.0
        if previous is not None and packet.dts is not None:
            step = float((packet.dts - previous) * packet.time_base)
        if not 0 < step <= _LONGEST_STEP:
            stream = packet.stream
            assert isinstance(stream, av.VideoStream)
            step = 1 / float(stream.average_rate or stream.guessed_rate or _USUAL_FPS)
        previous = packet.dts
        yield step, encoded


def _demuxed(source: av.container.InputContainer) -> Iterator[Encoded]:
    stream = _video_stream(source)
    for packet in source.demux(stream):
        if packet.size:
            yield Encoded(packet, stream.codec_context, stream.sample_aspect_ratio)


def _video_stream(source: av.container.InputContainer) -> av.VideoStream:
    if not source.streams.video or source.streams.video[0].codec_context is None:
        raise StreamError("it holds no video that can be decoded")
    stream = source.streams.video[0]
    # Cameras are decoded side by side, so more threads for each would only crowd the cores.
    stream.codec_context.thread_count = 1
    return stream
