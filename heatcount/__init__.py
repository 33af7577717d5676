"""Count people in aligned RGB + thermal images."""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

# These libraries read their switches when they load, so this has to come before any of them.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
os.environ.setdefault("OPENVINO_TELEMETRY_OPTOUT", "1")
os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
os.environ.setdefault("GRADIO_ANALYTICS_ENABLED", "False")
os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")

if TYPE_CHECKING:
    from heatcount.data import open_dataset
    from heatcount.errors import HeatcountError
    from heatcount.inference.counter import Counter
    from heatcount.inference.result import CountResult
    from heatcount.scoring.evaluation import evaluate

__all__ = ["CountResult", "Counter", "HeatcountError", "evaluate", "open_dataset"]

_HOMES = {
    "Counter": "inference.counter",
    "CountResult": "inference.result",
    "HeatcountError": "errors",
    "evaluate": "scoring.evaluation",
    "open_dataset": "data",
}


def __getattr__(name: str) -> Any:
    """Load on first use, so that each command pays only for the libraries it needs."""
    if name == "__version__":
        return import_module("importlib.metadata").version("heatcount")
    if name in ("training", "export"):
        return import_module(f"heatcount.{name}")
    if name in _HOMES:
        return getattr(import_module(f"heatcount.{_HOMES[name]}"), name)
    raise AttributeError(f"module 'heatcount' has no attribute {name!r}")
