"""Filling in every setting that was left to the architecture, the starting model or the device."""

from typing import Any

import torch
from pydantic import ValidationError

from heatcount.errors import HeatcountError, invalid_fields
from heatcount.metadata import DEFAULT_MAX_SIDE
from heatcount.splits import parse_ratio
from heatcount.training.augment import build_augmentation
from heatcount.training.checkpoint import read_metadata
from heatcount.training.losses import build_loss
from heatcount.training.methods.method import MethodOptions
from heatcount.training.methods.registry import method_class
from heatcount.training.models.model import resolve_options
from heatcount.training.models.registry import network_class
from heatcount.training.pretraining import build_pretraining
from heatcount.training.runtime import resolve_device
from heatcount.training.settings import DEFAULT_STEPS, Settings, validate_settings

# A trained model needs smaller steps than a new head does.
_FINE_TUNING_RATE = 0.2


def resolve_settings(settings: Settings) -> Settings:
    """The result says everything, so a later release with other defaults resumes the same run."""
    if not settings.data:
        raise HeatcountError("There is no data to train on. Give a data set's folder: heatcount train DATA --out DIR.")
    if settings.labeled_list and parse_ratio(settings.labeled) != 1:
        raise HeatcountError("--labeled and --labeled-list both choose the labelled images. Give one of them.")
    if settings.steps and settings.epochs:
        raise HeatcountError("Both steps and epochs set the length of the run. Give one of them.")
    values = settings.model_dump() | _resolve_model(settings)
    defaults = network_class(values["arch"]).training_defaults
    values["loss"] = settings.loss or defaults["loss"]
    default_rate = defaults["learning_rate"] * (_FINE_TUNING_RATE if settings.init else 1)
    stage = build_pretraining(values["arch"], settings.pretrain_options)
    values |= {
        "pretrain_options": stage.model_dump(mode="json") if stage else {},
        "learning_rate": settings.learning_rate or default_rate,
        "steps": settings.steps or (None if settings.epochs else DEFAULT_STEPS),
        "precision": settings.precision or _default_precision(resolve_device(settings.device)),
        "method_options": resolve_method_options(settings).model_dump(mode="json"),
        "loss_options": build_loss(values["loss"], settings.loss_options).model_dump(mode="json"),
        "augment_options": build_augmentation(settings.augment, settings.augment_options).model_dump(mode="json"),
    }
    for name in ("data", "unlabeled", "val"):
        values[name] = [source | {"path": source["path"].resolve()} for source in values[name]]
    for name in ("labeled_list", "backbone_weights"):
        values[name] = values[name] and values[name].resolve()
    return validate_settings(values)


def resolve_method_options(settings: Settings) -> MethodOptions:
    try:
        return method_class(settings.method).Options.model_validate(settings.method_options)
    except ValidationError as error:
        raise invalid_fields(f"Options of the method {settings.method}", error) from error


def _resolve_model(settings: Settings) -> dict[str, Any]:
    arch, options, max_side = settings.arch or "lite", settings.arch_options, DEFAULT_MAX_SIDE
    if settings.init:
        start = read_metadata(settings.init)
        if settings.arch not in (None, start.architecture) or start.options | options != start.options:
            raise HeatcountError(
                f"--init {settings.init} is {start.architecture} with {start.options}, which cannot be changed. "
                "Leave out --arch, --backbone and arch_options."
            )
        arch, options, max_side = start.architecture, start.options, start.preprocessing.max_side
    resolved = resolve_options(arch, options).model_dump(mode="json")
    return {"arch": arch, "arch_options": resolved, "max_side": settings.max_side or max_side}


def _default_precision(device: str) -> str:
    if device == "cpu":
        return "32"
    return "bf16-mixed" if torch.cuda.is_bf16_supported(including_emulation=False) else "16-mixed"
