"""Backbones from timm, with ImageNet weights from its hub, from a local file, or at random on request."""

from pathlib import Path
from typing import Any

import timm
from torch import nn

from heatcount.errors import HeatcountError

BackboneWeights = bool | Path
"""True downloads the pretrained weights, False starts at random, and a path loads that file."""


def create_backbone(name: str, weights: BackboneWeights, **options: Any) -> nn.Module:
    """`timm.create_model`, except that weights which cannot be had are always an error."""
    if not timm.is_model(name):
        similar = timm.list_models(f"*{name[:5]}*")[:8]
        hint = "timm.list_models() gives the names."
        if similar:
            hint = f"Similar names: {', '.join(similar)}."
        raise HeatcountError(f"timm has no backbone called '{name}'. {hint}")
    if weights is False:
        return timm.create_model(name, pretrained=False, **options)
    if isinstance(weights, Path):
        if not weights.is_file():
            raise HeatcountError(f"{weights} does not exist. Give --backbone-weights a .safetensors or .pth file.")
        options["pretrained_cfg_overlay"] = {"file": str(weights), "custom_load": False}
    try:
        return timm.create_model(name, pretrained=True, **options)
    except Exception as error:  # The hub, torch and safetensors each fail in their own way.
        cause = next(iter(str(error).strip().splitlines()), type(error).__name__)
        if isinstance(weights, Path):
            raise HeatcountError(f"{weights} does not hold timm weights for {name} ({cause}).") from error
        raise HeatcountError(
            f"The pretrained weights of {name} could not be downloaded ({cause}). "
            "Give a local copy with --backbone-weights FILE, or start at random with --no-pretrained."
        ) from error
