"""What an operator sets."""

from dataclasses import dataclass
from pathlib import Path

MAX_BODY_MB = 200
MAX_QUEUE = 16
GPU_BATCH = 8


@dataclass(frozen=True)
class EvaluationSettings:
    state_dir: Path
    data_roots: tuple[Path, ...] = ()
    """Folders under these may be evaluated in place."""
    max_upload_mb: int = 4000
    max_unpacked_mb: int = 8000
    max_jobs: int = 100
    """Queued or running at once."""
    keep_days: float = 7
