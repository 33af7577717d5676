"""Results go to stdout, and everything else to stderr. Users' text is never read as markup."""

import json
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta
from functools import partial
from typing import Any, TypeVar

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn
from rich.table import Table

Item = TypeVar("Item")

_SECONDS_BETWEEN_LINES = 30
_UNWRAPPED_WIDTH = 200

_stderr = Console(stderr=True, markup=False, emoji=False, highlight=False)
_listeners: list[Callable[[str], None]] = [partial(_stderr.print, soft_wrap=True)]


def print_json(value: Any) -> None:
    """A command's result under `--json`."""
    print(json.dumps(value, allow_nan=False))


def print_text(text: str) -> None:
    """A command's result for people."""
    print(text)


def print_table(columns: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """As `print_text`, in aligned columns."""
    table = Table(*columns, box=None, pad_edge=False)
    for row in rows:
        table.add_row(*map(str, row))
    console = Console(markup=False, emoji=False, highlight=False)
    if not console.is_terminal:
        console.width = _UNWRAPPED_WIDTH
    console.print(table)


def notify(text: str) -> None:
    """Progress, a warning or an error."""
    _listeners[-1](text)


@contextmanager
def notices_to(listener: Callable[[str], None]) -> Iterator[None]:
    """In place of stderr, for the whole process: a server's log has its own form."""
    _listeners.append(listener)
    try:
        yield
    finally:
        _listeners.pop()


@contextmanager
def progress_bar(title: str, total: int, done: int = 0) -> Iterator[Callable[[str], None]]:
    """Yield a function to call after each item, with a short status. A log file gets a line now and then instead."""
    columns = (TextColumn(title), BarColumn(), MofNCompleteColumn(), TimeRemainingColumn(), TextColumn("left"))
    status_column = TextColumn("{task.description}", markup=False)
    with Progress(
        *columns,
        status_column,
        console=_stderr,
        transient=True,
        disable=not _stderr.is_terminal,
        speed_estimate_period=120,
    ) as progress:
        task = progress.add_task("", total=total, completed=done)
        first = done
        started = time.monotonic()
        last_line = started

        def advance(status: str) -> None:
            nonlocal done, last_line
            done += 1
            now = time.monotonic()
            progress.update(task, advance=1, description=status)
            if not _stderr.is_terminal and now - last_line >= _SECONDS_BETWEEN_LINES:
                last_line = now
                seconds_each = (now - started) / (done - first)
                left = timedelta(seconds=round(seconds_each * max(0, total - done)))
                notify(f"{title} {done}/{total}, {left} left {status}".rstrip())

        yield advance


def tracked(items: Sequence[Item], title: str) -> Iterator[Item]:
    """The items, with a progress bar."""
    with progress_bar(title, len(items)) as advance:
        for item in items:
            yield item
            advance("")
