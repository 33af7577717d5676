"""Checkpoints on PyTorch, behind the same interface as every other runtime."""

from pathlib import Path

import torch

from heatcount.density import Density
from heatcount.errors import unknown_choice
from heatcount.images import Image
from heatcount.runtimes import Runtime, UnavailableError
from heatcount.training.checkpoint import load_checkpoint
from heatcount.training.cuda_runtime import CudaRuntime
from heatcount.training.models.model import CountingModel


class TorchRuntime:
    """Runs a model as it is: the caller puts it in evaluation mode."""

    def __init__(self, model: CountingModel) -> None:
        self.model, self.metadata = model, model.metadata
        self.device = next(model.parameters()).device
        self.description = f"pytorch {self.device.type}"

    @torch.no_grad()
    def predict(self, rgb: Image, thermal: Image) -> Density:
        return self.model(*(torch.tensor(images, device=self.device) for images in (rgb, thermal))).cpu().numpy()


def resolve_device(name: str) -> str:
    if name not in ("auto", "cpu", "cuda"):
        raise unknown_choice("device", name, ("auto", "cpu", "cuda"))
    if name == "cpu":
        return name
    if torch.cuda.is_available():
        return "cuda"
    if name == "cuda":
        raise UnavailableError("PyTorch finds no CUDA device. Check the driver, or use --device cpu.")
    return "cpu"


def open_checkpoint(path: Path, device: str = "cpu", threads: int | None = None) -> Runtime:
    if threads:
        torch.set_num_threads(threads)
    on_gpu, model = resolve_device(device) == "cuda", load_checkpoint(path)
    return CudaRuntime(model) if on_gpu else TorchRuntime(model)
