"""Reading a label file's bytes: its limits, and the containers that several formats share."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from lxml import etree

from heatcount.errors import HeatcountError

MOST_VALUES = 1_000_000
"""In one image's label file. The largest published crowd, of 20,033 people with their boxes, has about 120,000."""
MOST_BYTES = 50 * 10**6
"""Of one image's label file, which may hold the image too, and of what a compressed one unpacks to."""
VALUES_PER_IMAGE = 10_000
"""What a file for many images may hold for each of them, beyond `MOST_VALUES`."""

XmlElement = Any
"""An element of lxml."""

_SEPARATORS = {".json": b",[{", ".xml": b",<", ".csv": b",;\t\n\r", ".txt": b", \t\n\r"}
_CHUNK_BYTES = 2**20
_FAULTS = (
    *(ValueError, TypeError, LookupError, AttributeError, OverflowError),
    *(OSError, EOFError, RecursionError, MemoryError, etree.XMLSyntaxError),
)


@contextmanager
def reading_label(path: Path) -> Iterator[None]:
    """A parser's failure inside the block means that this file is broken."""
    try:
        yield
    except _FAULTS as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise HeatcountError(
            f"{path} is a broken label file: {cause}. Mend it, or remove it to leave the image unlabelled."
        ) from error


def check_size(path: Path) -> None:
    """Refuse one image's label file that would take long to parse."""
    if path.stat().st_size > MOST_BYTES:
        raise ValueError(f"it is larger than the limit of {MOST_BYTES // 10**6} MB")
    if has_more_values(path, MOST_VALUES):
        raise ValueError(f"it has more than the limit of {MOST_VALUES:,} values")


def has_more_values(path: Path, limit: int) -> bool:
    """Judged by the separators of a text file, without parsing it."""
    separators = _SEPARATORS.get(path.suffix.lower())
    if separators is None or path.stat().st_size <= limit:
        return False
    values = 0
    with path.open("rb") as file:
        while values <= limit and (chunk := file.read(_CHUNK_BYTES)):
            values += len(chunk) - len(chunk.translate(None, separators))
    return values > limit


def read_json(path: Path) -> Any:
    """In any of the encodings that JSON allows."""
    return json.loads(path.read_bytes())


def read_xml(path: Path) -> XmlElement:
    """The root, read in the encoding that the file declares."""
    parser = etree.XMLParser(remove_comments=True, remove_pis=True, resolve_entities="internal")
    return etree.fromstring(path.read_bytes(), parser)
