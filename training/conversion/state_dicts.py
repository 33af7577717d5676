"""Reading a stranger's PyTorch file without running any of it."""

import io
import pickle
from collections.abc import Mapping
from pathlib import Path

import torch
from torch import Tensor

from heatcount.errors import HeatcountError
from heatcount.files import read_bytes

# Where training scripts put the weights, beside the optimiser's state.
_WRAPPING_KEYS = ("model_state_dict", "state_dict", "model")
_DATA_PARALLEL_PREFIX = "module."


def read_state_dict(path: Path, teacher: bool = False) -> dict[str, Tensor]:
    """The network's tensors by name. Of a Mean Teacher's two networks, the student's unless `teacher`."""
    content = _load(path)
    if isinstance(content, Mapping):
        content = next((content[key] for key in _WRAPPING_KEYS if isinstance(content.get(key), Mapping)), content)
    if not isinstance(content, Mapping) or not any(isinstance(value, Tensor) for value in content.values()):
        raise HeatcountError(f"{path} holds no state dict. Give the file that torch.save(model.state_dict()) wrote.")
    if others := [str(name) for name, value in content.items() if not isinstance(value, Tensor)]:
        raise HeatcountError(f"{path} holds entries that are no tensors: {', '.join(others)}. Save the weights alone.")
    tensors = {str(name).removeprefix(_DATA_PARALLEL_PREFIX): tensor for name, tensor in content.items()}
    return _one_network(tensors, teacher, path)


def _load(path: Path) -> object:
    content = io.BytesIO(read_bytes(path))
    try:
        return torch.load(content, map_location="cpu", weights_only=True)
    except pickle.UnpicklingError as error:
        raise HeatcountError(
            f"{path} is not a PyTorch file of tensors alone, and loading anything else could run code in it. "
            "If it is a whole model that you trust, save it again with torch.save(model.state_dict(), FILE)."
        ) from error
    except Exception as error:  # A damaged archive or pickle fails in a dozen ways.
        raise HeatcountError(f"{path} is not a whole PyTorch file. Download it again.") from error


def _one_network(tensors: dict[str, Tensor], teacher: bool, path: Path) -> dict[str, Tensor]:
    if not all(name.startswith(("student.", "teacher.")) for name in tensors):
        if teacher:
            raise HeatcountError(f"{path} holds one network, and no teacher. Leave out --teacher.")
        return tensors
    prefix = "teacher." if teacher else "student."
    chosen = {}
    for name, tensor in tensors.items():
        if name.startswith(prefix):
            chosen[name.removeprefix(prefix).removeprefix(_DATA_PARALLEL_PREFIX)] = tensor
    return chosen
