"""What the steps of a camera's pipeline pass on to each other."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Protocol

from heatcount.geometry.crossings import Totals
from heatcount.geometry.ground_map import GroundMap
from heatcount.geometry.lines import Line
from heatcount.imaging.camera_settings import CameraSettings
from heatcount.imaging.pair import Pair
from heatcount.inference.density import Density
from heatcount.inference.region_counts import count_regions
from heatcount.inference.regions import Region
from heatcount.inference.result import CountResult


class PairCounter(Protocol):
    """A `Counter`, or another server in its place."""

    @property
    def camera_settings(self) -> CameraSettings:
        """How its pairs are to be read."""

    def count_pair(self, pair: Pair, *, regions: Sequence[Region] | None, scale: float | None) -> CountResult:
        """As `Counter.count_pair`."""


@dataclass(frozen=True)
class Moment:
    """One pair of a camera, and what the steps so far have found out about it."""

    seconds: float
    """On any steady clock."""
    pair: Pair
    counter: PairCounter
    """It comes with each pair, as the regions do, for both may change while a camera runs."""
    regions: Sequence[Region] | None = None
    lines: Sequence[Line] = ()
    counted: CountResult | None = None
    has_moved: bool = False
    """Whether the camera was knocked or turned."""
    left_out: float | None = None
    """What the model counted where the scene looks as it did when it was empty. None unless that is known."""
    crossed: Totals = field(default_factory=dict)
    """Since the last moment."""
    impaired: str | None = None
    """Why the count may be missing people, if it may."""
    steady: float = 0
    """The count without its noise from frame to frame."""
    steady_regions: Mapping[str, float] = field(default_factory=dict)
    """The same for each region, by name."""
    steady_densest: float | None = None
    """The same for the people per m² in the densest place."""

    @property
    def result(self) -> CountResult:
        """For the steps after the count, and for the pipeline's callers."""
        assert self.counted is not None
        return self.counted

    @property
    def ground(self) -> GroundMap | None:
        """For this frame, if the camera has one."""
        ground = self.counter.camera_settings.ground
        return ground.in_frame(self.pair.size) if ground else None

    def with_density(self, working_density: Density, density: Density) -> "Moment":
        """With the result that those maps give. They are as in a `CountResult`."""
        result = self.result
        count = float(working_density.sum(dtype="float64"))
        interval = result.interval
        if interval:
            low, high = (max(0.0, end + count - result.count) for end in interval)
            interval = (low, high)
        regions: dict[str, dict[str, float]] = {}
        if self.regions:
            regions, _ = count_regions(self.regions, working_density, self.pair.size, self.ground)
        result = replace(result, density=density, working_density=working_density, raw_density=None)
        return replace(self, counted=replace(result, count=count, interval=interval, regions=regions))

    def count(self, scale: float | None) -> CountResult:
        """Count the pair now, at that working scale. With None, the counter chooses."""
        return self.counter.count_pair(self.pair, regions=self.regions, scale=scale)


class Step(Protocol):
    """It keeps what it needs to remember of one camera."""

    def update(self, moment: Moment) -> Moment:
        """The moment, with what this step adds. Moments come in the order of time."""
