"""The bounded queue through which all counting leaves the event loop."""

import asyncio
import math
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import copy_context
from threading import Lock
from time import perf_counter
from typing import Any, TypeVar

from starlette.requests import ClientDisconnect, Request

from heatcount.serve.metrics import Metrics
from heatcount.serve.problems import RefusedError

Result = TypeVar("Result")


class WorkQueue:
    """A pool of threads that holds at most `capacity` pieces of work, arriving, waiting or running."""

    def __init__(self, workers: int, capacity: int, metrics: Metrics) -> None:
        self._pool = ThreadPoolExecutor(workers, "count")
        self._workers = workers
        self._capacity = capacity
        self._metrics = metrics
        self._lock = Lock()
        self._held = 0
        self._arriving: set[Request] = set()
        self._last_seconds = 0.0
        metrics.queued.set_function(lambda: self._held)

    @contextmanager
    def place_for(self, request: Request) -> Iterator[None]:
        """Hold a place while the request's body arrives. `run` hands it on to the work. Refuses when full."""
        self._take_place()
        self._arriving.add(request)
        try:
            yield
        finally:
            if request in self._arriving:
                self._arriving.remove(request)
                self._free_place()

    def submit(self, work: Callable[[], Result], request: Request | None = None) -> Future[Result]:
        """Refuses when full. The work runs in the caller's context, so that its log lines have the request's id."""
        if request in self._arriving:
            self._arriving.remove(request)
        else:
            self._take_place()
        submitted = perf_counter()

        def timed() -> Result:
            started = perf_counter()
            self._metrics.queue_seconds.observe(started - submitted)
            try:
                return work()
            finally:
                self._last_seconds = perf_counter() - started

        future = self._pool.submit(copy_context().run, timed)
        future.add_done_callback(self._release)
        return future

    async def run(self, work: Callable[[], Result], request: Request) -> Result:
        """Work that has not started when its client goes is dropped. The request's body must have been read."""
        done = asyncio.wrap_future(self.submit(work, request))
        gone = asyncio.ensure_future(_disconnected(request))
        either: list[asyncio.Future[Any]] = [done, gone]
        try:
            await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
            if not done.done():
                raise ClientDisconnect
            return done.result()
        finally:
            done.cancel()
            gone.cancel()

    def close(self) -> None:
        """Drop the work that is waiting, and wait for what is running."""
        self._pool.shutdown(cancel_futures=True)

    def _take_place(self) -> None:
        """Refuse with 503, and a time to retry that is estimated from the last piece of work."""
        with self._lock:
            if self._held >= self._capacity:
                seconds = max(1, math.ceil(self._last_seconds * self._held / self._workers))
                detail = f"The server is busy: its queue of {self._capacity} is full. Try again in {seconds} s."
                raise RefusedError(503, detail, retry_seconds=seconds)
            self._held += 1

    def _free_place(self) -> None:
        with self._lock:
            self._held -= 1

    def _release(self, future: Future[Result]) -> None:
        self._free_place()
        if future.cancelled():
            self._metrics.dropped.inc()


async def _disconnected(request: Request) -> None:
    while (await request.receive())["type"] != "http.disconnect":
        pass
