"""Gradio's application as one of the server's pages."""

import re

from starlette.datastructures import MutableHeaders
from starlette.routing import Match, Mount
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from heatcount.app.pages import NOT_STORED
from heatcount.serve.problems import route_path

_API_ROOTS = frozenset({"v1", "v2", "healthz", "readyz", "metrics", "demo", "ui"})
_OUR_SCRIPTS = b'<script src="ui/gradio-root.js"></script><script type="module" src="ui/demo.js"></script>'


class GradioMount(Mount):
    """At /, beside the API."""

    def __init__(self, gradio_app: ASGIApp) -> None:
        super().__init__("", gradio_app)

    def matches(self, scope: Scope) -> tuple[Match, Scope]:
        """It would otherwise answer for the API's unknown paths and methods, and not in its error shape."""
        is_api = route_path(scope).lstrip("/").partition("/")[0] in _API_ROOTS
        return (Match.NONE, {}) if is_api else super().matches(scope)

    async def handle(self, scope: Scope, receive: Receive, send: Send) -> None:
        """The page itself gets our scripts, and is never cached."""
        if scope["type"] != "http" or route_path(scope).strip("/"):
            await super().handle(scope, receive, send)
            return

        async def send_changed(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                del headers["content-length"]
                headers.update(NOT_STORED)
            elif message.get("body"):
                message["body"] = _with_our_scripts(message["body"])
            await send(message)

        # A compressed page could not be changed.
        del MutableHeaders(scope=scope)["accept-encoding"]
        await super().handle(scope, receive, send_changed)


def _with_our_scripts(page: bytes) -> bytes:
    """Gradio adds a page's own scripts only once it is running. Ours must come before it, right after its settings."""
    end_of_settings = rb"window\.gradio_config = .*?</script>"
    page = re.sub(end_of_settings, lambda found: found[0] + _OUR_SCRIPTS, page, count=1, flags=re.DOTALL)
    # These two addresses would ignore a proxy's prefix. The page is no installable app.
    page = re.sub(rb'const root = "[^"]*";', b"const root = window.gradio_config.root;", page, count=1)
    return page.replace(b'<link rel="manifest" href="/manifest.json" />', b"")
