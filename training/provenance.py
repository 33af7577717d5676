"""What a result came from: the code, the libraries and the data."""

import hashlib
import json
import platform
import subprocess
from collections.abc import Iterable
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any

import heatcount
from heatcount.data import Sample
from heatcount.files import file_sha256

_LIBRARIES = ("heatcount", "torch", "torchvision", "timm", "numpy")
_FINGERPRINT_LENGTH = 16


def environment() -> dict[str, Any]:
    """heatcount's `commit`, which is None for a wheel, and the `versions` of what decides a result."""
    versions = {"python": platform.python_version()} | {name: metadata.version(name) for name in _LIBRARIES}
    return {"commit": _commit(), "versions": versions}


def data_fingerprint(samples: Iterable[Sample]) -> str:
    """Changes with any labelled sample's id, image files or points, but not with where the data lies."""
    digest = hashlib.sha256()
    for sample in samples:
        images = [path and file_sha256(path) for path in (sample.rgb, sample.thermal)]
        digest.update(json.dumps([sample.id, images, sample.points().round(2).tolist()]).encode())
    return digest.hexdigest()[:_FINGERPRINT_LENGTH]


@cache
def _commit() -> str | None:
    """Of a checkout, ending in `-dirty` if it has been edited; or of an install from a git URL."""
    package = Path(heatcount.__file__).resolve().parent
    # An installed copy may lie inside someone else's repository, which then does not track it.
    if _git(package, "ls-files", "__init__.py"):
        return _git(package, "describe", "--always", "--dirty", "--abbrev=12", "--exclude=*")
    origin = json.loads(metadata.distribution("heatcount").read_text("direct_url.json") or "{}")
    return origin.get("vcs_info", {}).get("commit_id")


def _git(folder: Path, *arguments: str) -> str | None:
    """What git prints, or None if there is no git or no repository."""
    try:
        finished = subprocess.run(["git", *arguments], cwd=folder, capture_output=True, text=True, check=True)
    except (OSError, subprocess.CalledProcessError):
        return None
    return finished.stdout.strip()
