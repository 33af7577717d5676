"""Checks that come before a request's body is read. As ASGI middleware they also cover whatever is mounted."""

import asyncio
import secrets
from collections.abc import Mapping
from importlib.resources import files

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.requests import HTTPConnection, Request
from starlette.responses import HTMLResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from heatcount.serve.problems import RefusedError, error_response, route_path

OPEN_PATHS = frozenset({"/healthz", "/readyz", "/v2/health/live", "/v2/health/ready"})
_CHALLENGE = {"WWW-Authenticate": "Bearer"}
_LOGIN_BYTES = 8192
_STALL_SECONDS = 60


class RequireApiKey:
    """Programs send the key as a bearer token. A browser logs in, and has a cookie until the next restart."""

    def __init__(self, app: ASGIApp, key: str) -> None:
        self.app, self.key, self.session = app, (key.strip() or key).encode(), secrets.token_urlsafe()
        # Cookies ignore ports, so two servers on one host need different names.
        self.cookie = f"heatcount-{secrets.token_hex(4)}"
        self.page = files(__package__).joinpath("login.html").read_text(encoding="utf-8")

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        answer = self.app
        if scope["type"] != "lifespan" and route_path(scope) not in OPEN_PATHS:
            connection = HTTPConnection(scope)
            if scope.get("method") == "POST" and scope["query_string"] == b"login":
                answer = await self._log_in(Request(scope, receive))
            elif not self._admits(connection):
                answer = self._refusal(connection)
        await answer(scope, receive, send)

    def _admits(self, connection: HTTPConnection) -> bool:
        scheme, _, token = connection.headers.get("authorization", "").partition(" ")
        if scheme.lower() == "bearer":
            return secrets.compare_digest(token.strip().encode("latin-1"), self.key)
        from_our_page = connection.headers.get("sec-fetch-site", "none") in ("none", "same-origin")
        cookie = connection.cookies.get(self.cookie, "")
        return from_our_page and secrets.compare_digest(cookie.encode(), self.session.encode())

    def _refusal(self, connection: HTTPConnection) -> Response:
        is_api = route_path(connection.scope).startswith(("/v1", "/v2"))
        if "text/html" in connection.headers.get("accept", "") and not is_api:
            return HTMLResponse(self.page, 401, _CHALLENGE)
        detail = "Send the server's API key in the header 'Authorization: Bearer KEY'."
        return error_response(connection.scope, 401, detail, headers=_CHALLENGE)

    async def _log_in(self, request: Request) -> Response:
        is_form = request.headers.get("content-type") == "application/x-www-form-urlencoded"
        if not is_form or not 0 < int(request.headers.get("content-length", 0)) < _LOGIN_BYTES:
            return self._refusal(request)
        try:
            given = str((await request.form()).get("key", ""))
        except HTTPException:
            given = ""
        if not secrets.compare_digest(given.strip().encode(), self.key):
            return HTMLResponse(self.page.replace(" hidden>", ">"), 401, _CHALLENGE)
        # Relative, so that it returns to the page that was asked for, behind any proxy.
        answer = RedirectResponse("?", 303)
        answer.set_cookie(self.cookie, self.session, httponly=True, samesite="strict", secure=request.url.is_secure)
        return answer


class LimitBody:
    """Starlette's own limit answers in plain text; this one answers like every other error."""

    def __init__(self, app: ASGIApp, megabytes: int, megabytes_by_path: Mapping[str, int] | None = None) -> None:
        self.app, self.megabytes, self.megabytes_by_path = app, megabytes, megabytes_by_path or {}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self.app(scope, receive, send)
            return
        megabytes = self.megabytes_by_path.get(route_path(scope), self.megabytes)
        limit, detail = megabytes * 10**6, f"The request is over the limit of {megabytes} MB. Send less."
        if int(Headers(scope=scope).get("content-length", 0)) > limit:
            await error_response(scope, 413, detail)(scope, receive, send)
            return
        received, more = 0, scope["method"] == "POST"

        async def counted() -> Message:
            nonlocal received, more
            try:
                async with asyncio.timeout(_STALL_SECONDS if more else None):
                    message = await receive()
            except TimeoutError:
                stalled = f"The upload stopped for {_STALL_SECONDS} s. Send it again."
                raise HTTPException(408, stalled, {"Connection": "close"}) from None
            received, more = received + len(message.get("body", b"")), message.get("more_body", False)
            if received > limit:
                raise RefusedError(413, detail)
            return message

        await self.app(scope, counted, send)
