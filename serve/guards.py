"""Checks that come before a request's body is read. As ASGI middleware they also cover whatever is mounted."""

import secrets

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from heatcount.serve.problems import problem

OPEN_PATHS = frozenset({"/healthz", "/readyz"})


class RequireApiKey:
    def __init__(self, app: ASGIApp, key: str) -> None:
        self.app, self.key = app, key.encode()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        answer = self.app
        if scope["type"] != "lifespan" and scope["path"] not in OPEN_PATHS:
            scheme, _, token = Headers(scope=scope).get("authorization", "").partition(" ")
            if scheme.lower() != "bearer" or not secrets.compare_digest(token.strip().encode("latin-1"), self.key):
                detail = "Send the server's API key in the header 'Authorization: Bearer KEY'."
                answer = problem(401, detail, headers={"WWW-Authenticate": "Bearer"})
        await answer(scope, receive, send)


class LimitBody:
    """Starlette's own limit answers in plain text; this one answers like every other error."""

    def __init__(self, app: ASGIApp, megabytes: int) -> None:
        self.app, self.limit = app, megabytes * 10**6
        self.detail = f"The request is over the limit of {megabytes} MB. Send smaller images."

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http" and int(Headers(scope=scope).get("content-length", 0)) > self.limit:
            await problem(413, self.detail)(scope, receive, send)
            return
        received = 0

        async def counted() -> Message:
            nonlocal received
            message = await receive()
            received += len(message.get("body", b""))
            if received > self.limit:
                raise HTTPException(413, self.detail)
            return message

        await self.app(scope, counted, send)
