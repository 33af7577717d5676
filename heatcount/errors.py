"""Errors that a user can put right. The command line prints them as one message, without a traceback."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pydantic import ValidationError


class HeatcountError(Exception):
    """A mistake in the input. The message names the file, the cause and the fix.

    >>> import heatcount
    >>> try:
    ...     heatcount.open_dataset("nowhere")
    ... except heatcount.HeatcountError as error:
    ...     print(error)
    nowhere is not a folder. Give the root of an unpacked data set.
    """


class ImageError(HeatcountError):
    """An image that cannot be used; `modality` says which of a pair, where that is known."""

    def __init__(self, message: str, modality: str | None = None) -> None:
        super().__init__(message)
        self.modality = modality


class ImageTooLargeError(ImageError):
    """An image past the pixel limit."""


def unknown_choice(kind: str, name: str, choices: Iterable[str]) -> HeatcountError:
    """The error for a `name` that is none of the `choices` of its `kind`."""
    return HeatcountError(f"Unknown {kind} '{name}'. Choose from: {', '.join(choices)}.")


def invalid_fields(subject: str, error: "ValidationError") -> HeatcountError:
    """Pydantic's findings as one message about `subject`."""
    faults = []
    for fault in error.errors():
        field = ".".join(map(str, fault["loc"]))
        if fault["type"] == "extra_forbidden":
            cause = "there is no such setting"
        else:
            cause = fault["msg"].removeprefix("Value error, ")
        if field:
            faults.append(f"{field}: {cause}")
        else:
            faults.append(cause)
    return HeatcountError(f"{subject}: {'; '.join(faults)}.")


@contextmanager
def needs_extra(extra: str, purpose: str) -> Iterator[None]:
    """Turn a failed import of an optional dependency into the command that installs it."""
    try:
        yield
    except ModuleNotFoundError as error:
        if (error.name or "").startswith("heatcount"):
            raise
        raise HeatcountError(
            f"{purpose} needs '{error.name}', which is not installed. Run: pip install 'heatcount[{extra}]'"
        ) from error
