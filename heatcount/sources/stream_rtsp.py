"""What FFmpeg's RTSP client cannot be trusted with.

It knows no SHA-256 digest, sends TLS through `http_proxy` whatever it is told, and takes a login along when it is
redirected. For the first two it talks to a relay on loopback, which connects to the camera and logs in.
"""

import asyncio
import io
import re
import secrets
import socket
from collections.abc import AsyncIterator, Iterator
from contextlib import closing, contextmanager, suppress
from http.client import HTTPMessage, parse_headers
from pathlib import Path
from threading import Thread
from urllib.parse import urlsplit

from heatcount.sources.stream_address import StreamError
from heatcount.sources.stream_login import Login
from heatcount.sources.stream_tls import camera_context

_PORTS = {"rtsp": 554, "rtsps": 322}
_SHA_DIGEST = re.compile(r"algorithm\W+SHA", re.IGNORECASE)
_REDIRECTED = "it redirects to another server. Give that server's own address"
_LONGEST_LINE = 4096
_LONGEST_BODY = 2**16
# Video and its reports travel between the text messages, each packet after this mark, a channel and a length.
_PACKET_MARK = b"$"


def needs_relay(url: str, timeout: float) -> bool:
    """A camera with a login is first asked here, to see which digest it wants and where it leads."""
    login = Login(url)
    if urlsplit(url).scheme == "rtsps":
        return True
    if not login.is_given:
        return False
    with socket.create_connection(_server(url), timeout) as connection, connection.makefile("rb") as answers:
        challenges = _describe(connection, answers, login, 1).get_all("www-authenticate", [])
        if any(_SHA_DIGEST.search(challenge) for challenge in challenges):
            return True
        if challenges:
            login.hear(challenges)
            # Some cameras hang up after a refusal. Whether the login is right is for FFmpeg to find out.
            with suppress(OSError):
                _describe(connection, answers, login, 2)
    return False


def _describe(connection: socket.socket, answers: io.BufferedIOBase, login: Login, number: int) -> HTTPMessage:
    """The headers of the camera's answer. One that leads to another host is refused."""
    lines = [f"DESCRIBE {login.bare_url} RTSP/1.0", f"CSeq: {number}", "Accept: application/sdp"]
    if authorization := login.authorization("DESCRIBE", login.bare_url.encode()):
        lines.append(f"Authorization: {authorization}")
    connection.sendall("\r\n".join([*lines, "", ""]).encode())
    answers.readline(_LONGEST_LINE)
    headers = parse_headers(answers)
    if urlsplit(headers.get("location", "")).hostname not in (None, urlsplit(login.bare_url).hostname):
        raise StreamError(_REDIRECTED)
    answers.read(min(int(headers.get("content-length", 0)), _LONGEST_BODY))
    return headers


class Relay:
    """Carries one connection between FFmpeg and a camera. FFmpeg learns neither the password nor whom to trust."""

    def __init__(self, url: str, ca_file: Path | None, timeout: float) -> None:
        self._login = Login(url)
        self._server = _server(url)
        self._timeout = timeout
        self._tls = camera_context(self._server, ca_file, timeout) if urlsplit(url).scheme == "rtsps" else None
        self._local_url = ""
        self._failure: Exception | None = None

    @contextmanager
    def listening(self) -> Iterator[str]:
        """The address for FFmpeg. If the relay fails, its error replaces the one that FFmpeg raises."""
        camera = socket.create_connection(self._server, self._timeout)
        listener = socket.create_server(("127.0.0.1", 0))
        # The secret keeps this machine's other programs from using the login.
        self._local_url = f"rtsp://127.0.0.1:{listener.getsockname()[1]}/{secrets.token_hex()}"
        Thread(target=self._run, args=(listener, camera), name="relay", daemon=True).start()
        try:
            yield self._local_url
        except Exception as error:
            raise self._failure or error from None

    def _run(self, listener: socket.socket, camera: socket.socket) -> None:
        with camera, listener:
            listener.settimeout(self._timeout)
            try:
                player, _ = listener.accept()
            except OSError:
                return
            listener.close()
            asyncio.run(self._carry(player, camera))

    async def _carry(self, player: socket.socket, camera: socket.socket) -> None:
        from_player, to_player = await asyncio.open_connection(sock=player)
        with closing(to_player):
            try:
                name = self._server[0] if self._tls else None
                connecting = asyncio.open_connection(sock=camera, ssl=self._tls, server_hostname=name)
                from_camera, to_camera = await asyncio.wait_for(connecting, self._timeout)
                directions = (self._pass_requests(from_player, to_camera), self._pass_answers(from_camera, to_player))
                tasks = map(asyncio.create_task, directions)
                ended, _ = await asyncio.wait(list(tasks), return_when=asyncio.FIRST_COMPLETED)
                to_camera.transport.abort()
                for error in [task.exception() for task in ended]:
                    if error and not isinstance(error, asyncio.IncompleteReadError):
                        raise error
            except Exception as error:
                self._failure = error

    async def _pass_requests(self, player: asyncio.StreamReader, camera: asyncio.StreamWriter) -> None:
        local_url = self._local_url.encode()
        knows_secret = False
        async for first_line, _, rest in _messages(player):
            knows_secret = knows_secret or local_url in first_line
            if not knows_secret:
                raise StreamError("another program on this machine took its connection")
            if first_line:
                first_line = first_line.replace(local_url, self._login.bare_url.encode())
                method, target, *_ = first_line.split()
                if authorization := self._login.authorization(method.decode(), target):
                    first_line += f"Authorization: {authorization}\r\n".encode()
            camera.write(first_line + rest)
            await camera.drain()

    async def _pass_answers(self, camera: asyncio.StreamReader, player: asyncio.StreamWriter) -> None:
        """FFmpeg repeats a request that got a 401, and by then the challenge is known here."""
        async for first_line, headers, rest in _messages(camera):
            if headers and "location" in headers:
                raise StreamError(_REDIRECTED)
            if headers and "www-authenticate" in headers:
                self._login.hear(headers.get_all("www-authenticate", []))
            player.write(first_line + rest)
            await player.drain()


async def _messages(reader: asyncio.StreamReader) -> AsyncIterator[tuple[bytes, HTTPMessage | None, bytes]]:
    """Each one's first line, its headers, and all its bytes after that line. A packet has only the last."""
    while True:
        start = await reader.readexactly(4)
        if start.startswith(_PACKET_MARK):
            yield b"", None, start + await reader.readexactly(int.from_bytes(start[2:]))
            continue
        first_line = start + await reader.readuntil(b"\n")
        head = b""
        while (line := await reader.readuntil(b"\n")).strip():
            head += line
        headers = parse_headers(io.BytesIO(head))
        body = await reader.readexactly(int(headers.get("content-length", 0)))
        yield first_line, headers, head + line + body


def _server(url: str) -> tuple[str, int]:
    parts = urlsplit(url)
    return parts.hostname or "", parts.port or _PORTS[parts.scheme]
