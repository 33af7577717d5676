"""One network run at a time, oldest request first, taking along whatever of the same shape is waiting."""

from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass, field
from threading import Condition

import numpy as np

from heatcount.imaging.pixels import Image
from heatcount.inference.density import Density
from heatcount.inference.runtimes import Runtime

# A batch of large frames would need more memory than any one of them, and gains nothing: one fills the device.
_MOST_PIXELS = 2048 * 2048


@dataclass(eq=False)
class _Waiting:
    rgb: Image
    thermal: Image
    density: Future[Density] = field(default_factory=Future)


class BatchingRuntime:
    """Nobody waits for a batch to fill: it is whatever came while the last one ran."""

    def __init__(self, runtime: Runtime, max_batch: int, on_batch: Callable[[int], None]) -> None:
        self.metadata, self.description = runtime.metadata, runtime.description
        self._runtime, self._max_batch, self._on_batch = runtime, max_batch, on_batch
        self._waiting: list[_Waiting] = []
        self._changed, self._busy = Condition(), False

    def predict(self, rgb: Image, thermal: Image) -> Density:
        mine = _Waiting(rgb, thermal)
        with self._changed:
            self._waiting.append(mine)
            self._changed.wait_for(lambda: mine.density.done() or (not self._busy and self._waiting[0] is mine))
            if mine.density.done():
                return mine.density.result()
            room = max(1, min(self._max_batch // len(rgb), _MOST_PIXELS // rgb[..., 0].size))
            batch = [each for each in self._waiting if each.rgb.shape == rgb.shape][:room]
            self._waiting = [each for each in self._waiting if each not in batch]
            self._busy = True
        try:
            self._run(batch)
        finally:
            with self._changed:
                self._busy = False
                self._changed.notify_all()
        return mine.density.result()

    def _run(self, batch: list[_Waiting]) -> None:
        self._on_batch(len(batch))
        try:
            densities = self._runtime.predict(
                np.concatenate([each.rgb for each in batch]), np.concatenate([each.thermal for each in batch])
            )
            for each, density in zip(batch, np.split(densities, len(batch)), strict=True):
                each.density.set_result(density)
        except Exception as error:
            for each in batch:
                each.density.set_exception(error)
