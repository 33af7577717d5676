"""Requests to an `http://` or `https://` camera. httpx makes every one, and FFmpeg only gets the bytes.

FFmpeg's own client knows no SHA-256 digest, and does not check the certificate of a playlist's segments.
"""

import logging
import re
import ssl
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import httpx

from heatcount.sources.stream_address import LoginError, StreamError
from heatcount.sources.stream_login import Login
from heatcount.sources.stream_tls import camera_context

_HEADERS = {"user-agent": "heatcount", "accept-encoding": "identity", "cache-control": "no-cache"}
_MOST_REDIRECTS = 8

# Below this level they log each request's address.
logging.getLogger("httpx").setLevel(logging.WARNING)
logging.getLogger("httpcore").setLevel(logging.WARNING)


class WebCamera:
    """It uses no proxy, and gives its login only to the host in its own address."""

    def __init__(self, url: str, ca_file: Path | None, timeout: float) -> None:
        self._login = Login(url)
        self.url = httpx.URL(self._login.bare_url)
        self._ca_file = ca_file
        self._timeout = timeout
        self._clients: dict[tuple[str, bytes], httpx.Client] = {}

    def close(self) -> None:
        """Every connection."""
        for client in self._clients.values():
            client.close()

    @contextmanager
    def get(self, url: httpx.URL, headers: dict[str, str] | None = None) -> Iterator[httpx.Response]:
        """A successful answer, whose body is yet to be read. A failure is a `StreamError` or an `OSError`."""
        try:
            with closing(self._after_redirects(url, headers or {})) as response:
                yield response
        except httpx.TimeoutException:
            raise TimeoutError from None
        except httpx.HTTPError as error:
            raise _system_error(error) or StreamError("its answer is cut short, or is not valid HTTP") from None

    def _after_redirects(self, url: httpx.URL, headers: dict[str, str]) -> httpx.Response:
        for _ in range(_MOST_REDIRECTS):
            response = self._send(url, headers)
            if response.status_code == 401 and self._login.is_given and self._is_the_camera(url):
                response.close()
                self._login.hear(response.headers.get_list("www-authenticate"))
                response = self._send(url, headers)
            if response.is_success:
                return response
            response.close()
            if response.next_request is None:
                raise self._refusal(url, response.status_code)
            url = response.next_request.url
        raise StreamError("it redirects in a circle")

    def _send(self, url: httpx.URL, headers: dict[str, str]) -> httpx.Response:
        if self._is_the_camera(url) and (authorization := self._login.authorization("GET", url.raw_path)):
            headers = headers | {"authorization": authorization}
        client = self._client_for(url)
        return client.send(client.build_request("GET", url, headers=headers), stream=True)

    def _is_the_camera(self, url: httpx.URL) -> bool:
        """Its own host and port, or the same host once it has moved from HTTP to HTTPS."""
        if (self.url.scheme, url.scheme) == ("http", "https"):
            return url.host == self.url.host
        return (url.scheme, url.netloc) == (self.url.scheme, self.url.netloc)

    def _client_for(self, url: httpx.URL) -> httpx.Client:
        """One for each server, since the camera's own certificate vouches for no other."""
        server = (url.scheme, url.netloc)
        if server not in self._clients:
            if url.scheme == "https":
                context = camera_context((url.host, url.port or 443), self._ca_file, self._timeout)
            else:
                # It trusts nobody, which saves reading the system's CAs.
                context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
            client = httpx.Client(headers=_HEADERS, verify=context, timeout=self._timeout, trust_env=False)
            self._clients[server] = client
        return self._clients[server]

    def _refusal(self, url: httpx.URL, status: int) -> StreamError:
        if status not in (401, 403):
            return StreamError(f"it answered {status} {httpx.codes.get_reason_phrase(status)}".strip())
        if self._is_the_camera(url):
            return LoginError()
        return StreamError("it leads to another server that wants a login. Give that server's own address")


def from_first_boundary(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """A multipart body. Some cameras put each boundary after its picture, so that the first picture has none."""
    chunks = iter(chunks)
    unread = b"\n"
    for chunk in chunks:
        unread = unread[-2:] + chunk
        if boundary := re.search(rb"(?<=\n)--", unread):
            yield unread[boundary.start() :]
            yield from chunks
            return
        # The reader may now see that its time is up.
        yield b""


def _system_error(error: BaseException | None) -> OSError | None:
    """The error that httpx wrapped, which says what went wrong without the address."""
    while error is not None and not isinstance(error, OSError):
        error = error.__cause__ or error.__context__
    return error
