"""Turning a camera's counts and states into alerts and all-clears."""

import secrets
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from heatcount.serve.live.layout import Layout
from heatcount.serve.live.site_schema import AlertRule
from heatcount.serve.live.status import Alert, AlertEvent, CameraStatus

_DOWN = "down"
# In seconds. A camera that has not connected by then is down, whatever its time-out.
_CONNECTING_PATIENCE = 30


@dataclass
class _Timers:
    """In seconds, on the clock that `Alerts.update` is given."""

    over_since: float | None = None
    last_over: float = 0
    under_since: float | None = None


class Alerts:
    """One camera's alerts. A limit's alert stays raised while the camera is down: nobody knows better."""

    def __init__(self, down_for: float, raised: Mapping[str, Alert] | None = None) -> None:
        """A camera is down after `down_for` seconds. `raised` are those that a restart found, by their keys."""
        self.raised = dict(raised or {})
        self._down_for = down_for
        self._timers: dict[str, _Timers] = {}

    def update(self, seconds: float, status: CameraStatus, layout: Layout) -> list[AlertEvent]:
        """What changes with this status. `seconds` is on any steady clock."""
        rules = {rule.key: rule for index, rule in enumerate(layout.alerts) if not layout.fault(index)}
        events = [self._down(seconds, status)]
        for key in self.raised.keys() - rules.keys() - {_DOWN}:
            events.append(self._clear(key, status, f"{status.name}: the limit was removed."))
        self._timers = {key: timers for key, timers in self._timers.items() if key in rules or key == _DOWN}
        for rule in rules.values():
            value = _value(rule, status, layout)
            if value is None:
                self._timers.pop(rule.key, None)
            elif rule.key in self.raised:
                events.append(self._watch_for_clear(seconds, rule, value, status))
            else:
                events.append(self._watch_for_excess(seconds, rule, value, status))
        return [event for event in events if event]

    def _watch_for_excess(
        self, seconds: float, rule: AlertRule, value: float, status: CameraStatus
    ) -> AlertEvent | None:
        timers = self._timers.setdefault(rule.key, _Timers())
        if value <= rule.above:
            # A count that hovers dips under the limit all the time. Only a deep or a long dip ends the hold.
            if value < rule.clear_level or seconds - timers.last_over >= rule.hold / 2:
                timers.over_since = None
            return None
        timers.last_over = seconds
        if timers.over_since is None:
            timers.over_since = seconds
        if seconds - timers.over_since < rule.hold:
            return None
        message = f"{_place(rule, status)} went over its limit of {rule.above:g} {_unit(rule)}."
        limit = {"region": rule.region, "above": rule.above, "unit": rule.unit}
        return self._raise(rule.key, status, value, kind="limit", message=message, **limit)

    def _watch_for_clear(
        self, seconds: float, rule: AlertRule, value: float, status: CameraStatus
    ) -> AlertEvent | None:
        timers = self._timers.setdefault(rule.key, _Timers())
        if value >= rule.clear_level and value > 0:
            timers.under_since = None
            return None
        if timers.under_since is None:
            timers.under_since = seconds
        if seconds - timers.under_since < rule.clear_seconds:
            return None
        message = f"{_place(rule, status)} is back under its limit of {rule.above:g} {_unit(rule)}."
        return self._clear(rule.key, status, message, value)

    def _down(self, seconds: float, status: CameraStatus) -> AlertEvent | None:
        """The hold time applies both ways, so that a camera which comes and goes raises one alert."""
        timers = self._timers.setdefault(_DOWN, _Timers())
        if status.state == "live":
            timers.over_since = None
            if timers.under_since is None:
                timers.under_since = seconds
            if _DOWN in self.raised and seconds - timers.under_since >= self._down_for:
                return self._clear(_DOWN, status, f"{status.name} is live again.")
            return None
        timers.under_since = None
        if timers.over_since is None:
            timers.over_since = seconds
        hold = self._down_for
        if status.state == "connecting":
            hold = max(hold, _CONNECTING_PATIENCE)
        if _DOWN in self.raised or seconds - timers.over_since < hold:
            return None
        message = f"{status.name} went down. {status.reason or 'It has not connected.'}"
        return self._raise(_DOWN, status, None, kind="down", message=message)

    def _raise(self, key: str, status: CameraStatus, value: float | None, **details: object) -> AlertEvent:
        self.raised[key] = Alert.model_validate({"id": secrets.token_hex(8), "since": status.time, **details})
        return _event(self.raised[key], "raised", status, value)

    def _clear(self, key: str, status: CameraStatus, message: str, value: float | None = None) -> AlertEvent:
        alert = self.raised.pop(key).model_copy(update={"message": message})
        if key != _DOWN:
            self._timers.pop(key, None)
        return _event(alert, "cleared", status, value)


def _event(alert: Alert, change: Literal["raised", "cleared"], status: CameraStatus, value: float | None) -> AlertEvent:
    fields = alert.model_dump()
    return AlertEvent(**fields, camera=status.name, status=change, time=status.time, state=status.state, value=value)


def _value(rule: AlertRule, status: CameraStatus, layout: Layout) -> float | None:
    """What the rule limits, in its unit. None while it is unknown."""
    if rule.region is not None:
        people = status.regions.get(rule.region)
        if people is None:
            return None
        return people.per_m2 if rule.unit == "per_m2" else people.count
    if rule.unit == "per_m2" and status.count is not None and layout.area_m2:
        return status.count / layout.area_m2
    return status.count


def _place(rule: AlertRule, status: CameraStatus) -> str:
    if rule.region:
        return f"{status.name}: {rule.region}"
    return status.name


def _unit(rule: AlertRule) -> str:
    return "people per m²" if rule.unit == "per_m2" else "people"
