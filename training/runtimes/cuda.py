"""Checkpoints on a GPU: half precision, channels-last, and a CUDA graph for each size that keeps coming."""

from threading import Lock
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from heatcount.console import notify
from heatcount.imaging.pixels import Image
from heatcount.inference.density import Density
from heatcount.training.models.model import CountingModel

# Each graph holds its activations' memory for good, and a camera needs only one.
_MOST_GRAPHS = 4
_WARMUP_RUNS = 3


class _Graph(NamedTuple):
    graph: torch.cuda.CUDAGraph
    rgb: Tensor
    thermal: Tensor
    density: Tensor


class CudaRuntime:
    """Moves to FP32 for good if the network overflows."""

    def __init__(self, model: CountingModel) -> None:
        self.model = model.to("cuda", memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.metadata = model.metadata
        self.description = "pytorch cuda fp16"
        self._half = True
        self._capturing = True
        self._lock = Lock()
        self._graphs: dict[tuple[int, ...], _Graph] = {}
        self._last_shape: tuple[int, ...] = ()

    @torch.no_grad()
    def predict(self, rgb: Image, thermal: Image) -> Density:
        """As `Runtime.predict`. Thread-safe."""
        with self._lock:
            density = self._run(rgb, thermal)
            if self._half and not np.isfinite(density).all():
                notify(f"Warning: {self.metadata.architecture} overflows in half precision, and now runs in FP32.")
                self._half = False
                self._graphs = {}
                self.description = "pytorch cuda"
                density = self._run(rgb, thermal)
            return density

    def _run(self, rgb: Image, thermal: Image) -> Density:
        inputs = [torch.tensor(images, device="cuda") for images in (rgb, thermal)]
        shape = rgb.shape
        repeated = shape == self._last_shape
        self._last_shape = shape
        if repeated and self._capturing and shape not in self._graphs and len(self._graphs) < _MOST_GRAPHS:
            try:
                self._graphs[shape] = self._capture(*inputs)
            except RuntimeError as error:
                notify(f"Warning: {self.metadata.architecture} runs without CUDA graphs: {error}")
                self._capturing = False
        if captured := self._graphs.get(shape):
            captured.rgb.copy_(inputs[0])
            captured.thermal.copy_(inputs[1])
            captured.graph.replay()
            return captured.density.cpu().numpy()
        return self._forward(*inputs).cpu().numpy()

    def _capture(self, rgb: Tensor, thermal: Tensor) -> _Graph:
        graph = torch.cuda.CUDAGraph()
        stream = torch.cuda.Stream()
        stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(stream):
            for _ in range(_WARMUP_RUNS):
                self._forward(rgb, thermal)
        torch.cuda.current_stream().wait_stream(stream)
        # Other models of a server may be using the GPU from their own threads.
        with torch.cuda.graph(graph, stream=stream, capture_error_mode="thread_local"):
            density = self._forward(rgb, thermal)
        return _Graph(graph, rgb, thermal, density)

    def _forward(self, rgb: Tensor, thermal: Tensor) -> Tensor:
        # A graph must not refer to autocast's cached weights, which are freed when this block ends.
        with torch.autocast("cuda", torch.float16, enabled=self._half, cache_enabled=False):
            return torch.cat(self.model.maps(rgb, thermal), dim=1)
