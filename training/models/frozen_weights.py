"""Finding the weights of a frozen backbone, which a checkpoint names but does not hold."""

import hashlib
import os
from pathlib import Path

import numpy as np
import timm
import torch
from huggingface_hub import try_to_load_from_cache
from torch import nn

from heatcount.errors import HeatcountError
from heatcount.training.models.backbones import BackboneWeights, create_backbone

FOLDER_VARIABLE = "HEATCOUNT_BACKBONES"
_HUB_FILE = "model.safetensors"
_RANDOM_DEVIATION = 0.02


def load_frozen(name: str, weights: BackboneWeights) -> nn.Module:
    """The timm model `name`. With `weights` True they come from $HEATCOUNT_BACKBONES if that is set, else the hub."""
    if weights is False:
        return _seeded(name)
    if weights is True and os.environ.get(FOLDER_VARIABLE):
        weights = Path(os.environ[FOLDER_VARIABLE])
    if isinstance(weights, Path):
        file = weights if weights.is_file() else _file_in(weights, name)
        return create_backbone(name, file)
    return _from_hub(name)


def weights_hash(module: nn.Module) -> str:
    """SHA-256 of the parameters' names and values, so that it does not depend on the kind of file they came in."""
    digest = hashlib.sha256()
    for name, parameter in sorted(module.named_parameters()):
        digest.update(name.encode())
        digest.update(parameter.detach().cpu().contiguous().numpy().data)
    return digest.hexdigest()


def _file_in(folder: Path, name: str) -> Path:
    candidates = (folder / f"{name}.safetensors", folder / name / _HUB_FILE, folder / _HUB_FILE)
    for candidate in candidates:
        if candidate.is_file():
            return candidate
    raise HeatcountError(
        f"The backbone {name} is not in {folder}. Copy its {_HUB_FILE} there from huggingface.co/timm/{name}."
    )


def _from_hub(name: str) -> nn.Module:
    config = None
    if _is_known_tag(name):
        config = timm.get_pretrained_cfg(name, allow_unregistered=True)
    downloaded = config and config.hf_hub_id and try_to_load_from_cache(config.hf_hub_id, _HUB_FILE)
    if isinstance(downloaded, str):
        # timm would ask the hub for a newer copy each time.
        return create_backbone(name, Path(downloaded))
    try:
        return create_backbone(name, True)
    except HeatcountError as error:
        raise HeatcountError(
            f"The backbone {name} could not be downloaded from the model hub. On a machine that reaches it, get "
            f"{_HUB_FILE} from huggingface.co/timm/{name}, put it in a folder here, and set {FOLDER_VARIABLE} to that."
        ) from error


def _is_known_tag(name: str) -> bool:
    return name in timm.list_pretrained() or "." not in name


@torch.no_grad()
def _seeded(name: str) -> nn.Module:
    """Random weights are not stored either, so they come from the one generator whose numbers never change."""
    backbone = create_backbone(name, False)
    generator = np.random.RandomState(0)
    for parameter_name, parameter in sorted(backbone.named_parameters()):
        if parameter.ndim > 1:
            parameter.copy_(torch.from_numpy(generator.normal(0, _RANDOM_DEVIATION, parameter.shape)))
        elif parameter_name.endswith("bias"):
            parameter.zero_()
    return backbone
