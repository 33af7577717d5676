"""Following a live HLS playlist, whose segments in a row make one stream."""

from collections.abc import Iterable, Iterator
from threading import Event

import httpx
import m3u8

from heatcount.sources.stream_address import StreamError
from heatcount.sources.stream_http import WebCamera

_MOST_BYTES = 8 * 2**20
# In seconds.
_POLL_INTERVAL = 0.25
_SLACK = 0.5
_USUAL_SEGMENT = 10
# In longest segments. A reader that is further behind goes on from the newest.
_LONGEST_BACKLOG = 3


class LivePlaylist:
    """Only segments that appear after it was opened are read, for a dead camera's last ones stay on its server."""

    def __init__(self, camera: WebCamera, url: httpx.URL, content: Iterable[bytes]) -> None:
        """`content` is what the camera answered at `url`."""
        self._camera = camera
        self._url = url
        self._playlist = _parsed(content)
        if self._playlist.playlists:
            best = max(self._playlist.playlists, key=lambda variant: variant.stream_info.bandwidth or 0)
            self._url = url.join(best.uri)
            self._reload()
        self._last_read = max(self._segments(), default=-1)

    @property
    def longest_segment(self) -> float:
        """In seconds."""
        return float(self._playlist.target_duration or _USUAL_SEGMENT)

    def chunks(self, stopping: Event) -> Iterator[bytes]:
        """The stream's bytes. An empty chunk comes after each look for a segment that is not there yet."""
        first_header = None
        is_first = True
        while not stopping.is_set():
            segment = self._next_segment()
            if segment is None:
                stopping.wait(_POLL_INTERVAL)
                yield b""
                continue
            header = segment.init_section and (segment.init_section.uri, segment.init_section.byterange)
            if is_first:
                # Even the longest segment is then ready by the time that it is needed.
                stopping.wait(self.longest_segment - segment.duration + _SLACK)
                if header:
                    yield from self._download(*header)
                first_header = header
                is_first = False
            if header != first_header:
                raise StreamError("its video's format changed")
            yield from self._download(segment.uri, segment.byterange)

    def _next_segment(self) -> m3u8.Segment | None:
        self._reload()
        unread = {number: segment for number, segment in self._segments().items() if number > self._last_read}
        if not unread and self._playlist.is_endlist:
            raise StreamError("its playlist has ended, so it is not live")
        if not unread:
            return None
        backlog = sum(segment.duration for segment in unread.values())
        self._last_read = max(unread) if backlog > _LONGEST_BACKLOG * self.longest_segment else min(unread)
        segment = unread[self._last_read]
        if segment.key and segment.key.method != "NONE":
            raise StreamError("its segments are encrypted, and cannot be read")
        return segment

    def _segments(self) -> dict[int, m3u8.Segment]:
        """By their numbers. The last of a low-latency playlist has no address until it is whole."""
        numbered = enumerate(self._playlist.segments, self._playlist.media_sequence or 0)
        return {number: segment for number, segment in numbered if segment.uri}

    def _reload(self) -> None:
        with self._camera.get(self._url) as response:
            self._playlist = _parsed(response.iter_bytes())
            self._url = response.url

    def _download(self, uri: str, byte_range: str | None) -> Iterator[bytes]:
        headers = {}
        if byte_range:
            length, _, start = byte_range.partition("@")
            if not start:
                raise StreamError("its playlist has byte ranges without a start, which cannot be read")
            headers["range"] = f"bytes={start}-{int(start) + int(length) - 1}"
        with self._camera.get(self._url.join(uri), headers) as response:
            yield from response.iter_bytes()


def _parsed(chunks: Iterable[bytes]) -> m3u8.M3U8:
    content = bytearray()
    for chunk in chunks:
        content += chunk
        if len(content) > _MOST_BYTES:
            raise StreamError(f"its playlist is over the limit of {_MOST_BYTES // 2**20} MB")
    return m3u8.loads(content.decode("utf-8-sig", "replace"))
