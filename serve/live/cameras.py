"""A server's site: its cameras, with their history and everything that they report to."""

import sqlite3
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from itertools import product
from pathlib import Path

from heatcount.bundled import SHIPPED_MODELS
from heatcount.errors import HeatcountError
from heatcount.imaging.camera_settings import CameraSettings
from heatcount.inference.counter import Counter
from heatcount.pipeline.moment import PairCounter
from heatcount.serve.live.alerts import Alerts
from heatcount.serve.live.camera import DatedPair, LiveCamera
from heatcount.serve.live.counting_server import CountingServer
from heatcount.serve.live.events import Events
from heatcount.serve.live.gauges import CameraGauges
from heatcount.serve.live.history import History
from heatcount.serve.live.layout import json_digest
from heatcount.serve.live.mqtt import Mqtt
from heatcount.serve.live.region_ids import KnownRegions
from heatcount.serve.live.scheduler import Scheduler
from heatcount.serve.live.site import CameraConfig, SiteConfig, at_line, beside
from heatcount.serve.live.site_watcher import SiteWatcher
from heatcount.serve.live.status import AlertEvent, CameraStatus, Listener
from heatcount.serve.live.store import Saved, open_database, saved_cameras
from heatcount.serve.live.webhook import Webhook
from heatcount.serve.logs import log
from heatcount.serve.metrics import Metrics
from heatcount.serve.models.promotions import Promotions
from heatcount.serve.models.registry import ModelRegistry
from heatcount.serve.models.store import StoredModels
from heatcount.serve.problems import RefusedError

# Requests that may be on their way to a counting server at once.
_MOST_REMOTE_COUNTS = 32


class LiveSite:
    """`Service.live`. Its methods may be called from any thread. An unknown camera is refused with 404."""

    def __init__(
        self, site: SiteConfig, folder: Path, models: ModelRegistry, metrics: Metrics, stored: StoredModels | None
    ) -> None:
        """`folder` holds what is stored. A model's file that the site names is opened, and joins the `models`."""
        self._site = site
        self._models = models
        self._remote = CountingServer(site.counting) if site.counting else None
        self._stored = None if self._remote else stored
        self._loaded: dict[str, str] = {}
        self._watcher = SiteWatcher(site.file.path, site.stamp, self._apply) if site.file else None
        site_models = {name: self._site_model(site, config) for name, config in site.cameras.items()}
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._database = open_database(folder / "cameras.sqlite")
        self.events = Events()
        self.history = History(self._database, site.retention)
        self._webhook: Webhook | None = None
        if site.webhook:
            self._webhook = Webhook(site.webhook, self._database, folder / "webhook-secret")
        self._mqtt = Mqtt(site.mqtt, site.mqtt_password) if site.mqtt else None
        outputs: list[Listener | None] = [self.events, self.history, self._mqtt, self._webhook, _Log()]
        self._listeners = [listener for listener in outputs if listener]
        # Another server has these counts in its own metrics.
        self._on_count = None if self._remote else metrics.counted
        self.cameras = {name: self._new_camera(config, site_models[name]) for name, config in site.cameras.items()}
        """In the site file's order. It is replaced whole, and never changed."""
        # One batch is decoded while another is in the network.
        local_workers = 2 * max(map(models.batch_size, models.values()))
        workers = _MOST_REMOTE_COUNTS if self._remote else local_workers
        self._scheduler = Scheduler(workers)
        gauges = CameraGauges(lambda: self.cameras, self.history, self._webhook, self._mqtt, self._watcher)
        metrics.registry.register(gauges)

    def start(self) -> None:
        """Returns at once."""
        self.history.start()
        if self._webhook:
            self._webhook.start()
        if self._mqtt:
            self._mqtt.start(self.statuses())
        self._clear_alerts_of_former_cameras()
        self._scheduler.add(list(self.cameras.values()))
        if self._watcher:
            self._watcher.start()

    def close(self) -> None:
        """Stop the cameras, and store what is left."""
        self.events.end()
        if self._watcher:
            self._watcher.close()
        self._scheduler.close()
        for part in (self._mqtt, self._webhook, self._remote, self.history):
            if part:
                part.close()
        self._database.close()

    def reload(self) -> None:
        """Read the site file again. New cameras start, changed ones restart, and the others count on undisturbed."""
        if self._watcher is None:
            raise RefusedError(409, "The demo cameras have no site file to read again.")
        self._watcher.reload()

    def problems(self) -> list[str]:
        """What is wrong with the site as a whole: its file, its deliveries or its history."""
        problems = [part.problem for part in (self._watcher, self._webhook, self._mqtt) if part and part.problem]
        if cause := self.history.problem:
            problems.append(f"The history cannot be written: {cause}.")
        return problems

    def known_regions(self, camera: str) -> KnownRegions:
        """Every region that it has had. A camera that was removed is known for as long as its history is."""
        if camera not in self.cameras and self.history.has_camera(camera):
            return Saved(self._database, camera).get("known_regions") or {}
        return self.camera(camera).choices.known_regions

    def camera(self, name: str) -> LiveCamera:
        """The camera of that name."""
        cameras = self.cameras
        if name not in cameras:
            raise RefusedError(404, f"There is no camera '{name}'. Choose from: {', '.join(cameras)}.")
        return cameras[name]

    def statuses(self) -> list[CameraStatus]:
        """Every camera's, in the site file's order."""
        return [camera.status for camera in self.cameras.values()]

    def latest_pair(self, camera: str) -> DatedPair | None:
        """Its newest decoded, aligned `pair`, with that pair's UTC `time`. None unless the camera is live."""
        return self.camera(camera).latest_pair()

    def promote(self, camera: str, model: str | None) -> None:
        """From its next count on, and after a restart. `model` is a name in the registry, or None for the site file's.

        A camera for which the site file names none follows the registry's default, whatever that is at each count.
        """
        self._promotions(camera).promote(model, self._promotion_key(camera))

    def roll_back(self, camera: str) -> None:
        """Undo its last promotion."""
        self._promotions(camera).roll_back(self._promotion_key(camera))

    def can_roll_back(self, camera: str) -> bool:
        """Whether it has an earlier model to go back to."""
        return bool(self._stored and self._stored.promotions.rollback_target(self._promotion_key(camera)))

    def _apply(self, site: SiteConfig) -> None:
        if replace(site, cameras={}, file=None) != replace(self._site, cameras={}, file=None):
            raise RefusedError(409, "Only `cameras` can change while the server runs. Restart it for the rest.")
        kept = {name: each for name, each in self.cameras.items() if each.config == site.cameras.get(name)}
        configs = [config for name, config in site.cameras.items() if name not in kept]
        # All that the file can get wrong comes before the first change.
        site_models = [self._site_model(site, config) for config in configs]
        for config in configs:
            if self._stored:
                self._stored.check_promoted(self._promotion_key(config.name), config.keys.model)
        stopped = [camera for name, camera in self.cameras.items() if name not in kept]
        self._scheduler.remove(stopped)
        for camera in stopped:
            if camera.name not in site.cameras:
                self._forget(camera)
        started = list(map(self._new_camera, configs, site_models))
        running = kept | {camera.name: camera for camera in started}
        self.cameras = {name: running[name] for name in site.cameras}
        for camera in started:
            for listener in self._listeners:
                listener.on_status(camera.status, is_new_state=True)
        self._scheduler.add(started)

    def _clear_alerts_of_former_cameras(self) -> None:
        """Of those that left the site file while the server was stopped."""
        for name in saved_cameras(self._database):
            if name not in self.cameras:
                saved = Saved(self._database, name)
                alerts = Alerts.restored(0, saved.get("raised"))
                status = CameraStatus(name=name, state="offline", time=datetime.now(UTC), every=1)
                events = alerts.clear_removed(status)
                for event, listener in product(events, self._listeners):
                    listener.on_alert(event)
                if events:
                    # On a full disk, the next start repeats the all-clears.
                    with suppress(sqlite3.Error):
                        saved.put(raised={})

    def _promotions(self, camera: str) -> Promotions:
        self.camera(camera)
        if self._stored is None:
            cause = "Another server counts this site" if self._remote else "This server has no state folder"
            raise RefusedError(409, f"{cause}. Name the camera's model in the site file.", "name")
        return self._stored.promotions

    def _promotion_key(self, camera: str) -> str:
        """A demo camera's promotion must not pass to a real camera of its name."""
        return camera if self._site.file else f"demo/{camera}"

    def _new_camera(self, config: CameraConfig, site_model: str | None) -> LiveCamera:
        saved = Saved(self._database, config.name)
        if self._stored is None:
            return LiveCamera(config, self._counter, self._listeners, saved, lambda: site_model, self._on_count)
        promotions = self._stored.promotions
        key = self._promotion_key(config.name)
        promotions.add_camera(key, site_model, config.keys.model)
        # Version 1 of this database held the camera's model too.
        if former := saved.get("model"):
            if former["over"] == json_digest(site_model):
                promotions.adopt(key, former["value"])
            saved.put(model=None)
        self._stored.check_promoted(key, config.keys.model)
        promotions.restore(key)
        return LiveCamera(
            config, self._counter, self._listeners, saved, lambda: promotions.current(key), self._on_count
        )

    def _counter(self, model: str | None, settings: CameraSettings) -> PairCounter:
        if self._remote:
            return self._remote.counter(model, settings)
        return self._models.choose(model).with_settings(settings)

    def _forget(self, camera: LiveCamera) -> None:
        camera.retire()
        self.events.on_removed(camera.name)
        if self._mqtt:
            self._mqtt.forget(camera.name)
        if self._stored:
            self._stored.promotions.remove_camera(self._promotion_key(camera.name))

    def _site_model(self, site: SiteConfig, config: CameraConfig) -> str | None:
        """The name in the registry of the model that the site file gives the camera."""
        model = config.keys.model
        if model is None or model in self._models or self._remote or site.file is None:
            return model
        load_model = self._stored.load_model if self._stored else Counter
        source = model
        with at_line(site.file, "cameras", config.name, "model"):
            if model not in SHIPPED_MODELS:
                source = str(beside(site.file, model).resolve())
                if not Path(source).exists():
                    names = ", ".join(self._models)
                    raise HeatcountError(f"There is no file {source}. Give a model's file, or one of: {names}.")
            if source not in self._loaded:
                name = Path(source).stem
                if name in self._models:
                    name = f"{name}-{config.name}"
                self._models.add(name, load_model(source))
                self._loaded[source] = name
        return self._loaded[source]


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
