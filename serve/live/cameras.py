"""A server's site: its cameras, with their history and everything that they report to."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from filelock import FileLock, Timeout

from heatcount.bundled import BUNDLED_NAME, LARGE_NAME
from heatcount.errors import HeatcountError
from heatcount.inference.counter import Counter
from heatcount.serve.live.camera import LiveCamera, Shot
from heatcount.serve.live.counting import Counting, LocalCounting, RemoteCounting
from heatcount.serve.live.events import Events
from heatcount.serve.live.gauges import CameraGauges
from heatcount.serve.live.history import History
from heatcount.serve.live.mqtt import Mqtt
from heatcount.serve.live.scheduler import Scheduler
from heatcount.serve.live.site import CameraSetup, Site, at_line, beside
from heatcount.serve.live.status import AlertEvent, CameraStatus, Listener
from heatcount.serve.live.store import Saved, open_database
from heatcount.serve.live.webhook import Webhook
from heatcount.serve.logs import log
from heatcount.serve.metrics import Metrics
from heatcount.serve.model_registry import ModelRegistry
from heatcount.serve.problems import RefusedError

# Requests that may be on their way to a counting server at once.
_MOST_REMOTE_COUNTS = 32


class LiveCameras:
    """`Service.live`. Its methods may be called from any thread. An unknown camera is refused with 404."""

    def __init__(
        self,
        site: Site,
        folder: Path,
        models: ModelRegistry,
        metrics: Metrics,
        load_model: Callable[[str], Counter] = Counter,
    ) -> None:
        """`folder` holds what is stored. `load_model` opens a model file that the site names, to join `models`."""
        self._models = models
        self._remote = RemoteCounting(site.counting) if site.counting else None
        self._loaded: dict[str, str] = {}
        setups = [self._with_model_name(site, setup, load_model) for setup in site.cameras.values()]
        self._lock = _hold(folder)
        self._database = open_database(folder / "cameras.sqlite")
        self.events = Events()
        self.history = History(self._database, site.retention)
        self._webhook: Webhook | None = None
        if site.webhook:
            self._webhook = Webhook(site.webhook, self._database, folder / "webhook-secret")
        self._mqtt = Mqtt(site.mqtt, site.mqtt_password) if site.mqtt else None
        outputs: list[Listener | None] = [self.events, self.history, self._mqtt, self._webhook, _Log()]
        listeners = [listener for listener in outputs if listener]
        counting: Counting = self._remote or LocalCounting(models.choose, metrics.counted)
        self.cameras = {
            setup.name: LiveCamera(setup, counting, listeners, Saved(self._database, setup.name)) for setup in setups
        }
        if self._remote:
            workers = min(len(setups), _MOST_REMOTE_COUNTS)
        else:
            # One batch is decoded while another is in the network.
            workers = 2 * max(map(models.batch_size, models.values()))
        self._scheduler = Scheduler(list(self.cameras.values()), workers)
        metrics.registry.register(CameraGauges(self.cameras, self.history, self._webhook, self._mqtt))

    def start(self) -> None:
        """Returns at once. By now the registry must hold every model that a camera was switched to."""
        for camera in self.cameras.values():
            chosen = camera.choices.chosen_model
            if chosen and (self._remote or chosen not in self._models):
                log.warning("The model '%s' is gone, so '%s' goes back to the site file's.", chosen, camera.name)
                camera.choices.chosen_model = None
        self.history.start()
        if self._webhook:
            self._webhook.start()
        if self._mqtt:
            self._mqtt.start(self.statuses())
        self._scheduler.start()

    def close(self) -> None:
        """Stop the cameras, and store what is left."""
        self.events.end()
        self._scheduler.close()
        for part in (self._mqtt, self._webhook, self._remote, self.history):
            if part:
                part.close()
        self._database.close()
        self._lock.release()

    def camera(self, name: str) -> LiveCamera:
        """The camera of that name."""
        if name not in self.cameras:
            raise RefusedError(404, f"There is no camera '{name}'. Choose from: {', '.join(self.cameras)}.")
        return self.cameras[name]

    def statuses(self) -> list[CameraStatus]:
        """Every camera's, in the site file's order."""
        return [camera.status for camera in self.cameras.values()]

    def latest_pair(self, camera: str) -> Shot | None:
        """Its newest decoded, aligned `pair`, with that pair's UTC `time`. None unless the camera is live."""
        return self.camera(camera).latest_pair()

    def set_model(self, camera: str, model: str | None) -> None:
        """From its next count on, and after a restart. `model` is a name in the registry, or None for the site file's.

        A camera for which the site file names none follows the registry's default, whatever that is at each count.
        """
        choices = self.camera(camera).choices
        if model is not None and self._remote:
            raise RefusedError(409, "Another server counts this site. Name its model in the site file.", "name")
        if model is not None and model not in self._models:
            raise RefusedError(404, f"There is no model '{model}'. Choose from: {', '.join(self._models)}.", "name")
        choices.choose_model(model)

    def cameras_using(self, model: str) -> list[str]:
        """The cameras that need that model: it was set for them, or the site file gives it to them to go back to.

        Those that only follow the default are not among them. A camera whose model is removed goes offline.
        """
        if self._remote:
            return []
        return [name for name, each in self.cameras.items() if model in (each.choices.model, each.choices.site_model)]

    def _with_model_name(self, site: Site, setup: CameraSetup, load_model: Callable[[str], Counter]) -> CameraSetup:
        """With a name from the registry in place of a model's file."""
        model = setup.keys.model
        if model is None or model in self._models or self._remote or site.file is None:
            return setup
        source = model
        with at_line(site.file, "cameras", setup.name, "model"):
            if model not in (BUNDLED_NAME, LARGE_NAME):
                source = str(beside(site.file, model).resolve())
                if not Path(source).exists():
                    names = ", ".join(self._models)
                    raise HeatcountError(f"There is no file {source}. Give a model's file, or one of: {names}.")
            if source not in self._loaded:
                name = Path(source).stem
                if name in self._models:
                    name = f"{name}-{setup.name}"
                self._models.add(name, load_model(source))
                self._loaded[source] = name
        return replace(setup, keys=setup.keys.model_copy(update={"model": self._loaded[source]}))


class _Log:
    """A `Listener` that logs states and alerts."""

    def __init__(self) -> None:
        self._lost: dict[str, set[str]] = {}

    def on_status(self, status: CameraStatus, is_new_state: bool) -> None:
        details = {"camera": status.name, "state": status.state}
        if is_new_state and status.reason:
            log.warning("'%s' is %s. %s", status.name, status.state, status.reason, extra=details)
        elif is_new_state:
            log.info("'%s' is %s.", status.name, status.state, extra=details)
        lost = {warning.code: warning.message for warning in status.warnings if warning.code.endswith("_lost")}
        for code in lost.keys() - self._lost.get(status.name, set()):
            log.warning(lost[code], extra=details)
        self._lost[status.name] = set(lost)

    def on_alert(self, event: AlertEvent) -> None:
        log.warning(event.message, extra={"camera": event.camera, "alert": event.id, "status": event.status})


def _hold(folder: Path) -> FileLock:
    """Two servers would count every frame twice, and send every alert twice."""
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    lock = FileLock(folder / "lock", thread_local=False)
    try:
        lock.acquire(blocking=False)
    except Timeout:
        raise HeatcountError(f"Another server runs cameras from {folder}. Stop it, or change --state-dir.") from None
    return lock
