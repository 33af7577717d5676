"""Limits on requests' bodies: their size, their pace, and how many may be arriving at once."""

import asyncio
import re
import time
from collections.abc import Mapping

from starlette.datastructures import Headers, UploadFile
from starlette.exceptions import HTTPException
from starlette.formparsers import MultiPartParser
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from heatcount.serve.problems import RefusedError, error_response, route_path

MAX_JSON_MB = 2
"""Of any body that holds no files. It is parsed on the event loop, so nothing else is answered meanwhile."""
MAX_UPLOADS = 16
"""Large bodies that are arriving at once, beside those to count, which the queue limits."""

_INFER_PATH = re.compile(r"/v2/models/.+/infer")
_COUNT_PATH = "/v1/count"
_LARGE_BYTES = 100_000
_STALL_SECONDS = 60
# In bytes a second. A trickle would hold its place for ever.
_SLOWEST_PACE = 5000
_FILES_IN_MEMORY = 4
_IN_MEMORY_BYTES = 8 * 2**20


def _spool_size(parser: MultiPartParser) -> int:
    """A count's images stay in memory, so that counting goes on when the disk is full. Other files wait on disk."""
    earlier_files = sum(isinstance(part, UploadFile) for _, part in parser.items)
    return _IN_MEMORY_BYTES if earlier_files < _FILES_IN_MEMORY else 1


MultiPartParser.spool_max_size = property(_spool_size)  # type: ignore[assignment]


class LimitBody:
    """Starlette's own limit answers in plain text; this one answers like every other error."""

    def __init__(self, app: ASGIApp, count_mb: int, upload_mb_by_path: Mapping[str, int]) -> None:
        self.app = app
        self._count_mb = count_mb
        self._form_mb_by_path = {**upload_mb_by_path, _COUNT_PATH: count_mb}
        self._uploads: set[Receive] = set()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self.app(scope, receive, send)
            return
        path = route_path(scope)
        headers = Headers(scope=scope)
        megabytes = self._limit_mb(path, headers.get("content-type", ""))
        too_large = f"The request is over the limit of {megabytes} MB. Send less."
        if int(headers.get("content-length", 0)) > megabytes * 10**6:
            await error_response(scope, 413, too_large)(scope, receive, send)
            return
        is_queued = path == _COUNT_PATH or _INFER_PATH.fullmatch(path)
        expects_body = scope["method"] in ("POST", "PUT", "PATCH", "DELETE")
        started = time.monotonic()
        received = 0

        async def counted() -> Message:
            nonlocal received, expects_body
            if expects_body:
                lead = received / _SLOWEST_PACE - (time.monotonic() - started)
                message = await _within(_STALL_SECONDS + min(lead, 0), receive)
            else:
                message = await receive()
            received += len(message.get("body", b""))
            expects_body = message.get("more_body", False)
            if received > megabytes * 10**6:
                raise RefusedError(413, too_large)
            if not expects_body:
                self._uploads.discard(counted)
            elif received > _LARGE_BYTES and not is_queued:
                self._admit(counted)
            return message

        try:
            await self.app(scope, counted, send)
        finally:
            self._uploads.discard(counted)

    def _limit_mb(self, path: str, content_type: str) -> int:
        if _INFER_PATH.fullmatch(path):
            return self._count_mb
        if path in self._form_mb_by_path and content_type.lower().startswith("multipart/form-data"):
            return self._form_mb_by_path[path]
        return min(MAX_JSON_MB, self._count_mb)

    def _admit(self, upload: Receive) -> None:
        if upload not in self._uploads and len(self._uploads) >= MAX_UPLOADS:
            detail = f"The server is busy: {MAX_UPLOADS} uploads are arriving, which is the limit. Try again later."
            raise RefusedError(503, detail, retry_seconds=5)
        self._uploads.add(upload)


async def _within(seconds: float, receive: Receive) -> Message:
    try:
        async with asyncio.timeout(seconds):
            return await receive()
    except TimeoutError:
        stalled = (
            f"The upload stopped for {_STALL_SECONDS} s, or fell under {_SLOWEST_PACE // 1000} KB/s. Send it again."
        )
        raise HTTPException(408, stalled, {"Connection": "close"}) from None
