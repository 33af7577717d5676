"""What every interface of one server shares: its models, its queue of counts, its jobs and its cameras."""

import time
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from threading import Thread

from heatcount.errors import HeatcountError
from heatcount.imaging.decoding import ImageSource
from heatcount.inference.counter import Counter
from heatcount.inference.regions import RegionSource
from heatcount.inference.result import CountResult
from heatcount.serve.jobs.evaluations import Evaluations
from heatcount.serve.jobs.job_queue import JobQueue
from heatcount.serve.jobs.kind import JobResources
from heatcount.serve.jobs.registry import JOB_KINDS
from heatcount.serve.live.cameras import LiveSite
from heatcount.serve.live.site import SiteConfig
from heatcount.serve.logs import log
from heatcount.serve.metrics import Metrics
from heatcount.serve.models.registry import ModelRegistry, warm_up
from heatcount.serve.models.store import StoredModels
from heatcount.serve.sets.frame_sets import FrameSets
from heatcount.serve.settings import MAX_QUEUE, StateSettings
from heatcount.serve.state_folder import StateFolder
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
        self.state: StateFolder | None = None
        """None for a server that stores nothing. So are its `jobs`, `evaluations`, `stored_models` and `sets`."""
        self.jobs: JobQueue | None = None
        self.evaluations: Evaluations | None = None
        self.stored_models: StoredModels | None = None
        self.sets: FrameSets | None = None
        self._job_resources: JobResources | None = None
        self.live: LiveSite | None = None
        """None for a server without a site."""
        self.not_ready: str | None = "The models are warming up."
        self.failure: HeatcountError | None = None
        self._starter = Thread(target=self._start, name="warm-up")

    @property
    def default(self) -> str:
        """The name of the model that answers requests which name none."""
        return self.counters.default

    def open_state(self, settings: StateSettings, load_model: Callable[[str], Counter] = Counter) -> None:
        """For jobs, stored models and sets of frames. `load_model` opens a model's file as the others were opened."""
        roots = tuple(root.expanduser().resolve() for root in settings.data_roots)
        for root in roots:
            if not root.is_dir():
                raise HeatcountError(f"The data root {root} is not a folder. Change --data-root.")
        state = StateFolder(settings.state_dir)
        settings = replace(settings, state_dir=state.path, data_roots=roots)
        models = StoredModels(state.path, self.counters, load_model)
        sets = FrameSets(state.path, settings.max_sets_mb)
        self._job_resources = JobResources(self.counters, models, sets)
        self.jobs = JobQueue(settings, [kind(settings, self._job_resources) for kind in JOB_KINDS])
        self.evaluations = Evaluations(self.jobs)
        self.state = state
        self.stored_models = models
        self.sets = sets

    def open_site(self, site: SiteConfig, folder: Path) -> None:
        """Its cameras start once the models are ready, and keep their history in `folder`."""
        self.live = LiveSite(site, folder, self.counters, self.metrics, self.stored_models)
        if self._job_resources:
            self._job_resources.live = self.live

    def counter(self, name: str | None) -> Counter:
        """The default for None. An unknown name is refused with 404."""
        return self.counters.choose(name)

    def count(
        self,
        counter: Counter,
        rgb: ImageSource | None,
        thermal: ImageSource | None,
        regions: RegionSource | None = None,
        scale: float | None = None,
    ) -> CountResult:
        """To be called by work that was given to `queue`, with one of this service's counters."""
        result = counter.count(rgb, thermal, regions=regions, scale=scale)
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
        for part in (self.live, self.queue, self.jobs, self.stored_models, self.sets, self.state):
            if part:
                part.close()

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
        if self.jobs:
            self.jobs.start()
        if self.live:
            self.live.start()
        self.not_ready = None
        log.info("ready", extra={"ms": round(1000 * (time.monotonic() - started))})
