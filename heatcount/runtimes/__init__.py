"""Runtimes run a model file on batches of images. They register as entry points, named by file suffix."""

import os
from importlib.metadata import entry_points
from pathlib import Path
from typing import Protocol, runtime_checkable

from heatcount.bundled import BUNDLED_NAME, BUNDLED_ONNX
from heatcount.density import Density
from heatcount.errors import HeatcountError, needs_extra
from heatcount.images import Image
from heatcount.metadata import ModelMetadata

ModelSource = str | os.PathLike[str]
RUN_MODEL_NAME = "model.safetensors"


@runtime_checkable
class Runtime(Protocol):
    metadata: ModelMetadata
    description: str

    def predict(self, rgb: Image, thermal: Image) -> Density:
        """Two `[batch, height, width, 3]` arrays in; `[batch, 1, ⌈height/stride⌉, ⌈width/stride⌉]` out."""
        ...


def find_model(model: ModelSource | None, bundled: Path = BUNDLED_ONNX) -> Path:
    """A model file, a run folder that holds one, or (for None and "bundled") the one in the package."""
    if model is None or os.fspath(model) == BUNDLED_NAME:
        return bundled
    path = Path(model)
    if path.is_dir():
        path /= RUN_MODEL_NAME
    if not path.is_file():
        raise HeatcountError(f"{path} does not exist. Give a .safetensors or .onnx file, a run folder, or 'bundled'.")
    return path


def open_runtime(path: Path, device: str = "cpu", threads: int | None = None) -> Runtime:
    runtimes = entry_points(group="heatcount.runtimes")
    suffix = path.suffix.lower().removeprefix(".")
    if suffix not in runtimes.names:
        known = " or ".join(f".{name}" for name in sorted(runtimes.names))
        raise HeatcountError(f"{path} is not a model that heatcount opens. Give a {known} file.")
    with needs_extra("train", f"Running {path.name}"):
        opener = runtimes[suffix].load()
    return opener(path, device=device, threads=threads)
