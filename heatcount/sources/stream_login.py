"""Answering a camera's request for a login, over HTTP or RTSP."""

import re
from collections.abc import Sequence
from urllib.parse import unquote_to_bytes, urlsplit

import httpx

# httpx computes every other kind of digest.
_UNKNOWN_DIGEST = "sha-512-256"


class Login:
    """The user and the password of an address. Nothing is sent until the camera has said how it wants them."""

    def __init__(self, url: str) -> None:
        parts = urlsplit(url)
        self.is_given = parts.username is not None
        self.bare_url = re.sub(r"(?<=://)[^/]*@", "", url, count=1) if self.is_given else url
        """The address without them."""
        self._user = unquote_to_bytes(parts.username or "")
        self._password = unquote_to_bytes(parts.password or "")
        self._scheme = httpx.Auth()
        self._unanswered: str | None = None

    def hear(self, challenges: Sequence[str]) -> None:
        """Take the `WWW-Authenticate` headers of a 401. A digest is preferred, for it hides the password."""
        if not self.is_given:
            return
        digests = [each for each in challenges if each.lower().startswith("digest ")]
        self._unanswered = next((each for each in digests if _UNKNOWN_DIGEST not in each.lower()), None)
        if self._unanswered:
            self._scheme = httpx.DigestAuth(self._user, self._password)
        elif not digests:
            self._scheme = httpx.BasicAuth(self._user, self._password)

    def authorization(self, method: str, target: bytes) -> str | None:
        """The header's value for a request. `target` is what follows the method in the request's first line."""
        request = httpx.Request(method, _Target.PLACEHOLDER)
        request.url = _Target(target)
        flow = self._scheme.sync_auth_flow(request)
        next(flow)
        if self._unanswered:
            flow.send(httpx.Response(401, headers={"www-authenticate": self._unanswered}, request=request))
            self._unanswered = None
        return request.headers.get("authorization")


class _Target(httpx.URL):
    """httpx signs an address's path, and RTSP wants the whole address signed."""

    PLACEHOLDER = "http://camera.invalid"

    def __init__(self, target: bytes) -> None:
        super().__init__(self.PLACEHOLDER)
        self._target = target

    @property
    def raw_path(self) -> bytes:
        return self._target
