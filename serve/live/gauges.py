"""What /metrics reports of the cameras. It is read at each scrape, so a count that is gone leaves no sample behind."""

from collections.abc import Callable, Iterator, Mapping
from typing import get_args

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from heatcount.serve.live.camera import LiveCamera
from heatcount.serve.live.history import WHOLE_FRAME, History
from heatcount.serve.live.mqtt import Mqtt
from heatcount.serve.live.site_watcher import SiteWatcher
from heatcount.serve.live.webhook import Webhook
from heatcount.sources.stream_pair import CameraState


class CameraGauges(Collector):
    """For a Prometheus registry."""

    def __init__(
        self,
        cameras: Callable[[], Mapping[str, LiveCamera]],
        history: History,
        webhook: Webhook | None,
        mqtt: Mqtt | None,
        site_watcher: SiteWatcher | None,
    ) -> None:
        self._cameras = cameras
        self._history = history
        self._webhook = webhook
        self._mqtt = mqtt
        self._site_watcher = site_watcher

    def collect(self) -> Iterator[Metric]:
        """The present values."""
        yield from self._of_statuses()
        yield from self._of_streams()
        is_failing = self._history.problem is not None
        yield GaugeMetricFamily("heatcount_history_failing", "1 while the history cannot be written.", is_failing)
        if self._webhook:
            yield GaugeMetricFamily("heatcount_webhook_waiting", "Alerts not yet accepted.", self._webhook.waiting)
            yield CounterMetricFamily("heatcount_webhook_failures", "Tries that failed.", self._webhook.failures)
            yield CounterMetricFamily("heatcount_webhook_dropped", "Alerts that were given up.", self._webhook.dropped)
            is_failing = self._webhook.problem is not None
            yield GaugeMetricFamily("heatcount_webhook_failing", "1 while alerts are not arriving.", is_failing)
        if self._site_watcher:
            is_failing = self._site_watcher.problem is not None
            yield GaugeMetricFamily("heatcount_site_file_failing", "1 while its changes are not in force.", is_failing)
        if self._mqtt:
            yield GaugeMetricFamily("heatcount_mqtt_connected", "1 while the broker is there.", self._mqtt.connected)

    def _of_statuses(self) -> Iterator[Metric]:
        description = "The steady count, while the camera is live. The whole frame's region is empty."
        people = GaugeMetricFamily("heatcount_people", description, labels=["camera", "region"])
        states = GaugeMetricFamily("heatcount_camera_state", "1 for the present state.", labels=["camera", "state"])
        alerts = GaugeMetricFamily("heatcount_camera_alerts", "Alerts that are raised.", labels=["camera"])
        impaired = GaugeMetricFamily("heatcount_camera_impaired", "1 while it may miss people.", labels=["camera"])
        for name, camera in self._cameras().items():
            status = camera.status
            counts = {WHOLE_FRAME: status.steady} | {region: each.steady for region, each in status.regions.items()}
            for region, count in counts.items():
                if count is not None:
                    people.add_metric([name, region], count)
            for state in get_args(CameraState):
                states.add_metric([name, state], state == status.state)
            alerts.add_metric([name], len(status.alerts))
            impaired.add_metric([name], status.impaired is not None)
        yield from (people, states, alerts, impaired)

    def _of_streams(self) -> Iterator[Metric]:
        labels = ["camera", "stream"]
        frames = CounterMetricFamily("heatcount_stream_frames", "Frames received.", labels=labels)
        connections = CounterMetricFamily("heatcount_stream_connections", "Connections tried.", labels=labels)
        for name, camera in self._cameras().items():
            for modality, stream in camera.streams.items():
                frames.add_metric([name, modality], stream.frames)
                connections.add_metric([name, modality], stream.connections)
        yield from (frames, connections)
