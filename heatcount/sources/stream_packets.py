"""A live source's compressed frames, as they arrive. FFmpeg's own log stays off, since it quotes addresses."""

import ssl
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from fractions import Fraction
from pathlib import Path
from threading import Event
from typing import NamedTuple, Protocol

import av

from heatcount.errors import HeatcountError
from heatcount.sources.containers import open_container
from heatcount.sources.stream_address import StreamAddress
from heatcount.sources.stream_tls import tls_options, why_refused

_NETWORK_OPTIONS = {
    # Over UDP, a lost packet smears the picture until the next key frame.
    "rtsp_transport": "tcp",
    "allowed_media_types": "video",
    "protocol_whitelist": "rtsp,rtsps,rtp,tcp,tls,http,https",
    # A proxy that is meant for the internet must not be sent a camera's password.
    "http_proxy": "",
    # In microseconds. By default FFmpeg studies a stream for five seconds before it passes on a frame.
    "analyzeduration": "500000",
    "fpsprobesize": "0",
}
_FILE_OPTIONS = {"protocol_whitelist": "file"}
_USUAL_FPS = 25
# In seconds. A longer step between a file's frames is a jump of its clock.
_LONGEST_STEP = 2


class StreamError(HeatcountError):
    """Why a stream gives no frames, in words that hold no part of its address."""


class LoginError(StreamError):
    """The camera refused the user or the password."""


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
            else:
                yield from self._received(url, timeout)
        except (av.error.HTTPUnauthorizedError, av.error.HTTPForbiddenError):
            self._refusals += 1
            raise LoginError("the camera refused the user or the password") from None
        except (av.error.ExitError, TimeoutError):
            raise StreamError(f"nothing came for {timeout:g} s") from None
        except ssl.SSLCertVerificationError as error:
            raise StreamError(why_refused(error)) from None
        except ssl.SSLError as error:
            raise StreamError(f"TLS failed ({error.reason})") from None
        except (av.FFmpegError, OSError) as error:
            raise StreamError(str(error.strerror)) from None

    def _received(self, url: str, timeout: float) -> Iterator[Encoded]:
        device_format = self.address.device_format
        options = {} if device_format else _NETWORK_OPTIONS | tls_options(url, self.ca_file, timeout)
        with _connected(url, device_format, options, timeout) as source:
            stream = _video_stream(source)
            last_frame = time.monotonic()
            for packet in source.demux():
                # Sound may go on without the picture, and FFmpeg answers a time-out with the frame that it held back.
                if time.monotonic() - last_frame >= timeout:
                    raise TimeoutError
                if packet.stream.index != stream.index or not packet.size:
                    continue
                last_frame = time.monotonic()
                if device_format:
                    packet = _copied(packet)
                yield Encoded(packet, stream.codec_context, stream.sample_aspect_ratio)


def _connected(
    url: str, device_format: str | None, options: dict[str, str], timeout: float
) -> av.container.InputContainer:
    if device_format and not any(device_format in names.split(",") for names in av.formats_available):
        raise StreamError(f"this system has no {device_format} devices")
    started = time.monotonic()
    try:
        return open_container(url, options, device_format, timeout)
    except av.InvalidDataError:
        # That is also what FFmpeg calls an RTSP server's silence.
        if time.monotonic() - started >= timeout:
            raise TimeoutError from None
        raise


def _looped(url: str, stopping: Event) -> Iterator[Encoded]:
    # One schedule for all the rounds, so that two files of one length stay in step.
    due = time.monotonic()
    while True:
        with open_container(url, _FILE_OPTIONS) as source:
            stream = _video_stream(source)
            round_start = due
            for step, packet in _with_steps(source, stream):
                due += step
                if stopping.wait(due - time.monotonic()):
                    return
                yield Encoded(packet, stream.codec_context, stream.sample_aspect_ratio)
            if due == round_start:
                raise StreamError("the file holds no frames")


def _with_steps(source: av.container.InputContainer, stream: av.VideoStream) -> Iterator[tuple[float, av.Packet]]:
    """Each packet, after the seconds since the one before."""
    usual_step = 1 / float(stream.average_rate or stream.guessed_rate or _USUAL_FPS)
    previous = None
    for packet in source.demux(stream):
        if not packet.size:
            continue
        step = usual_step
        if previous is not None and packet.dts is not None:
            step = float((packet.dts - previous) * packet.time_base)
        if not 0 < step <= _LONGEST_STEP:
            step = usual_step
        previous = packet.dts
        yield step, packet


def _video_stream(source: av.container.InputContainer) -> av.VideoStream:
    if not source.streams.video or source.streams.video[0].codec_context is None:
        raise StreamError("it holds no video that can be decoded")
    stream = source.streams.video[0]
    # Cameras are decoded side by side, so more threads for each would only crowd the cores.
    stream.codec_context.thread_count = 1
    return stream


def _copied(packet: av.Packet) -> av.Packet:
    """A device lends its few buffers, and needs them back at once."""
    copy = av.Packet(bytes(packet))
    copy.is_keyframe = packet.is_keyframe
    return copy
