"""A frozen backbone's features on disk. Files are named after their content, so any runs can share a folder."""

import hashlib
import io
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from heatcount.errors import HeatcountError
from heatcount.files import write_bytes

# Raise it when the same weights would give other features. Older files are then never found.
_FORMAT_VERSION = 1
_NAME_LENGTH = 32


@dataclass(frozen=True)
class FeatureCache:
    """One file for each image, found by a hash of its pixels, the backbone's weights and the precision."""

    folder: Path
    bfloat16: bool = False
    """Compute in mixed precision."""

    def file_for(self, image: Tensor, compute: Callable[[Tensor], Tensor], weights_hash: str) -> Path:
        """The `.npy` file of a normalised `[3, height, width]` image: float16, `[rows, columns, channels]`."""
        digest = hashlib.sha256(f"{_FORMAT_VERSION} {weights_hash} {self.bfloat16} {tuple(image.shape)}".encode())
        digest.update(image.permute(1, 2, 0).contiguous().cpu().numpy().data)
        path = self.folder / f"{digest.hexdigest()[:_NAME_LENGTH]}.npy"
        if not path.exists():
            with torch.no_grad(), torch.autocast(image.device.type, torch.bfloat16, enabled=self.bfloat16):
                features = compute(image[None])[0]
            self._write(path, features.permute(1, 2, 0).half().contiguous().cpu().numpy())
        return path

    def clear(self) -> None:
        """Remove the features, and the folder unless somebody has put other files there."""
        for path in self.folder.glob(f"{'[0-9a-f]' * _NAME_LENGTH}.npy"):
            path.unlink()
        if self.folder.is_dir() and not any(self.folder.iterdir()):
            self.folder.rmdir()

    def _write(self, path: Path, features: np.ndarray) -> None:
        # Writing straight to a file, NumPy would lose the system's reason for a failure.
        content = io.BytesIO()
        np.save(content, features)
        try:
            write_bytes(path, content.getvalue())
        except OSError as error:
            raise HeatcountError(
                f"Features cannot be cached in {self.folder}: {error.strerror}. Each image takes about "
                f"{features.nbytes / 1e6:.1f} MB. Make room and resume; what is cached so far is kept."
            ) from error
