"""Networks, losses, methods and the one training loop. Everything here but the command modules needs torch."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from heatcount.errors import needs_extra

if TYPE_CHECKING:
    from heatcount.training.api import TrainedRun, train
    from heatcount.training.conversion.converting import convert
    from heatcount.training.data.batches import Images, Step, Target
    from heatcount.training.data.plain_dataset import CountingDataset
    from heatcount.training.losses.density_loss import DensityLoss
    from heatcount.training.methods.method import Method, MethodOptions
    from heatcount.training.models.network import Network, NetworkOptions
    from heatcount.training.paper.writing import report
    from heatcount.training.plugins import load_plugins, register_loss, register_method, register_network

__all__ = [
    "CountingDataset",
    "DensityLoss",
    "Images",
    "Method",
    "MethodOptions",
    "Network",
    "NetworkOptions",
    "Step",
    "Target",
    "TrainedRun",
    "convert",
    "load_plugins",
    "register_loss",
    "register_method",
    "register_network",
    "report",
    "train",
]

_NAMES_BY_MODULE = {
    "api": ("TrainedRun", "train"),
    "conversion.converting": ("convert",),
    "data.batches": ("Images", "Step", "Target"),
    "data.plain_dataset": ("CountingDataset",),
    "losses.density_loss": ("DensityLoss",),
    "methods.method": ("Method", "MethodOptions"),
    "models.network": ("Network", "NetworkOptions"),
    "paper.writing": ("report",),
    "plugins": ("load_plugins", "register_loss", "register_method", "register_network"),
}


def __getattr__(name: str) -> Any:
    """Load on first use, so that the command line starts without torch."""
    for module, names in _NAMES_BY_MODULE.items():
        if name in names:
            with needs_extra("train", f"heatcount.training.{name}"):
                return getattr(import_module(f"heatcount.training.{module}"), name)
    raise AttributeError(f"module 'heatcount.training' has no attribute {name!r}")
