"""Every setting of a training run. A recipe sets defaults, flags override it, and the result is saved with the run."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, Literal

import yaml
from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    ValidationError,
    field_validator,
)

from heatcount.data import DataSource
from heatcount.errors import HeatcountError, invalid_fields
from heatcount.files import read_text
from heatcount.inference.working_scale import LONGEST_ENLARGED
from heatcount.training.methods.method import FormOptions, MethodOptions
from heatcount.training.methods.registry import METHODS, method_class
from heatcount.training.recipes import find_recipe

DEFAULT_STEPS = 2000
# Naming another component makes the options written for the earlier one meaningless.
_OPTIONS_OF = {
    "arch": ("arch_options", "pretrain_options"),
    "loss": ("loss_options",),
    "augment": ("augment_options",),
}
_ALTERNATIVES = {"steps": "epochs", "epochs": "steps", "labeled": "labeled_list", "labeled_list": "labeled"}


class TrainingSource(DataSource):
    """A data set to train on."""

    repeat: PositiveInt = 1
    """How often each image comes up in an epoch, to balance data sets of different sizes."""


class Settings(BaseModel):
    """None means "chosen from the architecture, the data, the `init` model or the device"."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    data: list[TrainingSource] = []
    labeled: str = Field("100%", coerce_numbers_to_str=True)
    labeled_list: Path | None = None
    unlabeled: list[TrainingSource] = []
    val: list[DataSource] = []

    arch: str | None = None
    arch_options: dict[str, Any] = {}
    pretrain_options: dict[str, Any] = {}
    pretrained: bool = True
    backbone_weights: Path | None = None
    init: str | None = None
    max_side: PositiveInt | None = None
    person_sizes: tuple[PositiveFloat, PositiveFloat] | None = Field(None, exclude_if=lambda sizes: sizes is None)
    """With the loss `sized`: the model will scale each frame so that its people have these sizes, in pixels."""
    working_side: int | None = Field(None, gt=0, le=LONGEST_ENLARGED, exclude_if=lambda side: side is None)
    """Instead: every frame is shrunk or enlarged to this longer side, in training and when the model counts."""

    method: str | None = None
    method_options: dict[str, Any] = {}
    teacher: list[str] = []
    """The models whose mean `distill` learns from. Without any, it first trains `large` on the run's labels."""
    loss: str | None = None
    loss_options: dict[str, Any] = {}
    augment: str = "robust"
    augment_options: dict[str, Any] = {}
    views: NonNegativeInt | None = None
    """Of each labelled image, whose features a frozen backbone caches. With 0 it runs on every crop instead."""

    steps: PositiveInt | None = None
    epochs: PositiveInt | None = None
    minutes: PositiveFloat | None = Field(None, exclude_if=lambda minutes: minutes is None)
    """The most time for the steps. The run then takes as many of them as fit."""
    batch_size: PositiveInt = 8
    crop: int = Field(256, ge=32, le=4096)
    seed: int = Field(0, ge=0, lt=2**63)
    optimizer: Literal["adamw", "adam", "muon"] = "adamw"
    learning_rate: PositiveFloat | None = None
    rate_suits_steps: PositiveInt | None = Field(None, exclude_if=lambda steps: steps is None)
    """A run with fewer steps than this takes longer ones: its rate rises by the square root of the ratio."""
    backbone_rate: float | None = Field(None, ge=0, le=1, exclude_if=lambda share: share is None)
    """The share of the learning rate at which the backbone of `base` learns. With 0, only the head does."""
    weight_decay: NonNegativeFloat = 1e-2
    lr_schedule: Literal["cosine", "constant", "halving"] = "cosine"
    halve_every: float = Field(0.25, gt=0, le=1)
    warmup: float = Field(0.03, ge=0, lt=1)
    clip_norm: PositiveFloat | None = 100.0
    freeze_norm_from: float | None = Field(None, ge=0, le=1)
    """The share of the run after which batch norms use their running statistics, as they will when counting."""
    precision: Literal["32", "bf16-mixed", "16-mixed", "fastest"] | None = None

    protocol: Literal["exact", "paper"] = "exact"
    validate_every: PositiveInt | None = None
    validate_from: float = Field(0.0, ge=0, le=1)

    device: Literal["auto", "cpu", "cuda"] = "auto"
    workers: NonNegativeInt | None = None
    cache_mb: NonNegativeInt = 2048
    cache_dir: Path | None = None
    """Keeps cached features for other runs. Without it they go into the run's folder, until the run ends."""
    save_every: PositiveInt = 100

    @field_validator("data", "unlabeled", "val", "teacher", mode="before")
    @classmethod
    def _one_or_many(cls, value: Any) -> Any:
        if value is None:
            return []
        if isinstance(value, list | tuple):
            return value
        return [value]

    @field_validator("precision", mode="before")
    @classmethod
    def _as_text(cls, value: Any) -> Any:
        return str(value) if isinstance(value, int) else value


class ResolvedSettings(Settings):
    """With everything chosen, so that a later release with other defaults or another bundled model resumes the run."""

    arch: str
    max_side: PositiveInt
    method: str
    loss: str
    learning_rate: PositiveFloat
    freeze_norm_from: float = Field(ge=0, le=1)
    precision: Literal["32", "bf16-mixed", "16-mixed"]


MACHINE_SETTINGS = frozenset({"device", "workers", "cache_mb", "cache_dir", "save_every", "minutes"})
"""These may change when a run is resumed."""


def merge(base: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """`changes` laid over `base`. Options are merged one by one, unless what they belong to has changed."""
    merged = dict(base)
    for name, value in changes.items():
        if name in _OPTIONS_OF and merged.get(name) not in (None, value):
            merged = {key: kept for key, kept in merged.items() if key not in _OPTIONS_OF[name]}
        if name == "method" and merged.get(name) not in (None, value):
            # Those that every method has stay, so that `--method supervised` gives a recipe's own baseline.
            options = merged.get("method_options", {}).items()
            merged["method_options"] = {key: kept for key, kept in options if key in MethodOptions.model_fields}
            merged.pop("teacher", None)
        if name in _ALTERNATIVES and value is not None and merged.get(name) != value:
            merged.pop(_ALTERNATIVES[name], None)
    for name, value in changes.items():
        both_mappings = isinstance(value, dict) and isinstance(merged.get(name), dict)
        if both_mappings:
            merged[name] = merge(merged[name], value)
        else:
            merged[name] = value
    return merged


def validate_settings(values: Mapping[str, Any], origin: str = "Settings") -> Settings:
    """A mistake is a `HeatcountError` that begins with `origin`."""
    try:
        return Settings.model_validate(values)
    except ValidationError as error:
        raise invalid_fields(origin, error) from error


def read_recipe(name: str | Path, _including: tuple[Path, ...] = ()) -> dict[str, Any]:
    """A YAML mapping of settings, laid over the recipe that its `extends` names."""
    beside = _including[-1].parent if _including else Path()
    path = find_recipe(name, beside)
    if path.resolve() in _including:
        raise HeatcountError(f"{path} extends itself. Remove the circle of `extends` lines.")
    values = parse_yaml(read_text(path), str(path)) or {}
    if not isinstance(values, dict):
        raise HeatcountError(f"{path} is not a recipe. Write one `name: value` on a line.")
    if "stages" in values:
        values = _last_training_stage(values["stages"])
    # A run's saved settings are a recipe too.
    if values.pop("format_version", None):
        _keep_published_form(values)
    if parent := values.pop("extends", None):
        values = merge(read_recipe(str(parent), (*_including, path.resolve())), values)
    validate_settings(values, str(path))
    return values


def _last_training_stage(stages: Any) -> dict[str, Any]:
    """Where one run's settings are wanted of a recipe in stages, they are those that make its model."""
    if not isinstance(stages, dict):
        return {}
    training_stages = [stage for stage in stages.values() if stage.get("kind", "train") == "train"]
    if not training_stages:
        return {}
    return {name: value for name, value in training_stages[-1].items() if name not in ("kind", "more_data")}


def _keep_published_form(saved: dict[str, Any]) -> None:
    """A run saves every option. One without `form` began when its method had only the published form."""
    method = saved.get("method")
    options = saved.get("method_options")
    if not isinstance(method, str) or method not in METHODS or not isinstance(options, dict) or "form" in options:
        return
    defaults = method_class(method).Options()
    if isinstance(defaults, FormOptions):
        saved["method_options"] = defaults.model_dump(mode="json") | options | {"form": "published"}


def parse_assignments(assignments: Iterable[str]) -> dict[str, Any]:
    """`learning_rate=1e-4` or `method_options.decay=0.999`, with values written as in YAML."""
    values: dict[str, Any] = {}
    for assignment in assignments:
        name, equals, text = assignment.partition("=")
        if not equals:
            raise HeatcountError(f"--set {assignment} has no value. Write it like --set learning_rate=1e-4.")
        group, dot, option = name.partition(".")
        value = parse_yaml(text, f"--set {assignment}")
        if dot:
            value = {option: value}
        values = merge(values, {group: value})
    return values


class _UniqueKeysLoader(yaml.SafeLoader):
    """PyYAML lets a repeated key silently replace the first."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = []
        for key, _ in node.value:
            if key.value in seen:
                raise yaml.MarkedYAMLError(problem=f"'{key.value}' is set twice", problem_mark=key.start_mark)
            seen.append(key.value)
        return super().construct_mapping(node, deep)


def parse_yaml(text: str, origin: str) -> Any:
    """A mistake is a `HeatcountError` that names `origin` and the line."""
    try:
        return yaml.load(text, _UniqueKeysLoader)
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise HeatcountError(f"{origin}{line}: this is not valid YAML ({error.problem}).") from error
    except (yaml.YAMLError, ValueError) as error:
        raise HeatcountError(f"{origin} is not valid YAML ({error}).") from error
