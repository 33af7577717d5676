"""Filling in every setting that was left to the architecture, the starting model or the device."""

from typing import Any

from pydantic import ValidationError

from heatcount.errors import HeatcountError, invalid_fields
from heatcount.inference.metadata import DEFAULT_MAX_SIDE
from heatcount.splits import parse_ratio
from heatcount.training.augment import build_augmentation
from heatcount.training.checkpoint import check_plugin, read_metadata
from heatcount.training.config.settings import DEFAULT_STEPS, ResolvedSettings, Settings, validate_settings
from heatcount.training.losses import LOSSES, build_loss
from heatcount.training.methods.method import MethodOptions
from heatcount.training.methods.registry import METHODS, method_class
from heatcount.training.models.model import has_frozen_backbone, resolve_options
from heatcount.training.models.registry import network_class
from heatcount.training.pretraining import build_pretraining
from heatcount.training.runtimes.pytorch import fastest_precision, resolve_device

# A trained model needs a lower learning rate than a new head does.
_FINE_TUNING_FACTOR = 0.2
# Its first steps shift every count at once, and it takes about this many to settle again. A shorter run treads lightly.
_STEPS_TO_SETTLE = 1000
# With unlabelled images, for a network that names none.
_DEFAULT_METHOD = "masked-teacher"


def check_settings(settings: Settings) -> None:
    """Refuse what is missing or contradicts itself, before any data is opened."""
    if not settings.data:
        raise HeatcountError("There is no data to train on. Give a data set's folder: heatcount train DATA --out DIR.")
    if settings.labeled_list and parse_ratio(settings.labeled) != 1:
        raise HeatcountError("--labeled and --labeled-list both choose the labelled images. Give one of them.")
    if settings.person_sizes and settings.loss != "sized":
        raise HeatcountError("Only the loss `sized` teaches people's sizes. Add it, or leave out person_sizes.")
    if settings.person_sizes and settings.working_side:
        raise HeatcountError("Both person_sizes and working_side set the working scale. Give one of them.")
    if settings.steps and settings.epochs:
        raise HeatcountError("Both steps and epochs set the length of the run. Give one of them.")


def resolve_settings(
    settings: Settings, has_unlabeled: bool = False, resumed: Settings | None = None, may_harm: bool = False
) -> ResolvedSettings:
    """`resumed` are the saved settings of the run that these continue.

    A pairing that is known to harm is refused, unless it `may_harm`, as in a benchmark that is there to measure that.
    """
    model = _resolve_model(settings, resumed)
    defaults = network_class(model["arch"]).training_defaults
    if settings.teacher:
        default_method = "distill"
    elif has_unlabeled:
        default_method = defaults.get("method", _DEFAULT_METHOD)
    else:
        default_method = "supervised"
    is_method_named = bool(settings.method)
    settings = settings.model_copy(update={"method": settings.method or default_method})
    if settings.teacher and not method_class(settings.method or "").has_teacher:
        raise HeatcountError(
            f"Only distill and distill-crops have a --teacher. Leave that out, or --method {settings.method}."
        )
    if resumed:
        settings = _with_earlier_defaults(settings, resumed)
    values: dict[str, Any] = settings.model_dump() | model | {"loss": settings.loss or defaults["loss"]}
    _check_pairing(values["arch"], values["method"], values["loss"])
    if not resumed and not may_harm:
        _check_helpful(values["arch"], values["arch_options"], values["method"], is_method_named)
    default_learning_rate = defaults["learning_rate"]
    if settings.init:
        default_learning_rate *= _fine_tuning_factor(settings.steps or DEFAULT_STEPS)
    freeze_from = settings.freeze_norm_from
    if freeze_from is None:
        # A trained model relies on its statistics, and a few small crops of one camera would replace them.
        freeze_from = 0 if settings.init else defaults.get("freeze_norm_from", 1)
    backbone_rate = settings.backbone_rate
    if backbone_rate is None:
        backbone_rate = defaults.get("backbone_rate")
    elif "backbone_rate" not in defaults:
        raise HeatcountError(f"All of {values['arch']} learns at one rate. Leave out backbone_rate.")
    stage = build_pretraining(values["arch"], settings.pretrain_options)
    pretrain_options = stage.model_dump(mode="json") if stage else {}
    default_steps = None if settings.epochs else DEFAULT_STEPS
    values |= {
        "pretrain_options": pretrain_options,
        "learning_rate": settings.learning_rate or default_learning_rate,
        "backbone_rate": backbone_rate,
        "freeze_norm_from": freeze_from,
        "steps": settings.steps or default_steps,
        "precision": _precision(settings),
        "method_options": resolve_method_options(settings).model_dump(mode="json"),
        "loss_options": build_loss(values["loss"], settings.loss_options).model_dump(mode="json"),
        "augment_options": build_augmentation(settings.augment, settings.augment_options).model_dump(mode="json"),
    }
    for name in ("data", "unlabeled", "val"):
        values[name] = [source | {"path": source["path"].resolve()} for source in values[name]]
    for name in ("labeled_list", "backbone_weights", "cache_dir"):
        values[name] = values[name] and values[name].resolve()
    return ResolvedSettings.model_validate(validate_settings(values).model_dump())


def _fine_tuning_factor(steps: int) -> float:
    return _FINE_TUNING_FACTOR * min(1, steps / _STEPS_TO_SETTLE) ** 1.5


def _with_earlier_defaults(settings: Settings, resumed: Settings) -> Settings:
    """These defaults differ between releases, and a run keeps those that it began with."""
    kept: dict[str, Any] = {}
    if settings.freeze_norm_from is None and settings.init:
        kept["freeze_norm_from"] = resumed.freeze_norm_from
    if settings.learning_rate is None and settings.init:
        kept["learning_rate"] = resumed.learning_rate
    if settings.method == resumed.method and "form" in resumed.method_options:
        kept["method_options"] = {"form": resumed.method_options["form"]} | settings.method_options
    return settings.model_copy(update=kept)


def resolve_method_options(settings: Settings) -> MethodOptions:
    """With the method's defaults."""
    try:
        return method_class(settings.method or "").Options.model_validate(settings.method_options)
    except ValidationError as error:
        raise invalid_fields(f"Options of the method {settings.method}", error) from error


def methods_for(architecture: str) -> list[str]:
    """The names of the methods that can train it."""
    return [name for name in METHODS if method_class(name).architecture in (None, architecture)]


def _check_pairing(architecture: str, method: str, loss: str) -> None:
    needed = method_class(method).architecture
    own_loss = network_class(architecture).training_defaults["loss"]
    if needed not in (None, architecture):
        own_method = network_class(architecture).training_defaults.get("method", _DEFAULT_METHOD)
        raise HeatcountError(
            f"The method {method} cannot train {architecture}. Use --arch {needed}, "
            f"or a method that can: {', '.join(methods_for(architecture))}. Of those, {own_method} suits it best."
        )
    if needed and loss != own_loss:
        raise HeatcountError(f"The method {method} builds on the {own_loss} loss, not on {loss}. Leave out --loss.")
    usable = [name for name, kind in LOSSES.items() if getattr(kind, "architecture", architecture) == architecture]
    if loss in LOSSES and loss not in usable:
        raise HeatcountError(f"The {loss} loss cannot train {architecture}. Choose from: {', '.join(usable)}.")


def _check_helpful(architecture: str, options: dict[str, Any], method: str, is_named: bool) -> None:
    if method == "mtcp" and not is_named:
        raise HeatcountError(
            "In short runs, this network's own method does worse than labels alone. "
            "Add --method mtcp to run it as published, or use --arch large --method distill."
        )
    if method == "gp" and has_frozen_backbone(architecture, options):
        raise HeatcountError(
            f"On the frozen features of {options['backbone']}, the method gp does worse than labels alone. "
            "Use --arch large --method distill, or give gp a backbone that learns, such as --backbone resnet18."
        )


def _resolve_model(settings: Settings, resumed: Settings | None) -> dict[str, Any]:
    arch = settings.arch or "lite"
    options = settings.arch_options
    max_side = DEFAULT_MAX_SIDE
    if settings.init and resumed and resumed.init == settings.init:
        arch = settings.arch or resumed.arch or arch
        options = resumed.arch_options | options
        max_side = resumed.max_side or max_side
    elif settings.init:
        start = read_metadata(settings.init)
        check_plugin(start, settings.init)
        if settings.arch not in (None, start.architecture) or start.options | options != start.options:
            raise HeatcountError(
                f"--init {settings.init} is {start.architecture} with {start.options}, which cannot be changed. "
                "Leave out --arch, --backbone and arch_options."
            )
        arch = start.architecture
        options = start.options
        max_side = start.preprocessing.max_side
    resolved = resolve_options(arch, options).model_dump(mode="json")
    return {"arch": arch, "arch_options": resolved, "max_side": settings.max_side or max_side}


def _precision(settings: Settings) -> str:
    if settings.precision not in (None, "fastest"):
        return settings.precision
    device = resolve_device(settings.device)
    if settings.precision is None and device == "cpu":
        return "32"
    return fastest_precision(device)
