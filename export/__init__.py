"""From a checkpoint to ONNX, TensorRT and Triton, each checked against PyTorch; and what a network costs."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from heatcount.errors import needs_extra

if TYPE_CHECKING:
    from heatcount.export.api import ExportReport, export

__all__ = ["ExportReport", "export"]


def __getattr__(name: str) -> Any:
    """Load on first use, so that the command line starts without torch."""
    if name not in __all__:
        raise AttributeError(f"module 'heatcount.export' has no attribute {name!r}")
    with needs_extra("train", "Exporting"):
        return getattr(import_module("heatcount.export.api"), name)
