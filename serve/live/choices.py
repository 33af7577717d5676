"""What users choose for a camera while it runs: its regions, limits and model. They are kept over a restart.

A choice replaces the site file's value until that value is itself edited: the later change wins.
"""

import hashlib
import json
from dataclasses import replace
from threading import Lock
from typing import Any

from heatcount.console import notify
from heatcount.errors import HeatcountError
from heatcount.imaging.pixels import Size
from heatcount.inference.regions import regions_as_json
from heatcount.serve.live.layout import Layout, regions_or_none
from heatcount.serve.live.site_schema import AlertRule
from heatcount.serve.live.store import Saved


class Choices:
    """One camera's. Any thread may read or change them."""

    def __init__(self, camera: str, site_layout: Layout, site_model: str | None, saved: Saved) -> None:
        self.site_model = site_model
        self._camera = camera
        self._site_layout = site_layout
        self._saved = saved
        self._lock = Lock()
        regions = _digest(regions_as_json(site_layout.regions))
        alerts = _digest([rule.model_dump() for rule in site_layout.alerts])
        self._in_site_file = {"regions": regions, "size": regions, "alerts": alerts, "model": _digest(site_model)}
        self.chosen_model: str | None = self._load("model")
        """In place of the site file's."""
        self.drawn_size: Size | None = None
        """The resolution that the site file's regions are taken to be drawn at, where they state none."""
        if size := self._load("size"):
            self.drawn_size = (size[0], size[1])
            self._site_layout = site_layout.drawn_at(self.drawn_size)
        self.layout = self._site_layout
        """The one in use."""
        drawn = self._load("regions")
        if drawn is not None:
            self.layout = replace(self.layout, regions=tuple(regions_or_none(drawn)))
        rules = self._load("alerts")
        if rules is not None:
            self.layout = replace(self.layout, alerts=tuple(map(AlertRule.model_validate, rules)))

    @property
    def model(self) -> str | None:
        """The name of the camera's own model. None if it follows the server's default."""
        return self.chosen_model or self.site_model

    @property
    def is_edited(self) -> bool:
        """Whether the layout differs from the site file's."""
        return self.layout != self._site_layout

    def choose_model(self, name: str | None) -> None:
        """None goes back to the site file's."""
        with self._lock:
            self._save(model=name)
            self.chosen_model = name

    def edit(self, layout: Layout) -> None:
        """Replace the regions and the limits. A limit that cannot work is refused."""
        layout = replace(layout, area_m2=self._site_layout.area_m2)
        for index in range(len(layout.alerts)):
            if fault := layout.fault(index):
                raise HeatcountError(fault)
        with self._lock:
            self._save(regions=regions_as_json(layout.regions), alerts=[rule.model_dump() for rule in layout.alerts])
            self.layout = layout

    def undo_edits(self) -> None:
        """Go back to the site file's regions and limits."""
        with self._lock:
            self._save(regions=None, alerts=None)
            self.layout = self._site_layout

    def note_frame_size(self, size: Size) -> None:
        """Regions that state no resolution are tied to the first that is seen, so that they scale with any other."""
        if self.drawn_size or not self._site_layout.needs_frame_size:
            return
        with self._lock:
            self.drawn_size = size
            self._site_layout = self._site_layout.drawn_at(size)
            self.layout = self.layout.drawn_at(size)
            self._save(size=size)

    def _save(self, **values: Any) -> None:
        self._saved.put(**{key: {"value": value, "over": self._in_site_file[key]} for key, value in values.items()})

    def _load(self, key: str) -> Any:
        record = self._saved.get(key)
        if record is None or record["value"] is None:
            return None
        if record["over"] == self._in_site_file[key]:
            return record["value"]
        if key != "size":
            notify(f"The site file has changed the {key} of '{self._camera}', which replaces what was set on the page.")
        return None


def _digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()
