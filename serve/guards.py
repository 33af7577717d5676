"""Checks that come before a request's body is read. As ASGI middleware they also cover whatever is mounted."""

import asyncio
import collections
import hashlib
import html
import ipaddress
import secrets
from collections.abc import Mapping
from contextlib import suppress
from importlib.resources import files
from urllib.parse import parse_qsl, urlencode, urlsplit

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
_MOST_SESSIONS = 1000
_AUTHENTICATED = "heatcount.authenticated"


class RequireApiKey:
    """Programs send the key as a bearer token. A browser logs in, and has a cookie until logout or a restart."""

    def __init__(self, app: ASGIApp, key: str) -> None:
        self.app = app
        self.key = (key.strip() or key).encode()
        self.sessions: collections.deque[bytes] = collections.deque(maxlen=_MOST_SESSIONS)
        # Cookies ignore ports, so two servers on one host need different names.
        self.cookie = f"heatcount-{secrets.token_hex(4)}"
        self.page = files(__package__).joinpath("login.html").read_text(encoding="utf-8")

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        answer = self.app
        if scope["type"] != "lifespan" and route_path(scope) not in OPEN_PATHS:
            connection = HTTPConnection(scope)
            if scope.get("method") == "POST" and scope["query_string"].partition(b"&")[0] == b"login":
                answer = await self._log_in(Request(scope, receive))
            elif scope.get("method") == "POST" and scope["query_string"] == b"logout":
                answer = self._log_out(connection)
            elif self._admits(connection):
                scope[_AUTHENTICATED] = True
            else:
                answer = self._refusal(connection)
        await answer(scope, receive, send)

    def _admits(self, connection: HTTPConnection) -> bool:
        scheme, _, token = connection.headers.get("authorization", "").partition(" ")
        if scheme.lower() == "bearer":
            return secrets.compare_digest(token.strip().encode("latin-1"), self.key)
        from_our_page = connection.headers.get("sec-fetch-site", "none") in ("none", "same-origin")
        return from_our_page and self._session(connection) in self.sessions

    def _session(self, connection: HTTPConnection) -> bytes:
        return _digest(connection.cookies.get(self.cookie, ""))

    def _log_out(self, connection: HTTPConnection) -> Response:
        with suppress(ValueError):
            self.sessions.remove(self._session(connection))
        return RedirectResponse("?", 303)

    def _refusal(self, connection: HTTPConnection) -> Response:
        is_api = route_path(connection.scope).startswith(("/v1", "/v2"))
        if "text/html" in connection.headers.get("accept", "") and not is_api:
            return HTMLResponse(self._login_page(connection.url.query), 401, _CHALLENGE)
        detail = "Send the server's API key in the header 'Authorization: Bearer KEY'."
        return error_response(connection.scope, 401, detail, headers=_CHALLENGE)

    def _login_page(self, query: str) -> str:
        """The form keeps the query, so that a job's address survives the login."""
        kept = urlencode(parse_qsl(query))
        if not kept:
            return self.page
        return self.page.replace("?login", f"?login&amp;{html.escape(kept)}")

    async def _log_in(self, request: Request) -> Response:
        is_form = request.headers.get("content-type") == "application/x-www-form-urlencoded"
        if not is_form or not 0 < int(request.headers.get("content-length", 0)) < _LOGIN_BYTES:
            return self._refusal(request)
        try:
            given = str((await request.form()).get("key", ""))
        except HTTPException:
            given = ""
        query_after_login = request.url.query.partition("&")[2]
        if not secrets.compare_digest(given.strip().encode(), self.key):
            page_with_error = self._login_page(query_after_login).replace(" hidden>", ">")
            return HTMLResponse(page_with_error, 401, _CHALLENGE)
        # Relative, so that it returns to the page that was asked for, behind any proxy.
        answer = RedirectResponse(f"?{query_after_login}", 303)
        session = secrets.token_urlsafe()
        self.sessions.append(_digest(session))
        answer.set_cookie(self.cookie, session, httponly=True, samesite="strict", secure=request.url.is_secure)
        return answer


def _digest(session: str) -> bytes:
    """Sessions are looked up by this, so that the time of a lookup says nothing of them."""
    return hashlib.sha256(session.encode(errors="replace")).digest()


def is_authenticated(request: Request) -> bool:
    """Whether the server has a key, and the request came with it or with a login."""
    return _AUTHENTICATED in request.scope


async def refuse_other_sites(request: Request) -> None:
    """A dependency. Any page that the user visits can make the browser send a form here."""
    site = request.headers.get("sec-fetch-site")
    origin = request.headers.get("origin")
    hosts = (request.headers.get("host"), request.headers.get("x-forwarded-host"))
    if site:
        is_foreign = site not in ("same-origin", "none")
    elif origin:
        # Browsers leave out Sec-Fetch-Site on plain HTTP to another machine.
        is_foreign = urlsplit(origin).netloc not in hosts
    else:
        is_foreign = False
    if is_foreign:
        raise RefusedError(403, "A page of another site cannot change anything here. Use this server's own page.")


async def require_owner(request: Request) -> None:
    """A dependency of the routes that change models, labels or cameras.

    They need the key, unless `app.state.loopback_only` says that only this machine can reach the server.
    """
    await refuse_other_sites(request)
    if is_authenticated(request):
        return
    # Another site's name can be made to point at 127.0.0.1.
    is_local = getattr(request.app.state, "loopback_only", False) and is_loopback(request.url.hostname or "")
    if not is_local:
        detail = "Others can reach this server, so changes need a key. Start it with HEATCOUNT_API_KEY set."
        raise RefusedError(403, detail)


def is_loopback(host: str) -> bool:
    """Whether a name or an address can only mean this machine."""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost" or host.endswith(".localhost")


class LimitBody:
    """Starlette's own limit answers in plain text; this one answers like every other error."""

    def __init__(self, app: ASGIApp, megabytes: int, megabytes_by_path: Mapping[str, int] | None = None) -> None:
        self.app = app
        self.megabytes = megabytes
        self.megabytes_by_path = megabytes_by_path or {}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self.app(scope, receive, send)
            return
        megabytes = self.megabytes_by_path.get(route_path(scope), self.megabytes)
        limit = megabytes * 10**6
        detail = f"The request is over the limit of {megabytes} MB. Send less."
        if int(Headers(scope=scope).get("content-length", 0)) > limit:
            await error_response(scope, 413, detail)(scope, receive, send)
            return
        received = 0
        expects_body = scope["method"] in ("POST", "PUT")

        async def counted() -> Message:
            nonlocal received, expects_body
            timeout = _STALL_SECONDS if expects_body else None
            try:
                async with asyncio.timeout(timeout):
                    message = await receive()
            except TimeoutError:
                stalled = f"The upload stopped for {_STALL_SECONDS} s. Send it again."
                raise HTTPException(408, stalled, {"Connection": "close"}) from None
            received += len(message.get("body", b""))
            expects_body = message.get("more_body", False)
            if received > limit:
                raise RefusedError(413, detail)
            return message

        await self.app(scope, counted, send)
