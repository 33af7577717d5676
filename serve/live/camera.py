"""One running camera: from its streams to its status."""

import math
import sqlite3
import time
from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from threading import Lock
from typing import NamedTuple

from heatcount.errors import HeatcountError
from heatcount.imaging.camera_settings import CameraSettings
from heatcount.imaging.pair import Pair
from heatcount.imaging.reading import InputWarning
from heatcount.inference.result import CountResult
from heatcount.pipeline.camera import CameraPipeline
from heatcount.pipeline.moment import Moment, PairCounter
from heatcount.serve.live.alerts import Alerts
from heatcount.serve.live.choices import Choices
from heatcount.serve.live.layout import Layout
from heatcount.serve.live.site import CameraConfig
from heatcount.serve.live.status import CameraStatus, Listener, RegionPeople, utc_time
from heatcount.serve.live.store import Saved
from heatcount.serve.logs import log
from heatcount.sources.stream import LiveStream
from heatcount.sources.stream_pair import CameraState, StreamPair

# In seconds. Between rarer counts, the streams are still checked this often.
_LONGEST_CHECK_INTERVAL = 1.0
# In seconds. A count that nothing has confirmed for this long is withdrawn.
_STALLED = 30
_STALLED_REASON = f"No count has finished for {_STALLED} s. Is the machine overloaded?"
_OVERLOADED = InputWarning(
    "overloaded",
    "The machine cannot count this often. Raise `every`, run fewer cameras, or use `lite`, the fastest model.",
)
_SIZE_UNKNOWN = InputWarning(
    "region_size_unknown",
    "The regions are in the pixels of a thermal frame that has never arrived, and may be out of place. "
    "Give them the properties frame_width and frame_height.",
)

ChooseCounter = Callable[[str | None, CameraSettings], PairCounter]
"""From a model's name, or None for the default at that moment, to a counter with those settings."""


class DatedPair(NamedTuple):
    """A camera's decoded, aligned pair."""

    time: datetime
    """When it arrived, in UTC."""
    pair: Pair


class LiveCamera:
    """A `Scheduler` calls `check` in one thread at a time. Everything else may be used from any thread."""

    def __init__(
        self,
        config: CameraConfig,
        choose_counter: ChooseCounter,
        listeners: Sequence[Listener],
        saved: Saved,
        current_model: Callable[[], str | None] = lambda: None,
        on_count: Callable[[CountResult], None] | None = None,
    ) -> None:
        keys = config.keys
        self.name = config.name
        self.choices = Choices(config.name, config.layout, saved)
        self.streams = {
            name: LiveStream(each, keys.timeout, keys.frozen_after) for name, each in config.sources.items()
        }
        self.check_interval = keys.every / math.ceil(keys.every / _LONGEST_CHECK_INTERVAL)
        """In seconds."""
        self.last_pair: DatedPair | None = None
        """The last pair that was decoded, whatever has happened since."""
        self.result: CountResult | None = None
        """The last count, while the camera is live."""
        self.config = config
        self._choose_counter = choose_counter
        self._on_count = on_count
        self._pipeline = CameraPipeline(check_view=keys.check_obscured)
        self._current_model = current_model
        self._listeners = listeners
        self._saved = saved
        self._stream_pair = StreamPair(self.streams, keys.pair_tolerance, keys.check_obscured)
        self._stream_pair.frame_size = self.choices.drawn_size
        self._alerts = Alerts.restored(keys.down_for, saved.get("raised"))
        self._publishing = Lock()
        self._checked = time.monotonic()
        self._counted = -math.inf
        self._counted_frame = -math.inf
        self._counted_with: tuple[object, ...] = ()
        self.status = self._without_count("connecting", None, datetime.now(UTC))
        """The latest. It is replaced whole, and never changed."""
        self.status.alerts = list(self._alerts.raised.values())

    @property
    def model(self) -> str | None:
        """The name of its own model. None if it follows the server's default."""
        return self._current_model()

    def latest_pair(self) -> DatedPair | None:
        """The newest decoded, aligned pair, with its time. None unless the camera is live."""
        return self.last_pair if self.status.state == "live" else None

    def check(self) -> None:
        """Look at the streams, and count their newest pair if a count is due. A failure becomes the camera's state."""
        try:
            self._check()
        except HeatcountError as error:
            self._not_live("offline", f"It cannot be counted. {error}")
        except Exception as error:
            reason = f"Counting failed with {type(error).__name__}. The server's log has the cause."
            if reason != self.status.reason:
                log.exception("count failed", extra={"camera": self.name})
            self._not_live("offline", reason)
        self._checked = time.monotonic()

    def withdraw_stale_count(self) -> None:
        """For when `check` has not come back: a model that hangs must not leave its last count on show."""
        if time.monotonic() - self._checked >= _STALLED:
            self._not_live("offline", _STALLED_REASON)

    def retire(self) -> None:
        """After its last check, when it leaves the site: clear its alerts, which nothing else would."""
        with self._publishing:
            self.result = None
            self.status = self._without_count("offline", "It was removed from the site file.", datetime.now(UTC))
            events = self._alerts.clear_removed(self.status)
            for listener in self._listeners:
                listener.on_status(self.status, is_new_state=True)
                for event in events:
                    listener.on_alert(event)
            self._save_alerts()

    def _check(self) -> None:
        started = time.monotonic()
        model = self.model
        counter = self._choose_counter(model, self.config.settings)
        seen = self._stream_pair.observe(counter.camera_settings)
        if seen.pair is not None:
            self.last_pair = DatedPair(utc_time(seen.seconds), seen.pair)
        if seen.state != "live" or seen.pair is None:
            self._not_live(seen.state, seen.reason)
            return
        if self._stream_pair.frame_size:
            self.choices.note_frame_size(self._stream_pair.frame_size)
        layout = self.choices.layout
        is_due = started - self._counted >= self.config.keys.every - self.check_interval / 2
        # A change of any of these is shown at once, however rare the counts are.
        conditions = (layout, model, seen.lost)
        is_changed = self.status.state != "live" or self._counted_with != conditions
        is_late = started - self._checked > max(1, 2 * self.check_interval)
        is_new_frame = seen.seconds > self._counted_frame
        if is_new_frame and (is_due or is_changed or self._alerts.is_settling(self.status)):
            moment = self._pipeline.update(Moment(seen.seconds, seen.pair, counter, layout.regions))
            self._report(moment, layout, is_late)
            self._counted_frame = seen.seconds
            self._counted_with = conditions
            self._counted = started

    def _report(self, moment: Moment, layout: Layout, is_late: bool) -> None:
        result = moment.result
        if self._on_count:
            self._on_count(result)
        warnings = list(result.warnings)
        if is_late:
            warnings.append(_OVERLOADED)
        if layout.needs_frame_size:
            warnings.append(_SIZE_UNKNOWN)
        for fault in filter(None, map(layout.fault, range(len(layout.alerts)))):
            warnings.append(InputWarning("limit_unused", f"A limit is not in force. {fault}"))
        regions = {
            name: RegionPeople(
                **result.regions[name],
                steady=moment.steady_regions[name],
                steady_per_m2=layout.per_m2(moment.steady_regions[name], name),
                region_id=id,
            )
            for name, id in layout.region_ids.items()
        }
        status = CameraStatus(
            name=self.name,
            state="live",
            time=utc_time(moment.seconds),
            count=result.count,
            steady=moment.steady,
            steady_per_m2=layout.per_m2(moment.steady),
            impaired=moment.impaired,
            interval=result.interval,
            regions=regions,
            warnings=warnings,
            modality=moment.pair.modality,
            model=result.model,
            every=self.config.keys.every,
        )
        self._publish(status, layout, result)

    def _not_live(self, state: CameraState, reason: str | None) -> None:
        is_unchanged = state == self.status.state
        since = self.status.time if is_unchanged else datetime.now(UTC)
        self._publish(self._without_count(state, reason, since), self.choices.layout, None)

    def _without_count(self, state: CameraState, reason: str | None, since: datetime) -> CameraStatus:
        regions = {name: RegionPeople(region_id=id) for name, id in self.choices.layout.region_ids.items()}
        every = self.config.keys.every
        return CameraStatus(name=self.name, state=state, time=since, reason=reason, regions=regions, every=every)

    def _publish(self, status: CameraStatus, layout: Layout, result: CountResult | None) -> None:
        with self._publishing:
            present = status
            if not result:
                # A state that lasts keeps the time of its start, and an alert needs the time of the moment.
                present = status.model_copy(update={"time": datetime.now(UTC)})
            events = self._alerts.update(time.monotonic(), present, layout)
            status.alerts = list(self._alerts.raised.values())
            previous = self.status
            self.result = result
            self.status = status
            for listener in self._listeners:
                if status != previous:
                    listener.on_status(status, is_new_state=status.state != previous.state)
                for event in events:
                    listener.on_alert(event)
            # After the webhook has stored them: a crash in between repeats an alert, and never loses one.
            if events:
                self._save_alerts()

    def _save_alerts(self) -> None:
        try:
            self._saved.put(raised={key: alert.model_dump(mode="json") for key, alert in self._alerts.raised.items()})
        except sqlite3.Error as error:
            log.error("The alerts of '%s' cannot be saved: %s. A restart may repeat them.", self.name, error)
