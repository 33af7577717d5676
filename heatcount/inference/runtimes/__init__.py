"""Runtimes run a model file on batches of images."""

from heatcount.inference.runtimes.interface import RUN_MODEL_NAME, ModelSource, Runtime, UnavailableError, find_model
from heatcount.inference.runtimes.selection import open_runtime

__all__ = ["RUN_MODEL_NAME", "ModelSource", "Runtime", "UnavailableError", "find_model", "open_runtime"]
