"""Who may ask: checks of the key, the host and the origin. As ASGI middleware they also cover whatever is mounted."""

import html
import ipaddress
import secrets
from collections.abc import Iterable
from importlib.resources import files
from urllib.parse import parse_qsl, urlencode, urlsplit

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.requests import HTTPConnection, Request
from starlette.responses import HTMLResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Receive, Scope, Send

from heatcount.serve.logins import LOGIN_SECONDS, Logins
from heatcount.serve.problems import RefusedError, error_response, route_path

OPEN_PATHS = frozenset({"/healthz", "/readyz", "/v2/health/live", "/v2/health/ready"})
_CHALLENGE = {"WWW-Authenticate": "Bearer", "Cache-Control": "no-store"}
_LOGIN_BYTES = 8192
_NOT_CACHED = {"Cache-Control": "no-store"}
_AUTHENTICATED = "heatcount.authenticated"


class RequireApiKey:
    """Programs send the key as a bearer token. A browser logs in, and has a cookie until it logs out."""

    def __init__(self, app: ASGIApp, key: str, logins: Logins) -> None:
        self.app = app
        self.key = (key.strip() or key).encode()
        self.logins = logins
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
                scope[_AUTHENTICATED] = lambda: self._admits(connection)
            else:
                answer = self._refusal(connection)
        await answer(scope, receive, send)

    def _admits(self, connection: HTTPConnection) -> bool:
        scheme, _, token = connection.headers.get("authorization", "").partition(" ")
        if scheme.lower() == "bearer":
            return secrets.compare_digest(token.strip().encode("latin-1"), self.key)
        from_our_page = connection.headers.get("sec-fetch-site", "none") in ("none", "same-origin")
        return from_our_page and self._token(connection) in self.logins

    def _token(self, connection: HTTPConnection) -> str:
        return connection.cookies.get(self.logins.cookie, "")

    def _log_out(self, connection: HTTPConnection) -> Response:
        self.logins.end(self._token(connection))
        answer = RedirectResponse("?", 303, _NOT_CACHED)
        answer.delete_cookie(self.logins.cookie)
        return answer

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
        token = self.logins.begin()
        secure = request.url.is_secure
        answer.set_cookie(self.logins.cookie, token, LOGIN_SECONDS, httponly=True, samesite="strict", secure=secure)
        return answer


class RequireKnownHost:
    """For a server without a key. Another site can point its own name at this machine, and its page can then read it.

    An address cannot be pointed anywhere, so any is accepted.
    """

    def __init__(self, app: ASGIApp, names: Iterable[str]) -> None:
        self.app = app
        self.names = {_host_name(name) for name in names}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        answer = self.app
        # Only a browser can be misled, and it always names a host.
        host = None if scope["type"] == "lifespan" else Headers(scope=scope).get("host")
        if host is not None and not self._knows(_host_name(host)):
            detail = (
                f"This server has no key, and does not answer to the name '{host[:100]}'. "
                "Use its address, set HEATCOUNT_API_KEY, or allow the name with --allow-host."
            )
            answer = error_response(scope, 403, detail)
        await answer(scope, receive, send)

    def _knows(self, name: str) -> bool:
        try:
            ipaddress.ip_address(name)
        except ValueError:
            return name in self.names or is_loopback(name)
        return True


def _host_name(host: str) -> str:
    """Without its port, in lower case."""
    if host.startswith("["):
        return host[1:].partition("]")[0]
    return host.partition(":")[0].lower().removesuffix(".")


def is_authenticated(request: Request) -> bool:
    """Whether the server has a key, and the request came with it or with a login."""
    return _AUTHENTICATED in request.scope


def is_still_admitted(request: Request) -> bool:
    """For an answer that goes on for long: false once the login that it came with has ended."""
    return not is_authenticated(request) or request.scope[_AUTHENTICATED]()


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
