"""`heatcount serve`."""

import os
import socket
from pathlib import Path
from typing import Annotated

from typer import Option

from heatcount.bundled import BUNDLED_NAME
from heatcount.commands.options import DeviceOption, RuntimeOption
from heatcount.console import notify
from heatcount.errors import HeatcountError


def serve(
    models: Annotated[
        list[str] | None,
        Option("--model", metavar="[NAME=]MODEL", help="A model to serve; repeat for more.", show_default="bundled"),
    ] = None,
    host: Annotated[str, Option(envvar="HEATCOUNT_HOST", help="0.0.0.0 lets other machines in.")] = "127.0.0.1",
    port: Annotated[int, Option(envvar="HEATCOUNT_PORT", min=0, max=65535, help="0 takes a free one.")] = 8000,
    max_body_mb: Annotated[int, Option(envvar="HEATCOUNT_MAX_BODY_MB", min=1, help="The largest request.")] = 200,
    device: DeviceOption = "auto",
    runtime: RuntimeOption = "auto",
) -> None:
    """Serve counts over HTTP. If HEATCOUNT_API_KEY is set, requests need it as a bearer token."""
    import uvicorn

    from heatcount.counter import Counter
    from heatcount.serve.api import create_app

    counters = {
        name: Counter(model, device=device, runtime=runtime) for name, model in _named(models or [BUNDLED_NAME]).items()
    }
    app = create_app(counters, os.environ.get("HEATCOUNT_API_KEY"), max_body_mb)
    ipv6 = ":" in host
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ipv6 else socket.AF_INET)
    except OSError as error:
        raise HeatcountError(f"Cannot listen on {host}:{port}: {error.strerror}. Change --host or --port.") from error
    # Accepted connections inherit this. Without it, a reply's body waits 40 ms for its header to be acknowledged.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    served = ", ".join(f"{name} ({counter.runtime.description})" for name, counter in counters.items())
    notify(f"Serving {served} at http://{f'[{host}]' if ipv6 else host}:{listener.getsockname()[1]}")
    uvicorn.Server(uvicorn.Config(app)).run([listener])


def _named(models: list[str]) -> dict[str, str]:
    named: dict[str, str] = {}
    for text in models:
        name, equals, model = text.partition("=")
        if not equals or Path(text).exists():
            name, model = "default" if text == BUNDLED_NAME else Path(text).resolve().stem, text
        if name in named:
            raise HeatcountError(f"Two models would be called '{name}'. Name them: --model NAME={model}")
        named[name] = model
    return named
