"""ONNX files on ONNX Runtime's CPU provider."""

import os
from pathlib import Path

import onnxruntime

from heatcount.density import Density
from heatcount.errors import HeatcountError
from heatcount.images import Image
from heatcount.metadata import ModelMetadata

_FATAL_ONLY = 4


class OnnxRuntime:
    def __init__(self, path: Path, device: str = "cpu", threads: int | None = None) -> None:
        if device != "cpu":
            raise HeatcountError(f"{path} is an ONNX file, which runs on the CPU. For '{device}', use its checkpoint.")
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads or _permitted_threads()
        options.log_severity_level = _FATAL_ONLY
        # Idle workers would otherwise spin after each run, on cores that decoding and other requests need.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        try:
            self._session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
        except Exception as error:  # ONNX Runtime's errors share no narrower base class.
            raise HeatcountError(f"{path} is not a usable ONNX model. Copy or export it again. ({error})") from error
        self.metadata = ModelMetadata.from_properties(self._session.get_modelmeta().custom_metadata_map, path)
        self.description = "onnxruntime cpu"

    def predict(self, rgb: Image, thermal: Image) -> Density:
        return self._session.run(["density"], {"rgb": rgb, "thermal": thermal})[0]


def _permitted_threads() -> int:
    """ONNX Runtime's default (0) ignores a CPU mask, as a job scheduler or `taskset` sets it."""
    permitted = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else 0
    return permitted if permitted < (os.cpu_count() or 0) else 0
