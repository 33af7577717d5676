"""What a runtime is given, and what it provides."""

import os
from pathlib import Path
from typing import Protocol, runtime_checkable

from heatcount.bundled import BUNDLED_NAME, BUNDLED_ONNX, LARGE_CHECKPOINT, LARGE_NAME
from heatcount.errors import HeatcountError
from heatcount.imaging.pixels import Image
from heatcount.inference.density import Density
from heatcount.inference.metadata import ModelMetadata

ModelSource = str | os.PathLike[str]
RUN_MODEL_NAME = "model.safetensors"


@runtime_checkable
class Runtime(Protocol):
    """Opened as `opener(path, device=..., threads=...)`, and safe to share between threads."""

    metadata: ModelMetadata
    description: str

    def predict(self, rgb: Image, thermal: Image) -> Density:
        """Two `[batch, height, width, 3]` arrays in; `[batch, 1, ⌈height/stride⌉, ⌈width/stride⌉]` out."""
        ...


class UnavailableError(HeatcountError):
    """This runtime or device cannot run the model here, though another may."""


def find_model(model: ModelSource | None, bundled: Path = BUNDLED_ONNX) -> Path:
    """A model file, a run folder that holds one, or one in the package: None or "bundled", or "large"."""
    if model is None or os.fspath(model) == BUNDLED_NAME:
        return bundled
    path = Path(model)
    if os.fspath(model) == LARGE_NAME and not (path / RUN_MODEL_NAME).exists():
        return LARGE_CHECKPOINT
    if path.is_dir():
        path /= RUN_MODEL_NAME
    if not path.is_file():
        raise HeatcountError(
            f"{path} does not exist. Give a .safetensors, .onnx or .plan file, a run folder, or 'bundled'."
        )
    return path


def refuse_state_dict(path: Path) -> None:
    """Weights that PyTorch saved say neither which network they belong to nor how to feed it."""
    if path.suffix.lower() in (".pth", ".pt", ".ckpt"):
        raise HeatcountError(
            f"{path} is a PyTorch file, not a heatcount model. If it holds a paper's released weights, convert it: "
            f"heatcount convert {path} --out model.safetensors. From a run folder, give its {RUN_MODEL_NAME}."
        )
