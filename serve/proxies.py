"""Working behind a proxy that serves the application under a path, such as `/people/`."""

import re

from fastapi import FastAPI, Response
from fastapi.openapi.docs import get_swagger_ui_html
from fastapi.responses import JSONResponse
from starlette.datastructures import Headers, MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

_PREFIX = re.compile(r"(/[A-Za-z0-9_~-][A-Za-z0-9._~-]*)+")
# Where fastapi-offline serves them.
_DOCS_FILES = "static-offline-docs"


def add_docs_page(app: FastAPI) -> None:
    """Serve /docs with relative addresses alone, so that it needs to know of no prefix."""

    @app.get("/docs", include_in_schema=False)
    async def docs() -> Response:
        return get_swagger_ui_html(
            openapi_url="docs.json",
            title=f"{app.title} API",
            swagger_js_url=f"{_DOCS_FILES}/swagger-ui-bundle.js",
            swagger_css_url=f"{_DOCS_FILES}/swagger-ui.css",
            swagger_favicon_url=f"{_DOCS_FILES}/favicon.png",
        )

    @app.get("/docs.json", include_in_schema=False)
    def schema_for_the_page() -> Response:
        # Not in /openapi.json, since many programs that read that file take no relative server.
        return JSONResponse(app.openapi() | {"servers": [{"url": "."}]})


class BehindPrefix:
    """Puts the proxy's `X-Forwarded-Prefix` in front of the path in an answer's `Location`."""

    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        prefix = Headers(scope=scope).get("x-forwarded-prefix", "").rstrip("/") if scope["type"] == "http" else ""

        async def send_with_prefix(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                if headers.get("location", "").startswith("/"):
                    headers["location"] = prefix + headers["location"]
            await send(message)

        await self.app(scope, receive, send_with_prefix if _PREFIX.fullmatch(prefix) else send)
