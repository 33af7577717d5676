"""`adapt`, as a server's child process calls it."""

import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from heatcount.adaptation.budget import AdaptationProgress
from heatcount.adaptation.frames import CameraFrames
from heatcount.data.source import DataSource
from heatcount.errors import needs_extra

_PERCENT = 100


def adapt_for_server(
    report: Callable[[int, int, str, float | None], None],
    data: dict[str, Any],
    out: str,
    model: str,
    minutes: float,
    model_name: str | None = None,
) -> dict[str, Any]:
    """`data` is a `DataSource` as JSON. `report` takes the percent done, 100, the activity and the seconds left."""
    started = time.monotonic()
    report(0, _PERCENT, "Reading the frames", None)
    frames = CameraFrames.open(DataSource.model_validate(data))
    with needs_extra("train", "Adapting"):
        from heatcount.adaptation import pipeline

    def on_progress(progress: AdaptationProgress) -> None:
        whole = 60 * minutes if progress.seconds_left is None else progress.seconds + progress.seconds_left
        done = progress.seconds / whole
        report(min(int(_PERCENT * done), _PERCENT - 1), _PERCENT, progress.activity, progress.seconds_left)

    return pipeline.adapt(
        frames, Path(out), model, minutes, started=started, on_progress=on_progress, model_name=model_name
    )
