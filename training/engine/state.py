"""What a run saves so that it can be resumed."""

from typing import Any

import torch

from heatcount.errors import HeatcountError
from heatcount.inference.metadata import FrozenWeights, ModelMetadata
from heatcount.training.checkpoint import check_backbone
from heatcount.training.engine import replicas
from heatcount.training.engine.run_folder import RunFolder
from heatcount.training.engine.run_log import RunLog
from heatcount.training.methods.method import Method


def current_state(method: Method, optimizer: torch.optim.Optimizer, scaler: Any, log: RunLog) -> dict[str, Any]:
    """Everything that the next step depends on, but for the settings and the images."""
    metadata = method.student.metadata
    return log.state() | {
        "method": method.state_dict(),
        "optimizer": optimizer.state_dict(),
        "scaler": scaler and scaler.state_dict(),
        "processes": replicas.count(),
        "backbone": metadata.backbone and metadata.backbone.model_dump(),
        "metadata": metadata.as_properties(),
    }


def saved_metadata(state: dict[str, Any] | None, folder: RunFolder) -> ModelMetadata | None:
    """Of the model that the run began with, whose own file may be gone. The first release did not save it."""
    if state is None or "metadata" not in state:
        return None
    return ModelMetadata.from_properties(state["metadata"], folder.state)


def restore_state(
    state: dict[str, Any] | None,
    method: Method,
    optimizer: torch.optim.Optimizer,
    scaler: Any,
    log: RunLog,
    folder: RunFolder,
    total_steps: int,
) -> None:
    """The reverse of `current_state`. None is for a new run."""
    if len(set(replicas.gather(state and state["record"]["step"]))) > 1:
        raise HeatcountError(f"The machines see different runs in {folder.path}. Put it on a shared disk.")
    if state is None:
        return
    processes = state.get("processes", 1)
    if processes != replicas.count():
        raise HeatcountError(
            f"{folder.path} was started with {processes} processes, not {replicas.count()}, which sets its "
            f"batches. Resume with as many, or start a new run with --init {folder.model}."
        )
    if state.get("backbone"):
        check_backbone(FrozenWeights(**state["backbone"]), method.student.metadata.backbone, folder.path)
    method.load_state_dict(state["method"])
    optimizer.load_state_dict(state["optimizer"])
    if scaler and state["scaler"]:
        scaler.load_state_dict(state["scaler"])
    log.restore(state)
    log.say(f"Resuming after step {log.record.step} of {total_steps}.")
