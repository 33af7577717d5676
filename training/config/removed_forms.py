"""The migration of runs that 0.1.0 began in the adapted form of `ranking` or `mtcp`.

Those forms were level with labels alone, so such a run ends on its labels. It keeps its weights and its schedule.
"""

from typing import Any

from heatcount.console import notify
from heatcount.errors import HeatcountError
from heatcount.training.config.settings import Settings

# The options with which each published form learns from labels alone.
_LABELS_ALONE: dict[str | None, dict[str, Any]] = {"ranking": {"weight": 0}, "mtcp": {"rounds": 1}}


def has_removed_form(settings: Settings) -> bool:
    """Whether they name the adapted form of a method that has only the published one."""
    return settings.method in _LABELS_ALONE and settings.method_options.get("form") == "adapted"


def check_form(settings: Settings, resuming: bool) -> None:
    """Refuse a new run in a removed form, and say how one that has begun goes on."""
    if not has_removed_form(settings):
        return
    cause = f"The adapted form of {settings.method} has been removed, for it did no better than labels alone."
    if not resuming:
        raise HeatcountError(f"{cause} Leave out method_options.form for the published one, or use --method distill.")
    notify(f"Warning: {cause} This run began in it, and takes its remaining steps on the labels alone.")


def migrated(settings: Settings) -> Settings:
    """Those by which the method is built. The saved ones stay, as the record of how the run began."""
    if not has_removed_form(settings):
        return settings
    options = settings.method_options | _LABELS_ALONE[settings.method] | {"form": "published"}
    return settings.model_copy(update={"method_options": options})
