"""A checkpoint is one safetensors file whose metadata rebuilds the model."""

from pathlib import Path

from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save

from heatcount.bundled import BUNDLED_CHECKPOINT
from heatcount.errors import HeatcountError
from heatcount.files import write_bytes
from heatcount.metadata import ModelMetadata
from heatcount.runtimes import ModelSource, find_model
from heatcount.runtimes.plan import PLAN_SUFFIXES
from heatcount.training.models.model import CountingModel, build_model


def save_checkpoint(model: CountingModel, path: Path, metadata: ModelMetadata | None = None) -> None:
    tensors = {name: tensor.detach().cpu().contiguous() for name, tensor in model.network.state_dict().items()}
    write_bytes(path, save(tensors, (metadata or model.metadata).as_properties()))


def find_checkpoint(source: ModelSource | None) -> Path:
    path = find_model(source, bundled=BUNDLED_CHECKPOINT)
    if path.suffix.lower() in (".onnx", *PLAN_SUFFIXES):
        raise HeatcountError(f"{path} is an exported model. Give the .safetensors checkpoint that it came from.")
    return path


def read_metadata(source: ModelSource | None) -> ModelMetadata:
    path = find_checkpoint(source)
    try:
        with safe_open(path, "pt") as file:
            return ModelMetadata.from_properties(file.metadata(), path)
    except SafetensorError as error:
        raise HeatcountError(f"{path} is not a whole safetensors checkpoint ({error}). Copy it again.") from error


def load_checkpoint(source: ModelSource | None = None) -> CountingModel:
    """From a file, a run folder or (None, "bundled") the package. Downloads nothing; returns evaluation mode."""
    path, metadata = find_checkpoint(source), read_metadata(source)
    network = build_model(metadata.architecture, metadata.options).network
    try:
        network.load_state_dict(load_file(path))
    except RuntimeError as error:
        raise HeatcountError(
            f"The weights in {path} do not fit {metadata.architecture} with {metadata.options}. "
            "Use the file as `heatcount train` wrote it."
        ) from error
    return CountingModel(network, metadata).eval()
