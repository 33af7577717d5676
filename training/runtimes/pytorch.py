"""Checkpoints on PyTorch, behind the same interface as every other runtime."""

from pathlib import Path

import torch

from heatcount.errors import unknown_choice
from heatcount.imaging.pixels import Image
from heatcount.inference.counter import Counter
from heatcount.inference.density import Density
from heatcount.inference.runtimes import ModelSource, Runtime, UnavailableError, find_model
from heatcount.training.checkpoint import load_checkpoint
from heatcount.training.data.feature_cache import FeatureCache
from heatcount.training.models.model import CountingModel
from heatcount.training.runtimes.cuda import CudaRuntime


class TorchRuntime:
    """Runs a model as it is: the caller puts it in evaluation mode."""

    def __init__(self, model: CountingModel) -> None:
        self.model = model
        self.metadata = model.metadata
        self.device = next(model.parameters()).device
        self.description = f"pytorch {self.device.type}"

    @torch.no_grad()
    def predict(self, rgb: Image, thermal: Image) -> Density:
        """As `Runtime.predict`."""
        rgb_tensor = torch.tensor(rgb, device=self.device)
        thermal_tensor = torch.tensor(thermal, device=self.device)
        return torch.cat(self.model.maps(rgb_tensor, thermal_tensor), dim=1).cpu().numpy()


def resolve_device(name: str) -> str:
    """`cpu` or `cuda`."""
    if name not in ("auto", "cpu", "cuda"):
        raise unknown_choice("device", name, ("auto", "cpu", "cuda"))
    if name == "cpu":
        return name
    if torch.cuda.is_available():
        return "cuda"
    if name == "cuda":
        raise UnavailableError("PyTorch finds no CUDA device. Check the driver, or use --device cpu.")
    return "cpu"


def fastest_precision(device: str) -> str:
    """Of training. Only some CPUs have bfloat16 instructions; the others would emulate them slowly."""
    if device == "cuda":
        has_bfloat16 = torch.cuda.is_bf16_supported(including_emulation=False)
        return "bf16-mixed" if has_bfloat16 else "16-mixed"
    capabilities = torch.cpu.get_capabilities()
    if capabilities.get("avx512_bf16") or capabilities.get("amx_bf16"):
        return "bf16-mixed"
    return "32"


def exact_counter(
    model: ModelSource, device: str, cache: FeatureCache | None = None, backbone_weights: Path | None = None
) -> Counter:
    """Its counts depend neither on which faster runtimes are installed, nor on a GPU's half precision."""
    path = find_model(model)
    if path.suffix.lower() == ".onnx":
        return Counter(path, device="cpu", runtime="onnxruntime")
    if path.suffix.lower() != ".safetensors":
        return Counter(path)
    loaded = load_checkpoint(path, backbone_weights).to(device)
    if cache:
        loaded.network.use_feature_cache(cache)
    return Counter(TorchRuntime(loaded))


def open_checkpoint(path: Path, device: str = "cpu", threads: int | None = None) -> Runtime:
    """The runtime's entry point."""
    if threads:
        torch.set_num_threads(threads)
    on_gpu = resolve_device(device) == "cuda"
    model = load_checkpoint(path)
    if on_gpu:
        return CudaRuntime(model)
    return TorchRuntime(model)
