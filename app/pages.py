"""What every page shares: its scripts and styles under /ui, the navigation, and the frame of a plain page."""

import secrets
from html import escape
from pathlib import Path
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.responses import HTMLResponse, JSONResponse
from starlette.staticfiles import StaticFiles

from heatcount.serve.guards import is_authenticated

STATIC_FOLDER = Path(__file__).with_name("static")

# Addresses are relative, so that the pages work below any prefix of a proxy.
_LINKS = {"./": "Count", "live": "Live", "teach": "Teach", "docs": "API"}
NOT_STORED = {"Cache-Control": "no-store"}
"""For a page, or Back after Log out would show it from the browser's cache."""
HEAD = """
<link rel="stylesheet" href="ui/site.css">
<script src="ui/konva/konva.min.js"></script>
"""
_FRAME = """<!doctype html>
<html lang="en" class="hc-plain">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta name="color-scheme" content="light dark">
<link rel="icon" href="data:,">
<title>{title} · heatcount</title>
{head}
<link rel="stylesheet" href="ui/{name}.css">
<body>
{navigation}
<main id="page"></main>
<script type="module" src="ui/{name}.js"></script>
</html>
"""


class _Scripts(StaticFiles):
    def file_response(self, *arguments: Any, **named: Any) -> Response:
        """A browser must ask again each time, or it would run old scripts against an upgraded server."""
        response = super().file_response(*arguments, **named)
        response.headers["Cache-Control"] = "no-cache"
        return response


def navigation(current: str) -> str:
    """The header, with the link to the address `current` marked."""
    links = []
    for address, title in _LINKS.items():
        mark = ' aria-current="page"' if address == current else ""
        links.append(f'<a href="{address}"{mark}>{title}</a>')
    log_out = '<form action="?logout" method="post" id="log-out" hidden><button>Log out</button></form>'
    return (
        f'<header class="hc-header"><h1>heatcount</h1><nav aria-label="Pages">{"".join(links)}{log_out}</nav></header>'
    )


def add_shared_files(app: FastAPI) -> None:
    """Serve /ui, and /session, by which an open page learns of a restart or of the end of its login."""
    if any(getattr(route, "path", None) == "/session" for route in app.routes):
        return
    instance = secrets.token_hex(8)

    async def session(request: Request) -> JSONResponse:
        return JSONResponse({"instance": instance, "login": is_authenticated(request)}, headers=NOT_STORED)

    app.add_api_route("/session", session, include_in_schema=False)
    app.mount("/ui", _Scripts(directory=STATIC_FOLDER))


def add_page(app: FastAPI, name: str, title: str) -> None:
    """Serve a page at /`name`. `static/<name>.js` fills its `#page`, and `static/<name>.css` styles it."""
    page = _FRAME.format(title=escape(title), head=HEAD, name=name, navigation=navigation(name))
    # No other site may frame a page whose buttons change things.
    headers = NOT_STORED | {"Content-Security-Policy": "frame-ancestors 'self'"}
    app.add_api_route(f"/{name}", lambda: HTMLResponse(page, headers=headers), include_in_schema=False)
