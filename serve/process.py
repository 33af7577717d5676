"""Running the application as a process: its socket, its signals and its end."""

import signal
import socket
from collections.abc import Callable

import uvicorn
from starlette.types import ASGIApp

from heatcount.errors import HeatcountError
from heatcount.serve.service import Service


def listen(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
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
) -> None:
    """Until SIGTERM or Ctrl+C, after which the requests that have begun get `drain_seconds` to finish."""

    class Server(uvicorn.Server):
        async def on_tick(self, counter: int) -> bool:
            return await super().on_tick(counter) or service.failure is not None

        async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
            if on_drain:
                on_drain()
            await super().shutdown(sockets)

    server = Server(uvicorn.Config(app, log_config=None, access_log=False, timeout_graceful_shutdown=drain_seconds))
    # Uvicorn raises the signal again when it has drained, and a clean stop should exit with 0.
    signal.signal(signal.SIGTERM, server.handle_exit)
    server.run([listener])
    if service.failure:
        raise service.failure
