"""A camera's regions and limits, as users edit them while it runs. They are kept over a restart.

An edit replaces the site file's value until that value is itself edited: the later change wins.
The regions are one value, and each limit is one.
"""

import sqlite3
from dataclasses import replace
from threading import Lock
from typing import Any

from heatcount.console import notify
from heatcount.errors import HeatcountError
from heatcount.imaging.pixels import Size
from heatcount.inference.regions import read_regions, regions_as_json
from heatcount.serve.live.layout import Layout, json_digest
from heatcount.serve.live.limit_merge import Rule, merged_limits
from heatcount.serve.live.region_ids import KnownRegions, as_known, identified, with_former
from heatcount.serve.live.site_schema import AlertRule
from heatcount.serve.live.store import Saved
from heatcount.serve.logs import log
from heatcount.serve.problems import RefusedError


class Choices:
    """One camera's. Any thread may read or change them."""

    def __init__(self, camera: str, site_layout: Layout, saved: Saved) -> None:
        self._camera = camera
        self._saved = saved
        self._lock = Lock()
        regions = json_digest(regions_as_json(site_layout.regions))
        alerts = json_digest([rule.model_dump() for rule in site_layout.alerts])
        self._in_site_file = {"regions": regions, "size": regions, "alerts": alerts}
        self.known_regions: KnownRegions = saved.get("known_regions") or {}
        """Every region that the camera has had, the present ones first."""
        last_in_file = saved.get("regions_in_file") or {}
        self._site_layout = replace(
            site_layout, regions=identified(site_layout.regions, last_in_file, self.known_regions)
        )
        self.drawn_size: Size | None = None
        """The resolution that the site file's regions are taken to be drawn at, where they state none."""
        if size := self._load("size"):
            self.drawn_size = (size[0], size[1])
            self._site_layout = self._site_layout.drawn_at(self.drawn_size)
        self.layout = self._with_saved_edits(self._site_layout)
        """The one in use. Each of its regions has an id."""
        self.known_regions = with_former(self.layout.regions, self.known_regions)
        self._remember(known_regions=self.known_regions, regions_in_file=as_known(self._site_layout.regions))

    @property
    def is_edited(self) -> bool:
        """Whether the layout differs from the site file's."""
        return self.layout != self._site_layout

    def edit(self, layout: Layout, version: str | None = None) -> Layout:
        """Replace the regions and the limits. A limit that cannot work is refused, and so is an old `version`."""
        with self._lock:
            self._check_version(version)
            regions = identified(layout.regions, self.known_regions)
            layout = Layout(regions, layout.alerts, self._site_layout.area_m2)
            # A limit may still call its region what the last layout did.
            former = {name: id for name, id in self.layout.region_ids.items() if name not in layout.region_ids}
            layout = layout.following(former)
            for index in range(len(layout.alerts)):
                if fault := layout.fault(index):
                    raise HeatcountError(fault)
            records = self._records(regions=regions_as_json(regions)) | self._limits_record(_stored_rules(layout))
            return self._change(layout, records)

    def undo_edits(self, version: str | None = None) -> Layout:
        """Go back to the site file's regions and limits."""
        with self._lock:
            self._check_version(version)
            return self._change(self._site_layout, self._records(regions=None, alerts=None))

    def note_frame_size(self, size: Size) -> None:
        """Regions that state no resolution are tied to the first that is seen, so that they scale with any other."""
        if not (self._site_layout.needs_frame_size or self.layout.needs_frame_size):
            return
        with self._lock:
            values: dict[str, Any] = {}
            if self._site_layout.needs_frame_size:
                self.drawn_size = values["size"] = size
            self._site_layout = self._site_layout.drawn_at(size)
            self.layout = self.layout.drawn_at(size)
            if self.layout.regions != self._site_layout.regions:
                values["regions"] = regions_as_json(self.layout.regions)
            self._remember(**self._records(**values))

    def _with_saved_edits(self, layout: Layout) -> Layout:
        drawn = self._load("regions")
        if drawn is not None:
            regions = read_regions(drawn, limited=False) if drawn["features"] else []
            # Version 1 of the database knew a region by its name.
            with_ids = tuple(replace(region, id=region.id or region.name) for region in regions)
            layout = replace(layout, regions=with_ids).following(layout.region_ids)
            if self.drawn_size:
                layout = layout.drawn_at(self.drawn_size)
        rules = self._load_limits()
        if rules is not None:
            # A stored limit names its region by id. One whose region has gone gets that region's last name.
            known = with_former(layout.regions, self.known_regions)
            names = {id: region["name"] for id, region in known.items()}
            named = [rule | {"region": names.get(rule["region"], rule["region"])} for rule in rules]
            layout = replace(layout, alerts=tuple(map(AlertRule.model_validate, named)))
        return layout

    def _check_version(self, version: str | None) -> None:
        if version not in (None, self.layout.version):
            raise RefusedError(412, "The regions or limits have been changed elsewhere since they were read.")

    def _change(self, layout: Layout, records: dict[str, Any]) -> Layout:
        known = with_former(layout.regions, self.known_regions)
        self._saved.put(known_regions=known, **records)
        self.known_regions = known
        self.layout = layout
        return layout

    def _remember(self, **values: Any) -> None:
        """For what nobody is waiting to have confirmed. The camera counts on even if it cannot be saved."""
        try:
            if any(self._saved.get(key) != value for key, value in values.items()):
                self._saved.put(**values)
        except sqlite3.Error as error:
            log.error("The regions of '%s' cannot be saved: %s.", self._camera, error)

    def _records(self, **values: Any) -> dict[str, Any]:
        return {key: {"value": value, "over": self._in_site_file[key]} for key, value in values.items()}

    def _limits_record(self, rules: list[Rule]) -> dict[str, Any]:
        return {"alerts": self._records(alerts=rules)["alerts"] | {"in_file": _stored_rules(self._site_layout)}}

    def _load_limits(self) -> list[Rule] | None:
        """The page's, with what the site file has changed since."""
        record = self._saved.get("alerts")
        if record and "in_file" in record:
            rules = merged_limits(record["value"], record["in_file"], _stored_rules(self._site_layout))
        else:
            # Version 1 of the database kept only a digest of the file's limits.
            rules = self._load("alerts")
        if rules is not None:
            self._remember(**self._limits_record(rules))
        return rules

    def _load(self, key: str) -> Any:
        record = self._saved.get(key)
        if record is None or record["value"] is None:
            return None
        if record["over"] == self._in_site_file[key]:
            return record["value"]
        if key != "size":
            notify(f"The site file has changed the {key} of '{self._camera}', which replaces what was set on the page.")
        return None


def _stored_rules(layout: Layout) -> list[Rule]:
    return [rule.model_dump() | {"region": layout.region_id(rule)} for rule in layout.alerts]
