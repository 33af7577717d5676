"""What every interface of one server shares: its models, its queue of counts, its jobs and its cameras."""

import time
from collections.abc import Callable, Mapping
from pathlib import Path
from threading import Thread

from heatcount.errors import HeatcountError
from heatcount.imaging.decoding import ImageSource
from heatcount.inference.counter import Counter
from heatcount.inference.regions import RegionSource
from heatcount.inference.result import CountResult
from heatcount.serve.jobs.evaluations import Evaluations
from heatcount.serve.jobs.job_queue import JobQueue
from heatcount.serve.live.cameras import LiveCameras
from heatcount.serve.live.site import Site
from heatcount.serve.logs import log
from heatcount.serve.metrics import Metrics
from heatcount.serve.model_registry import ModelRegistry, warm_up
from heatcount.serve.settings import MAX_QUEUE, EvaluationSettings
from heatcount.serve.teaching.frame_sets import FrameSets
from heatcount.serve.teaching.stored_models import StoredModels
from heatcount.serve.work_queue import WorkQueue


class Service:
    """The first of `counters` answers requests that name no model. `max_batch` is by default 1 on a CPU, 8 on a GPU."""

    def __init__(
        self, counters: Mapping[str, Counter], max_queue: int = MAX_QUEUE, max_batch: int | None = None
    ) -> None:
        self.metrics = Metrics()
        self.counters = ModelRegistry(counters, self.metrics, max_batch)
        largest_batch = max(self.counters.batch_size(counter) for counter in counters.values())
        # One batch is decoded while another is in the network; more workers would only add memory.
        self.queue = WorkQueue(2 * largest_batch, max_queue, self.metrics)
        self.evaluations: Evaluations | None = None
        self.stored_models: StoredModels | None = None
        self.sets: FrameSets | None = None
        self.load_model: Callable[[str], Counter] = Counter
        """Opens a model's file as the others were opened. Set it before `open_evaluations`."""
        self.live: LiveCameras | None = None
        """None for a server without a site."""
        self.not_ready: str | None = "The models are warming up."
        self.failure: HeatcountError | None = None
        self._starter = Thread(target=self._start, name="warm-up")

    @property
    def default(self) -> str:
        """The name of the model that answers requests which name none."""
        return self.counters.default

    @default.setter
    def default(self, name: str) -> None:
        """Takes effect for the requests that come after."""
        self.counters.set_default(name)

    @property
    def jobs(self) -> JobQueue | None:
        """None for a server without a state folder."""
        return self.evaluations.queue if self.evaluations else None

    def open_evaluations(self, settings: EvaluationSettings) -> None:
        """Open the state folder, for jobs of every kind, stored models and sets of frames."""
        evaluations = Evaluations(settings, self.counters)
        evaluations.queue.service = self
        folder = evaluations.queue.state.path
        sets = FrameSets(folder, settings.max_sets_mb)
        self.stored_models = StoredModels(folder, self)
        self.stored_models.load()
        self.sets = sets
        self.evaluations = evaluations

    def open_site(self, site: Site, folder: Path, load_model: Callable[[str], Counter] = Counter) -> None:
        """Its cameras start once the models are ready, and keep their history in `folder`."""
        self.live = LiveCameras(site, folder, self.counters, self.metrics, load_model)

    def counter(self, name: str | None) -> Counter:
        """The default for None. An unknown name is refused with 404."""
        return self.counters.choose(name)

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
        """Raises if a model failed its first count."""
        self._starter.join()
        if self.failure:
            raise self.failure

    def close(self) -> None:
        """Let the work that has begun end."""
        self._starter.join()
        if self.live:
            self.live.close()
        self.queue.close()
        if self.evaluations:
            self.evaluations.close()
        for store in (self.stored_models, self.sets):
            if store:
                store.close()

    def _start(self) -> None:
        started = time.monotonic()
        for name, counter in self.counters.snapshot().items():
            try:
                warm_up(counter)
            except Exception as error:
                log.exception("warm-up failed", extra={"model": name})
                self.not_ready = f"The model '{name}' failed its first count: {error}"
                self.failure = HeatcountError(self.not_ready)
                return
        if self.evaluations:
            self.evaluations.start()
        if self.live:
            self.live.start()
        self.not_ready = None
        log.info("ready", extra={"ms": round(1000 * (time.monotonic() - started))})
