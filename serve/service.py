"""What every interface of one server shares: its models, its queue and its evaluation jobs."""

import copy
import time
from collections.abc import Mapping
from threading import Thread

import numpy as np

from heatcount.counter import Counter, CountResult
from heatcount.errors import HeatcountError
from heatcount.images import ImageSource
from heatcount.regions import RegionSource
from heatcount.serve.batching import BatchingRuntime
from heatcount.serve.jobs.evaluations import Evaluations
from heatcount.serve.logs import log
from heatcount.serve.metrics import Metrics
from heatcount.serve.problems import RefusedError
from heatcount.serve.settings import GPU_BATCH, MAX_QUEUE, EvaluationSettings
from heatcount.serve.work_queue import WorkQueue

_WARM_UP_SHAPE = (512, 640)


class Service:
    """The first of `counters` answers requests that name no model. `max_batch` is by default 1 on a CPU, 8 on a GPU."""

    def __init__(
        self, counters: Mapping[str, Counter], max_queue: int = MAX_QUEUE, max_batch: int | None = None
    ) -> None:
        self.metrics, self.default = Metrics(), next(iter(counters))
        batches = {name: max_batch or _gainful_batch(counter) for name, counter in counters.items()}
        self.counters = {name: self._shared(name, counter, batches[name]) for name, counter in counters.items()}
        # One batch is decoded while another is in the network; more workers would only add memory.
        self.queue = WorkQueue(2 * max(batches.values()), max_queue, self.metrics)
        self.evaluations: Evaluations | None = None
        self.not_ready: str | None = "The models are warming up."
        self.failure: HeatcountError | None = None
        self._starter = Thread(target=self._start, name="warm-up")

    def open_evaluations(self, settings: EvaluationSettings) -> None:
        self.evaluations = Evaluations(settings, self.counters)

    def counter(self, name: str | None) -> Counter:
        if name is not None and name not in self.counters:
            raise RefusedError(404, f"There is no model '{name}'. Choose from: {', '.join(self.counters)}.", "model")
        return self.counters[name or self.default]

    def count(
        self,
        counter: Counter,
        rgb: ImageSource | None,
        thermal: ImageSource | None,
        regions: RegionSource | None = None,
    ) -> CountResult:
        """To be called by work that was given to `queue`, with one of this service's counters."""
        result = counter.count(rgb, thermal, regions=regions)
        self.metrics.counted(result)
        return result

    def start(self) -> None:
        """Returns at once, so that liveness can be asked while a large model warms up."""
        self._starter.start()

    def wait_until_ready(self) -> None:
        self._starter.join()
        if self.failure:
            raise self.failure

    def close(self) -> None:
        self._starter.join()
        self.queue.close()
        if self.evaluations:
            self.evaluations.close()

    def _start(self) -> None:
        started = time.monotonic()
        for name, counter in self.counters.items():
            try:
                counter.count(thermal=np.zeros(_WARM_UP_SHAPE, np.uint8))
            except Exception as error:
                log.exception("warm-up failed", extra={"model": name})
                self.not_ready = f"The model '{name}' failed its first count: {error}"
                self.failure = HeatcountError(self.not_ready)
                return
        if self.evaluations:
            self.evaluations.start()
        self.not_ready = None
        log.info("ready", extra={"ms": round(1000 * (time.monotonic() - started))})

    def _shared(self, name: str, counter: Counter, max_batch: int) -> Counter:
        shared = copy.copy(counter)
        shared.runtime = BatchingRuntime(counter.runtime, max_batch, self.metrics.batch_size.labels(name).observe)
        shared.name = name
        return shared


def _gainful_batch(counter: Counter) -> int:
    """One pair already fills a CPU's cores."""
    return 1 if counter.runtime.description.endswith("cpu") else GPU_BATCH
