"""Where a live stream comes from. No message quotes an address, for some cameras take their password in its path."""

import re
import sys
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import quote, unquote_to_bytes, urlsplit

from heatcount.errors import HeatcountError
from heatcount.sources.video_file import VideoFile

SCHEMES = ("rtsp", "rtsps", "http", "https")

_NETWORK = re.compile(r"([A-Za-z][A-Za-z0-9+.-]+)://(.*)", re.DOTALL)
_HOST_THEN_PATH = re.compile(r"([^:@/]+|\[[^@/]+\])(:\d+)?/")
_EXAMPLE = "rtsp://user@10.0.0.5/stream"


class StreamError(HeatcountError):
    """Why a stream gives no frames, in words that hold no part of its address."""


class LoginError(StreamError):
    """The camera refused the user or the password."""

    def __init__(self, message: str = "the camera refused the user or the password") -> None:
        super().__init__(message)


@dataclass(frozen=True)
class StreamAddress:
    """A network stream, a capture device or a video file, as FFmpeg opens it."""

    urls: tuple[str, ...] = field(repr=False)
    """To be tried in turn. There are two where `%40` in a password may mean either `@` or itself."""
    device_format: str | None = None
    """FFmpeg's name for the system's capture interface, if it is a device."""
    is_file: bool = False

    @classmethod
    def parse(cls, text: str, password: str | None = None, folder: Path = Path()) -> "StreamAddress":
        """`password` is for an address that holds none. A relative path starts at `folder`."""
        text = text.strip()
        if network := _NETWORK.fullmatch(text):
            return cls(_network_urls(network[1].lower(), network[2], password))
        if text.isdecimal() and sys.platform == "darwin":
            return cls((text,), "avfoundation")
        if text.isdecimal():
            return cls((f"/dev/video{text}",), "v4l2")
        if text.startswith(("/dev/video", "/dev/v4l/")):
            return cls((text,), "v4l2")
        if text.startswith("video="):
            return cls((text,), "dshow")
        return cls((f"file:{_video_file(text, folder)}",), is_file=True)


def split_login(address: str) -> tuple[str, str]:
    """`user:password`, which may be empty, and the rest of an address that is given without its scheme."""
    if _HOST_THEN_PATH.match(address):
        return "", address
    # The last one, since a password may hold any character.
    login, _, location = address.rpartition("@")
    return login, location


def names_a_host(location: str) -> bool:
    """Whether `host[:port][/path]` is well formed."""
    try:
        parts = urlsplit(f"//{location}")
        return bool(parts.hostname) and parts.port != 0 and not re.search(r"\s", parts.netloc)
    except ValueError:
        return False


def _network_urls(scheme: str, rest: str, password: str | None) -> tuple[str, ...]:
    if scheme not in SCHEMES:
        raise HeatcountError(f"{scheme}:// streams cannot be read. Use one of: {', '.join(SCHEMES)}.")
    login, location = split_login(rest)
    if not names_a_host(location):
        raise HeatcountError(f"The address has no usable host and port. Write it like {_EXAMPLE}.")
    user, _, own_password = login.partition(":")
    if own_password:
        spellings = [unquote_to_bytes(own_password), own_password.encode()]
    elif password and not user:
        raise HeatcountError(f"There is a password, but the address names no user. Write it like {_EXAMPLE}.")
    elif user:
        spellings = [(password or "").encode()]
    else:
        return (f"{scheme}://{location}",)
    quoted_user = quote(unquote_to_bytes(user), safe="")
    return tuple(f"{scheme}://{quoted_user}:{quote(each, safe='')}@{location}" for each in dict.fromkeys(spellings))


def _video_file(text: str, folder: Path) -> Path:
    path = folder / Path(text).expanduser()
    if path.is_file():
        # Opening it now reports a file that is no video at once.
        return VideoFile(path).path.resolve()
    fix = f"Give a video file, a device like /dev/video0, or an address like {_EXAMPLE}."
    # It may be a mistyped address, with a password in it.
    if re.search(r"[@=]|..:", text):
        raise HeatcountError(f"This is neither an address nor a file. {fix}")
    raise HeatcountError(f"There is no file {path}. {fix}")
