"""Running a job's work in a child process, so that the server never loads what that work imports.

The child is `python -m heatcount.serve.jobs.child`. It reads its task as a line of JSON, and writes a line of JSON for
each report and for its ending. It ends when its input does, so it never outlives a server that was killed.
"""

import json
import os
import signal
import subprocess
import sys
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from pkgutil import resolve_name
from queue import Empty, Queue
from threading import Thread
from typing import Any

from heatcount.errors import HeatcountError
from heatcount.serve.jobs.kind import RunningJob
from heatcount.serve.logs import log

Report = Callable[[int, int, str, float | None], None]
"""Takes the work done, the work in all, what is being done, and the seconds left."""

_CHECK_SECONDS = 0.2
# Counts and live cameras come first.
_NICENESS = 19


def run_in_child(running: RunningJob, function: str, arguments: dict[str, Any], env: Mapping[str, str] = {}) -> Any:
    """Call `module:function` as `function(report, **arguments)`, and return its JSON value. `env` is added."""
    command = [sys.executable, "-P", "-m", __name__]
    pipe = subprocess.PIPE
    with subprocess.Popen(
        command, stdin=pipe, stdout=pipe, stderr=pipe, encoding="utf-8", errors="replace", env={**os.environ, **env}
    ) as child:
        assert child.stdin is not None
        messages: Queue[dict[str, Any]] = Queue()
        readers = [
            Thread(target=_read_messages, args=(child.stdout, messages), daemon=True),
            Thread(target=_log_output, args=(child.stderr, running.job.id), daemon=True),
        ]
        for reader in readers:
            reader.start()
        try:
            print(json.dumps({"function": function, "arguments": arguments}), file=child.stdin, flush=True)
            return _follow(running, messages)
        finally:
            child.kill()
            for reader in readers:
                reader.join()


def _log_output(lines: Iterable[str], job_id: str) -> None:
    for line in lines:
        log.info(line.rstrip(), extra={"job": job_id})


def _read_messages(lines: Iterable[str], messages: Queue[dict[str, Any]]) -> None:
    for line in lines:
        with suppress(ValueError):
            messages.put(json.loads(line))
    messages.put(
        {"error": "Its process ended without a result, perhaps for want of memory. The server's log may say more."}
    )


def _follow(running: RunningJob, messages: Queue[dict[str, Any]]) -> Any:
    while True:
        running.check()
        try:
            message = messages.get(timeout=_CHECK_SECONDS)
        except Empty:
            continue
        if "progress" in message:
            running.report(*message["progress"])
        elif "error" in message:
            raise HeatcountError(message["error"])
        else:
            return message["result"]


def _serve_task() -> None:
    if hasattr(os, "nice"):
        os.nice(_NICENESS)
    # Ctrl+C reaches the whole group, and the server decides what becomes of the job.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    task = json.loads(sys.stdin.readline())
    # On Windows, loading NumPy or SciPy hangs while a thread reads the standard input, so the pipe is moved off it.
    from_server = os.dup(sys.stdin.fileno())
    with Path(os.devnull).open("rb") as nothing:
        os.dup2(nothing.fileno(), sys.stdin.fileno())
    Thread(target=_end_with_input, args=[from_server], daemon=True).start()
    # Whatever else is printed goes to the server's log.
    to_server = os.fdopen(os.dup(sys.stdout.fileno()), "w")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())

    def send(**message: Any) -> None:
        print(json.dumps(message), file=to_server, flush=True)

    try:
        send(result=resolve_name(task["function"])(lambda *progress: send(progress=progress), **task["arguments"]))
    except (HeatcountError, OSError) as error:
        send(error=str(error))


def _end_with_input(descriptor: int) -> None:
    while os.read(descriptor, 1):
        pass
    os._exit(1)


if __name__ == "__main__":
    _serve_task()
