"""Whether stored settings and those asked for now make the same run. Runs, stages and benchmark cells all ask here."""

from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

from heatcount.bundled import BUNDLED_NAME
from heatcount.errors import HeatcountError
from heatcount.files import file_sha256, file_stamp
from heatcount.inference.runtimes import find_model
from heatcount.training.config.settings import MACHINE_SETTINGS, Settings, validate_settings
from heatcount.work import Work, flattened

DATA_SETTINGS = ("data", "unlabeled", "val")
_FIRST_BUNDLED_HASH = "17d85bdf958e35ebb7020db4b658877334adf47c4415d7a846d53c1730e2e1d5"

Hashes = dict[str, str | None]
"""Of the `earlier_models`, by their roles. None where the file was not at hand."""


def identity(settings: Settings) -> dict[str, Any]:
    """The settings that decide the result. Data may move; the saved split shows whether it is still the same."""
    values = settings.model_dump(
        mode="json", exclude={*MACHINE_SETTINGS, "labeled", "labeled_list", "backbone_weights"}
    )
    for name in DATA_SETTINGS:
        for source in values[name]:
            del source["path"]
            source.pop("max_values", None)
    return values


def earlier_models(settings: Mapping[str, Any]) -> dict[str, str]:
    """The finished models that a run or a cell builds on, by their roles: `init`, `model`, `teacher 1` and so on."""
    models = {role: settings[role] for role in ("init", "model") if settings.get(role)}
    if any(name.startswith("adapt") for name in settings):
        models["init"] = BUNDLED_NAME
    for number, teacher in enumerate(settings.get("teacher") or (), 1):
        models[f"teacher {number}"] = teacher
    return models


def current_hashes(settings: Mapping[str, Any]) -> Hashes:
    """Of the files that their names lead to now."""
    return {role: hash_of(source) for role, source in earlier_models(settings).items()}


def recorded_hashes(record: Mapping[str, Any], settings: Mapping[str, Any]) -> Hashes:
    """A stored file's `models`. Version 0.1 recorded none, but the hash of its `bundled` is known."""
    if "models" in record:
        return dict(record["models"])
    models = earlier_models(settings)
    return {role: _FIRST_BUNDLED_HASH if source == BUNDLED_NAME else None for role, source in models.items()}


def changes(
    before: Mapping[str, Any], now: Mapping[str, Any], hashes: Hashes | None = None, *, may_add_nobody: bool = True
) -> dict[str, tuple[Any, Any]]:
    """Each setting that differs between two `identity`s, with its two values. A setting that is absent has its default.

    A model is known by its name, or by its content where `hashes` has that from `before`. Version 0.1 took an image
    without marks to show nobody, which a data set may now have to say with `empty=nobody`.
    """
    models_before = earlier_models(before)
    models_now = earlier_models(now)
    for role, stored in (hashes or {}).items():
        current = stored and role in models_now and hash_of(models_now[role])
        if current and current == stored:
            models_now[role] = models_before[role]
        elif current:
            models_now[role] = f"today's {models_now[role]}"
    wanted = _comparable(now) | models_now
    nobody = {name: "nobody" for name, value in wanted.items() if name.endswith(".empty") and value == "nobody"}
    work = Work(wanted, assumed=nobody if may_add_nobody else {})
    return work.changes(_comparable(before) | models_before)


def in_words(changed: Mapping[str, tuple[Any, Any]]) -> str:
    """What `changes` found, for a message."""
    return "; ".join(f"{name} was {old}, not {new}" for name, (old, new) in changed.items())


def _comparable(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Without the models. Each data set's options get dotted names, such as `data.1.holdout`."""
    values = identity(validate_settings({})) | dict(settings)
    for name in DATA_SETTINGS:
        values[name] = {str(number): source for number, source in enumerate(values[name], 1)}
    return flattened({name: value for name, value in values.items() if name not in ("init", "teacher", "model")})


def hash_of(source: str | Path) -> str | None:
    """Of the file that a model's name leads to, if there is one."""
    try:
        path = find_model(source, checkpoint=True)
    except HeatcountError:
        return None
    return _cached_hash(path.resolve(), file_stamp(path))


@cache
def _cached_hash(path: Path, _stamp: tuple[int, int]) -> str:
    return file_sha256(path)
