"""The one guard on what a command may write: never an input, another output, a model, or a stranger's file."""

from collections.abc import Callable, Iterable, Mapping
from pathlib import Path

from heatcount.errors import HeatcountError
from heatcount.imaging.own_files import is_own_file
from heatcount.inference.runtimes.interface import ModelSource, find_model
from heatcount.inference.runtimes.plan import record_path

_MODEL_SUFFIXES = frozenset({".onnx", ".safetensors", ".plan", ".engine", ".trt", ".pt", ".pth"})


def check_outputs(
    outputs: Mapping[str, Path | None], inputs: Iterable[Path | None], writes_model: bool = False
) -> None:
    """`outputs` are by their flags. A link to an input is that input."""
    wanted = {flag: path for flag, path in outputs.items() if path}
    taken = set()
    # Only a file that exists can be lost, and a large data set need not be looked at for one that does not.
    if any(path.exists() for path in wanted.values()):
        taken = {_identity(path) for path in inputs if path}
    for flag, path in wanted.items():
        if _identity(path) in taken:
            raise HeatcountError(f"{flag} would overwrite an input or another output, {path}. Choose another name.")
        if path.suffix.lower() in _MODEL_SUFFIXES and path.exists() and not writes_model:
            raise HeatcountError(f"{flag} would overwrite a model, {path}. Choose another name.")
        taken.add(_identity(path))


def check_derived_outputs(flag: str, paths: Iterable[Path], is_own: Callable[[Path], bool] = is_own_file) -> None:
    """For files whose names the user did not give. They replace only what heatcount wrote."""
    for path in paths:
        if path.exists() and not is_own(path):
            raise HeatcountError(f"{flag} would overwrite {path}, which may be your own. Move it, or change {flag}.")


def model_files(model: ModelSource | None) -> list[Path]:
    """What `--model` reads."""
    path = find_model(model)
    return [path, record_path(path)]


def _identity(path: Path) -> Path | tuple[int, int]:
    """The same for hard links, and for two spellings on a disk that ignores case."""
    try:
        status = path.stat()
    except OSError:
        return path.resolve()
    return status.st_dev, status.st_ino
