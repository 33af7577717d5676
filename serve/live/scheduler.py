"""Gives cameras their turns. A camera takes its frame only then, so overload makes counts rarer, and not older."""

import time
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from threading import Event, Thread

from heatcount.serve.live.camera import LiveCamera
from heatcount.serve.logs import log

# In seconds, for all streams together. One that is still waiting for a dead camera is left behind.
_CLOSING_PATIENCE = 0.5


class Scheduler:
    """Runs the cameras' streams and checks."""

    def __init__(self, cameras: Sequence[LiveCamera], workers: int) -> None:
        """At most `workers` cameras are decoded or counted at once."""
        self._cameras = cameras
        self._streams = [stream for camera in cameras for stream in camera.streams.values()]
        self._pool = ThreadPoolExecutor(workers, "camera")
        self._stopping = Event()
        self._thread = Thread(target=self._run, name="scheduler")

    def start(self) -> None:
        """Returns at once."""
        for stream in self._streams:
            stream.start()
        self._thread.start()

    def close(self) -> None:
        """Waits for the counts that have begun, and for no camera."""
        self._stopping.set()
        if self._thread.is_alive():
            self._thread.join()
        self._pool.shutdown(cancel_futures=True)
        # Only now, or the last checks would report the cameras as offline.
        for stream in self._streams:
            stream.stop()
        deadline = time.monotonic() + _CLOSING_PATIENCE
        for stream in self._streams:
            stream.join(max(0, deadline - time.monotonic()))

    def _run(self) -> None:
        started = time.monotonic()
        # Spread over the interval, so that cameras queue neither behind each other nor in front of a request.
        due = {
            camera: started + camera.check_interval * (index + 1) / len(self._cameras)
            for index, camera in enumerate(self._cameras)
        }
        checks: dict[LiveCamera, Future[None]] = {}
        while True:
            camera = min(due, key=due.__getitem__)
            if self._stopping.wait(due[camera] - time.monotonic()):
                return
            missed_turns = max(0, (time.monotonic() - due[camera]) // camera.check_interval)
            due[camera] += (missed_turns + 1) * camera.check_interval
            if camera in checks and not checks[camera].done():
                camera.withdraw_stale_count()
            else:
                checks[camera] = self._pool.submit(camera.check)
                checks[camera].add_done_callback(_log_failure)


def _log_failure(check: Future[None]) -> None:
    if not check.cancelled() and check.exception():
        log.error("A camera's status could not be published.", exc_info=check.exception())
