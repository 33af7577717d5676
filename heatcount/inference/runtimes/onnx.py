"""ONNX files on ONNX Runtime, on the CPU or on CUDA."""

import os
import sys
from contextlib import redirect_stdout
from pathlib import Path

import numpy as np
import onnxruntime

from heatcount.errors import HeatcountError
from heatcount.imaging.pixels import Image
from heatcount.inference.density import Density
from heatcount.inference.hardware import gpu_name, permitted_cores
from heatcount.inference.metadata import ModelMetadata
from heatcount.inference.runtimes.interface import UnavailableError, graph_inputs

_FATAL_ONLY = 4
_CPU, _CUDA = "CPUExecutionProvider", "CUDAExecutionProvider"
# The exhaustive search would run again for every new frame size, and TF32 would make FP32 less than it says.
_CUDA_OPTIONS = {"cudnn_conv_algo_search": "HEURISTIC", "use_tf32": "0"}
_CUDA_FIX = "It needs CUDA 13 and cuDNN 9, which come with: pip install 'heatcount[cuda]'. Or use --device cpu."


class OnnxRuntime:
    """On a CPU or through CUDA."""

    def __init__(
        self, path: Path, device: str = "cpu", threads: int | None = None, *, change_layout: bool = True
    ) -> None:
        options = onnxruntime.SessionOptions()
        if not change_layout:
            options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
        # Its default, 0, counts physical cores, but ignores a CPU mask.
        if not threads and permitted_cores() < (os.cpu_count() or 0):
            threads = permitted_cores()
        options.intra_op_num_threads = threads or 0
        options.log_severity_level = _FATAL_ONLY
        # Idle workers would otherwise spin after each run, on cores that decoding and other requests need.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        self._session = _on_cuda(path, options) if device == "cuda" else _on_cpu(path, options)
        self.metadata = ModelMetadata.from_properties(self._session.get_modelmeta().custom_metadata_map, path)
        self.description = f"onnxruntime {device}"
        if device == "cuda":
            self._try_cuda()

    def predict(self, rgb: Image, thermal: Image) -> Density:
        maps = self._session.run(self.metadata.map_names, graph_inputs(self.metadata, rgb, thermal))
        return np.concatenate(maps, axis=1)

    def _try_cuda(self) -> None:
        """A missing cuDNN kernel shows only when a convolution runs."""
        width, height = self.metadata.sizes.smallest if self.metadata.sizes else (64, 64)
        try:
            self.predict(*np.zeros((2, 1, height, width, 3), np.uint8))
        except Exception as error:
            raise UnavailableError(f"ONNX Runtime failed on the GPU ({error}). {_CUDA_FIX}") from error


def _on_cpu(path: Path, options: onnxruntime.SessionOptions) -> onnxruntime.InferenceSession:
    try:
        return onnxruntime.InferenceSession(path, options, providers=[_CPU])
    except Exception as error:  # ONNX Runtime's errors share no narrower base class.
        raise HeatcountError(f"{path} is not a usable ONNX model. Copy or export it again. ({error})") from error


def _on_cuda(path: Path, options: onnxruntime.SessionOptions) -> onnxruntime.InferenceSession:
    """Left to itself, ONNX Runtime moves to the CPU without raising, both when it loads and when it runs."""
    if gpu_name() is None:
        raise UnavailableError("There is no CUDA device. Check NVIDIA's driver, or use --device cpu.")
    if _CUDA not in onnxruntime.get_available_providers():
        raise UnavailableError("This ONNX Runtime is built without CUDA. Export a TensorRT plan, or use --device cpu.")
    try:
        with redirect_stdout(sys.stderr):
            onnxruntime.preload_dlls()
            session = onnxruntime.InferenceSession(path, options, providers=[(_CUDA, _CUDA_OPTIONS), _CPU])
    except Exception as error:
        raise UnavailableError(f"ONNX Runtime cannot load {path} on the GPU ({error}). {_CUDA_FIX}") from error
    if _CUDA not in session.get_providers():
        raise UnavailableError(f"ONNX Runtime's CUDA provider did not load. {_CUDA_FIX}")
    session.disable_fallback()
    return session
