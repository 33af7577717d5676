"""Opening a recording or a stream, in any supported version of PyAV."""

import io
from typing import Any

import av

# Recorders write their tags in any encoding. PyAV 19 takes that in its stride and no longer has this option.
# Earlier versions, the only ones for Python 3.11, fail without it.
_PYAV_MAJOR = int(av.__version__.partition(".")[0])
_LENIENT_TAGS: dict[str, Any] = {"metadata_errors": "replace"} if _PYAV_MAJOR < 19 else {}


def open_container(
    source: str | io.RawIOBase, options: dict[str, str], format_name: str | None = None, timeout: float | None = None
) -> av.container.InputContainer:
    """For reading, from an address or a file. `options` are FFmpeg's, and `timeout` is in seconds."""
    return av.open(source, "r", format=format_name, options=options, timeout=timeout, **_LENIENT_TAGS)
