"""What is drawn on a camera's picture, and the limits that go with it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from heatcount.imaging.pixels import Size
from heatcount.inference.regions import Region, read_regions
from heatcount.serve.live.site_schema import AlertRule


@dataclass(frozen=True)
class Layout:
    """A camera's regions, its areas to ignore, which are regions too, and its alert rules."""

    regions: tuple[Region, ...] = ()
    alerts: tuple[AlertRule, ...] = ()
    area_m2: float | None = None
    """Of the ground that the whole frame shows."""

    @property
    def counted_regions(self) -> dict[str, Region]:
        """By name: those that are not ignored."""
        return {region.name: region for region in self.regions if not region.ignored}

    @property
    def needs_frame_size(self) -> bool:
        """Whether a region does not say at which resolution it was drawn."""
        return any(region.frame_size is None for region in self.regions)

    def drawn_at(self, size: Size) -> "Layout":
        """With `size` as the resolution of each region that states none."""
        regions = tuple(replace(region, frame_size=region.frame_size or size) for region in self.regions)
        return replace(self, regions=regions)

    def fault(self, index: int) -> str | None:
        """Why the alert rule at `index` cannot work, and the fix. None if it can."""
        rule = self.alerts[index]
        regions = self.counted_regions
        if any(rule.key == earlier.key for earlier in self.alerts[:index]):
            return "This limit is given twice. Remove one."
        if rule.region is None:
            if rule.unit == "per_m2" and not self.area_m2:
                return "A limit per m² needs the frame's area. Give the camera `area_m2`, or name a region."
        elif not regions:
            return f"There is no region '{rule.region}'. Give the camera regions, or leave the region out."
        elif rule.region not in regions:
            return f"There is no region '{rule.region}'. Choose from: {', '.join(regions)}."
        elif rule.unit == "per_m2" and not regions[rule.region].area_m2:
            return f"A limit per m² needs the area of '{rule.region}'. Give that region the property `area_m2`."
        return None


def regions_or_none(collection: dict[str, Any]) -> Sequence[Region]:
    """As `read_regions`, but a FeatureCollection may be empty."""
    if collection.get("features") == []:
        return []
    return read_regions(collection)
