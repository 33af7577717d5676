"""What is drawn on a camera's picture, and the limits that go with it."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from heatcount.geometry.ground import Ground
from heatcount.geometry.lines import Line
from heatcount.imaging.pixels import Size
from heatcount.inference.region_counts import check_on_ground, watched_share
from heatcount.inference.regions import Drawing, Region, read_drawing, regions_as_json
from heatcount.serve.live.site_schema import AlertRule


@dataclass(frozen=True)
class Layout:
    """A camera's regions, its areas to ignore, which are regions too, its alert rules, its lines and its ground."""

    regions: tuple[Region, ...] = ()
    alerts: tuple[AlertRule, ...] = ()
    area_m2: float | None = None
    """Of the ground that the whole frame shows."""
    lines: tuple[Line, ...] = ()
    ground: Ground | None = None

    @cached_property
    def drawn(self) -> dict[str, Any]:
        """The regions and the lines, as GeoJSON."""
        return regions_as_json(self.regions, self.lines)

    @cached_property
    def line_ids(self) -> dict[str, str]:
        """By name."""
        return {line.name: line.id or line.name for line in self.lines}

    @cached_property
    def counted_regions(self) -> dict[str, Region]:
        """By name: those that are not ignored."""
        return {region.name: region for region in self.regions if not region.ignored}

    @cached_property
    def region_ids(self) -> dict[str, str]:
        """By name: those of the counted regions."""
        return {name: region.id or name for name, region in self.counted_regions.items()}

    @cached_property
    def version(self) -> str:
        """Changes with any region, line or limit, and with the ground."""
        ground = self.ground and self.ground.as_json()
        return json_digest([self.drawn, [rule.model_dump() for rule in self.alerts], ground])[:32]

    @cached_property
    def watched_m2(self) -> float | None:
        """The whole frame's area, without the ignored areas."""
        size = next((region.frame_size for region in self.regions if region.ignored), None)
        if self.area_m2 and size:
            return self.area_m2 * watched_share(self.regions, size)
        return self.area_m2

    @property
    def needs_frame_size(self) -> bool:
        """Whether a region or a line does not say at which resolution it was drawn."""
        return None in [region.frame_size for region in self.regions] + [line.frame_size for line in self.lines]

    def per_m2(self, people: float) -> float | None:
        """In the whole frame. None if it has no area."""
        if self.watched_m2 is None:
            return None
        return people / self.watched_m2 if self.watched_m2 else 0

    def drawn_at(self, size: Size) -> "Layout":
        """With `size` as the resolution of each region and line that states none."""
        lines = tuple(replace(line, frame_size=line.frame_size or size) for line in self.lines)
        regions = tuple(replace(region, frame_size=region.frame_size or size) for region in self.regions)
        return replace(self, regions=regions, lines=lines)

    def check_on_ground(self, size: Size | None = None) -> None:
        """Refuse a region or a line that has no place on the ground, in a frame of `size` or else the ground's own."""
        ground = self.ground
        if ground and ground.frame_width and ground.frame_height and not (size or self.needs_frame_size):
            size = ground.frame_width, ground.frame_height
        if ground and size:
            check_on_ground(Drawing(list(self.regions), list(self.lines)), ground.in_frame(size))

    def region_id(self, rule: AlertRule) -> str | None:
        """Of the region that the rule limits. None for the whole frame."""
        return rule.region and self.region_ids.get(rule.region, rule.region)

    def rule_key(self, rule: AlertRule) -> str:
        """The same for a rule whose times or whose region's name alone have changed."""
        return f"{rule.above:g} {rule.unit} {self.region_id(rule) or ''}"

    def following(self, former_ids: Mapping[str, str]) -> "Layout":
        """With the present name in each rule that names its region as `former_ids` does."""
        names = {id: name for name, id in self.region_ids.items()}
        renamed: dict[str | None, str] = {former: names[id] for former, id in former_ids.items() if id in names}
        alerts = (rule.model_copy(update={"region": renamed.get(rule.region, rule.region)}) for rule in self.alerts)
        return replace(self, alerts=tuple(alerts))

    def fault(self, index: int) -> str | None:
        """Why the alert rule at `index` cannot work, and the fix. None if it can."""
        rule = self.alerts[index]
        regions = self.counted_regions
        if self._rule_keys.index(self._rule_keys[index]) < index:
            return "This limit is given twice. Remove one."
        if rule.unit == "densest" and rule.region:
            return "A limit on the densest 10 m² is for the whole frame. Leave the region out."
        if rule.unit == "densest" and not self.ground:
            return "A limit on the densest 10 m² needs a camera's ground. Give it `ground`, or set that on the page."
        if rule.region is None:
            if rule.unit == "per_m2" and not self.area_m2:
                return "A limit per m² needs the frame's area. Give the camera `area_m2`, or name a region."
        elif not regions:
            return f"There is no region '{rule.region}'. Give the camera regions, or leave the region out."
        elif rule.region not in regions:
            return f"There is no region '{rule.region}'. Choose from: {', '.join(regions)}."
        elif rule.unit == "per_m2" and not (regions[rule.region].area_m2 or self.ground):
            return f"A limit per m² needs the area of '{rule.region}'. Give that region the property `area_m2`."
        return None

    @cached_property
    def _rule_keys(self) -> list[str]:
        return list(map(self.rule_key, self.alerts))


def json_digest(value: Any) -> str:
    """The SHA-256 of its JSON."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def read_drawn(collection: dict[str, Any], limited: bool = True) -> tuple[tuple[Region, ...], tuple[Line, ...]]:
    """As `read_drawing`, but a FeatureCollection may be empty."""
    if collection.get("features") == []:
        return (), ()
    regions, lines = read_drawing(collection, limited)
    return tuple(regions), tuple(lines)
