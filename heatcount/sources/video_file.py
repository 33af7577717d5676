"""Video files, through PyAV."""

import re
from collections.abc import Iterator
from fractions import Fraction
from pathlib import Path

import av
import cv2
import numpy as np

from heatcount.errors import HeatcountError
from heatcount.imaging.pixels import MAX_PIXELS
from heatcount.sources.containers import open_container
from heatcount.sources.interface import FrameSource

# A playlist that is named like a video must not make the decoder fetch anything.
_LOCAL_ONLY = {"protocol_whitelist": "file"}
# AVFMT_NOTIMESTAMPS.
_NO_TIME_STAMPS = 0x80
# In frames. A container's stated length is rounded.
_LENGTH_TOLERANCE = 1.5


class VideoFile(FrameSource):
    """Anything that FFmpeg decodes."""

    @staticmethod
    def accepts(path: Path) -> bool:
        return True

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        with self._opened() as container:
            stream = container.streams.video[0]
            if stream.width * stream.height > MAX_PIXELS:
                raise HeatcountError(f"{path} has frames over the limit of {MAX_PIXELS // 10**6} megapixels.")
            # A bare stream has no container to time it, and its demuxer makes up 25 frames a second.
            self._is_bare = bool(container.format.flags & _NO_TIME_STAMPS)
            stated_rate = stream.average_rate or stream.guessed_rate
            if self._is_bare:
                stated_rate = stream.codec_context.framerate
            self.fps = float(stated_rate) if stated_rate else None
            self.frames = stream.frames
            if not self.frames and not self._is_bare and self.fps:
                seconds = _tagged_end(stream) or (container.duration or 0) / av.time_base
                self.frames = round(seconds * self.fps)

    def read(self) -> Iterator[tuple[float | None, np.ndarray]]:
        with self._opened() as container:
            stream = container.streams.video[0]
            stream.thread_type = "SLICE"
            packets = 0
            # By the stream's index: the time at which its last packet ends.
            ends: dict[int, float] = {}
            try:
                for packet in container.demux():
                    _note_end(packet, ends)
                    if packet.stream.index == stream.index:
                        packets += packet.size > 0
                        yield from self._decoded(packet, stream)
            except av.FFmpegError:
                self.cut_short = True
            if not self._is_bare and self.fps:
                self.cut_short |= _seconds_missing(container, packets, ends) * self.fps > _LENGTH_TOLERANCE

    def _decoded(self, packet: av.Packet, stream: av.VideoStream) -> Iterator[tuple[float | None, np.ndarray]]:
        try:
            frames = stream.decode(packet)
        except av.FFmpegError:
            self.damaged_frames += 1
            return
        for frame in frames:
            self.damaged_frames += frame.is_corrupt
            seconds = None if self._is_bare else frame.time
            yield seconds, frame_pixels(frame, stream.sample_aspect_ratio)

    def _opened(self) -> av.container.InputContainer:
        unreadable = HeatcountError(f"{self.path} is not a readable video. Use MP4, MOV, AVI, MKV, WebM, .seq or TIFF.")
        try:
            container = open_container(f"file:{self.path.resolve()}", _LOCAL_ONLY)
        except av.FFmpegError as error:
            raise unreadable from error
        if not container.streams.video or container.streams.video[0].codec_context is None:
            container.close()
            raise unreadable
        return container


def frame_pixels(frame: av.VideoFrame, sample_aspect: Fraction | None = None) -> np.ndarray:
    """A decoded frame as it should be shown: upright, with square pixels, and raw values at their own depth."""
    layout = frame.format
    is_deep = layout.components[0].bits > 8
    pixels: np.ndarray
    if is_deep and layout.name.startswith("gray"):
        pixels = frame.to_ndarray()
    elif is_deep and layout.is_rgb:
        pixels = frame.to_ndarray(format="rgb48le")
    else:
        pixels = frame.to_ndarray(format="rgb24")
    if sample_aspect and sample_aspect != 1:
        # Stretching the short way loses no detail.
        width = round(frame.width * max(float(sample_aspect), 1))
        height = round(frame.height / min(float(sample_aspect), 1))
        if width * height > MAX_PIXELS:
            raise HeatcountError(f"A frame of {width}×{height} is over the limit of {MAX_PIXELS // 10**6} megapixels.")
        pixels = cv2.resize(pixels, (width, height), interpolation=cv2.INTER_CUBIC)
    return np.rot90(pixels, round(frame.rotation / 90))


def _note_end(packet: av.Packet, ends: dict[int, float]) -> None:
    stamp = packet.dts if packet.pts is None else packet.pts
    if stamp is not None and packet.time_base:
        end = float((stamp + (packet.duration or 0)) * packet.time_base)
        ends[packet.stream.index] = max(end, ends.get(packet.stream.index, end))


def _seconds_missing(container: av.container.InputContainer, packets: int, ends: dict[int, float]) -> float:
    """Against the best statement of its length that the file has. The sound may well outlast the picture."""
    stream = container.streams.video[0]
    picture_end = ends.get(stream.index, 0)
    if stream.frames and stream.average_rate:
        if "avi" not in container.format.name:
            return float((stream.frames - packets) / stream.average_rate)
        # AVI also counts the frames that a recorder dropped.
        return float(stream.frames / stream.average_rate) - picture_end
    if tagged := _tagged_end(stream):
        return tagged - picture_end
    return (container.duration or 0) / av.time_base - max(ends.values(), default=0)


def _tagged_end(stream: av.VideoStream) -> float | None:
    """Matroska states each stream's length in a tag."""
    clock = re.fullmatch(r"(\d+):(\d+):([\d.]+)", stream.metadata.get("DURATION", ""))
    if not clock:
        return None
    hours, minutes, seconds = clock.groups()
    return 3600 * int(hours) + 60 * int(minutes) + float(seconds)
