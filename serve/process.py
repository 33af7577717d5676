"""Running the application as a process: its socket, its signals and its end."""

import asyncio
import gc
import signal
import socket
from collections.abc import Callable

import uvicorn
from starlette.types import ASGIApp
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from heatcount.errors import HeatcountError
from heatcount.serve.service import Service
from heatcount.serve.settings import HEADER_SECONDS


class _ImpatientConnection(HttpToolsProtocol):
    """Uvicorn waits for ever for a request's headers, so a client that never finishes them holds a connection."""

    patience: float = HEADER_SECONDS
    _deadline: asyncio.TimerHandle | None = None

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._expect_headers()

    def on_headers_complete(self) -> None:
        self._stop_waiting()
        super().on_headers_complete()

    def on_response_complete(self) -> None:
        if not self.pipeline:
            self._expect_headers()
        super().on_response_complete()

    def connection_lost(self, exc: Exception | None) -> None:
        self._stop_waiting()
        super().connection_lost(exc)

    def _expect_headers(self) -> None:
        self._stop_waiting()
        self._deadline = self.loop.call_later(self.patience, self.transport.close)

    def _stop_waiting(self) -> None:
        if self._deadline:
            self._deadline.cancel()


def listen(host: str, port: int) -> socket.socket:
    """A listening socket, for `run`. Port 0 takes any free one."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        raise HeatcountError(f"Cannot listen on {host}:{port}: {error.strerror}. Change --host or --port.") from error
    # Accepted connections inherit this. Without it, a reply's body waits 40 ms for its header to be acknowledged.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def run(
    app: ASGIApp,
    service: Service,
    listener: socket.socket,
    drain_seconds: int,
    on_drain: Callable[[], None] | None = None,
    header_seconds: float = HEADER_SECONDS,
) -> None:
    """Until SIGTERM or Ctrl+C, after which the requests that have begun get `drain_seconds` to finish."""

    class Server(uvicorn.Server):
        async def on_tick(self, counter: int) -> bool:
            return await super().on_tick(counter) or service.failure is not None

        async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
            if on_drain:
                on_drain()
            if service.live:
                service.live.events.end()
            await super().shutdown(sockets)

    class Connection(_ImpatientConnection):
        patience = header_seconds

    config = uvicorn.Config(
        app, http=Connection, log_config=None, access_log=False, timeout_graceful_shutdown=drain_seconds
    )
    server = Server(config)
    # Uvicorn raises the signal again when it has drained, and a clean stop should exit with 0.
    signal.signal(signal.SIGTERM, server.handle_exit)
    # Parsing JSON sets off many collections, and each would walk through all that the libraries have loaded.
    gc.freeze()
    try:
        server.run([listener])
    finally:
        # PyAV crashes if Python has shut down between two of its checks on a silent camera, which are 0.1 s apart.
        # With everything frozen, it shuts down that quickly.
        gc.unfreeze()
    if service.failure:
        raise service.failure
