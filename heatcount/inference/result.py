"""What a count gives."""

import io
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from heatcount.errors import HeatcountError
from heatcount.imaging.own_files import marked
from heatcount.imaging.pair import Pair
from heatcount.imaging.pixels import Image, Modality, resize
from heatcount.imaging.reading import InputWarning
from heatcount.inference.density import Density, even_edges, sum_cells
from heatcount.inference.intervals import describe_interval
from heatcount.inference.points import find_candidates, find_points, find_positions
from heatcount.reporting.lettering import can_draw
from heatcount.reporting.notebooks import html_paragraph, html_picture
from heatcount.reporting.overlays import draw_caption, draw_outlines, draw_overlay, mark_points, picture_file

if TYPE_CHECKING:
    from heatcount.geometry.ground_map import GroundMap
    from heatcount.inference.regions import Region

_NOTEBOOK_SIDE = 800


@dataclass(frozen=True)
class CountResult:
    """Coordinates are x to the right and y down, in the pixels of the pair's frame.

    >>> from heatcount import Counter
    >>> result = Counter("lite").count(rgb="visible.jpg", thermal="thermal.jpg")
    >>> result.density.shape, abs(float(result.density.sum()) - result.count) < 0.001
    ((30, 40), True)
    >>> result.points.shape[1], len(result.points) <= len(result.positions())
    (2, True)
    """

    count: float
    density: Density
    """People per cell. The cells are equal, cover the whole frame and sum to `count`."""
    pair: Pair = field(repr=False)
    """The images as they were decoded."""
    warnings: list[InputWarning]
    model: str
    timings_ms: dict[str, float]
    runtime: str = ""
    regions: dict[str, dict[str, float]] = field(default_factory=dict)
    """By name: `count`, and `per_m2` where the region has an area. With a ground, `area_m2` too."""
    shapes: "Sequence[Region]" = field(default=(), repr=False)
    interval: tuple[float, float] | None = None
    """Holds the true count nine times in ten, on images like those that calibrated it."""
    model_sha256: str | None = None
    """Of the model's file."""
    scale: float = 1.0
    """The frame was counted at this many times its size."""
    person_size: float | None = None
    """In the frame's pixels: about a third of its people are smaller. None unless the model chose the scale by them."""
    working_density: Density | None = field(default=None, repr=False)
    """As `density`, with the cells that the network gave at that scale. They tell people apart best."""
    raw_density: Density | None = field(default=None, repr=False)
    """As `working_density`, before the model rounded it towards whole people. None from a model that does not."""
    doubt: float | None = None
    """In people: how much that rounding changed, plus those who are too small. The interval widens with it."""
    name: str | None = None
    """From `count_many`: the scene's name in its folder, its file's path, or else its number from 0."""
    seconds: float | None = None
    """From `count_many`: the frame's time in its recording."""
    ground: "GroundMap | None" = field(default=None, repr=False)
    """From the frame's pixels to metres, if the camera has a ground."""

    def grid(self, columns: int, rows: int) -> np.ndarray:
        """`[rows, columns]`: the people in each of that many equal cells.

        >>> from heatcount import Counter
        >>> result = Counter("lite").count(rgb="visible.jpg", thermal="thermal.jpg")
        >>> cells = result.grid(columns=4, rows=3)
        >>> cells.shape, abs(float(cells.sum()) - result.count) < 0.001
        ((3, 4), True)
        """
        width, height = self.pair.size
        return sum_cells(self.density, even_edges(height, rows), even_edges(width, columns))

    @cached_property
    def points(self) -> np.ndarray:
        """`[people, 2]` x, y: one point for each person, where the crowd is sparse enough to tell."""
        return find_points(self.peoples_map, self.pair.size)

    def positions(self) -> np.ndarray:
        """`[people, 2]` x, y: as `points`, with approximate places in dense crowds too."""
        return find_positions(self.peoples_map, self.pair.size)

    @cached_property
    def densest(self) -> dict[str, float | None] | None:
        """With a ground, the fullest 10 m²: `per_m2`, the heads' `x` and `y`, and their `east_m` and `north_m`.

        >>> from heatcount import Counter
        >>> counter = Counter("lite", ground={"height_m": 12, "tilt": 50, "field_of_view": 70})
        >>> result = counter.count(rgb="visible.jpg", thermal="thermal.jpg")
        >>> 0 < result.densest["per_m2"] <= result.count / 10
        True
        """
        if self.ground is None:
            return None
        # Here, so that a plain count does not wait for the geometry libraries to load.
        from heatcount.geometry.crowding import densest

        return densest(self.peoples_map, self.ground)

    def view_from_above(self) -> Image:
        """uint8 `[height, width, 3]`: the floor as a map, coloured by people per m². It needs a ground.

        >>> from heatcount import Counter
        >>> counter = Counter("lite", ground={"height_m": 12, "tilt": 90, "field_of_view": 70})
        >>> counter.count(rgb="visible.jpg", thermal="thermal.jpg").view_from_above().shape
        (660, 800, 3)
        """
        if self.ground is None:
            raise HeatcountError("A view from above needs the camera's ground. Give it as `ground`.")
        from heatcount.reporting.view_from_above import view_from_above

        return view_from_above(self.pair.frame, self.peoples_map, self.ground)

    def candidates(self) -> np.ndarray:
        """`[candidates, 3]` x, y and a confidence from 0 to 1, surest first: the `positions`, and fainter spots too."""
        return find_candidates(self.peoples_map if self.raw_density is None else self.raw_density, self.pair.size)

    @property
    def peoples_map(self) -> Density:
        """The map that tells people apart best: `working_density`, if there is one."""
        return self.density if self.working_density is None else self.working_density

    def density_npy(self) -> bytes:
        """The density as a `.npy` file."""
        content = io.BytesIO()
        np.save(content, self.density)
        return marked(content.getvalue())

    def overlay_file(self, suffix: str = ".png") -> bytes:
        """The `overlay`, in the format that `suffix` names."""
        return picture_file(self.overlay(), suffix)

    def overlay(self, on: Modality | None = None, peak: float | None = None) -> Image:
        """uint8 `[height, width, 3]`: the density and the regions over the frame, or over the image `on`.

        `peak` fixes the density that gets the hottest colour, so that several pictures can be compared.

        >>> from heatcount import Counter
        >>> result = Counter("lite").count(rgb="visible.jpg", thermal="thermal.jpg")
        >>> result.overlay(on="rgb").shape
        (240, 320, 3)
        """
        image = self.pair.images.get(on or "thermal", self.pair.frame)
        picture = draw_overlay(resize(image, *self.pair.size), self.density, peak)
        for region, label in zip(self.shapes, self.region_labels(), strict=True):
            people = "ignored"
            if not region.ignored:
                count = self.regions[region.name]["count"]
                people = f"{count:.1f}"
            draw_outlines(picture, region.outlines(), f"{label}: {people}")
        return picture

    def plot(self, on: Modality | None = None, *, bgr: bool = False) -> Image:
        """uint8 `[height, width, 3]`: the `overlay`, with a ring at each of the `points`, and the count.

        It is in RGB order, or with `bgr` in OpenCV's. A notebook shows a result as this picture.

        >>> from heatcount import Counter
        >>> Counter("lite").count(rgb="visible.jpg", thermal="thermal.jpg").plot().shape
        (240, 320, 3)
        """
        picture = self.overlay(on)
        mark_points(picture, self.points)
        bottom_left = (0, self.pair.size[1])
        draw_caption(picture, f"{self.count:.1f} people", bottom_left)
        return np.ascontiguousarray(picture[..., ::-1]) if bgr else picture

    def region_labels(self) -> list[str]:
        """What the overlay calls each of the `shapes`: its name, or its number if no font here can draw that."""
        labels = []
        for number, region in enumerate(self.shapes, 1):
            label = region.name if can_draw(region.name) else f"#{number}"
            labels.append(label)
        return labels

    def as_json(self, positions: bool = False, points: bool = False) -> dict[str, Any]:
        """What `heatcount count --json` prints.

        >>> from heatcount import Counter
        >>> result = Counter("lite").count(rgb="visible.jpg", thermal="thermal.jpg")
        >>> record = result.as_json(points=True)
        >>> record["width"], record["height"], "points" in record
        (320, 240, True)
        """
        record: dict[str, Any] = {
            "count": self.count,
            "interval": self.interval and list(self.interval),
            "regions": self.regions,
            "densest": self.densest,
            "warnings": [asdict(warning) for warning in self.warnings],
            "width": self.pair.size[0],
            "height": self.pair.size[1],
            "scale": self.scale,
            "person_size": self.person_size,
            "inputs": {name: reading.as_json() for name, reading in self.pair.readings.items()},
            "model": self.model,
            "model_sha256": self.model_sha256,
            "runtime": self.runtime,
            "timings_ms": {stage: round(spent, 2) for stage, spent in self.timings_ms.items()},
        }
        if positions:
            record["positions"] = self.positions().round(1).tolist()
        if points:
            record["points"] = self.points.round(1).tolist()
        for key in ("positions", "points"):
            if self.ground and key in record:
                places = self.ground.people_places(np.reshape(record[key], (-1, 2))).round(2)
                record[f"{key}_m"] = [None if np.isnan(place).any() else place.tolist() for place in places]
        return record

    def _repr_html_(self) -> str:
        interval = ""
        if self.interval:
            interval = f" ({describe_interval(self.interval)})"
        lines = [f"{self.count:.1f} people{interval}, by {self.model}"]
        lines += [f"{name}: {region['count']:.1f}" for name, region in self.regions.items()]
        lines += [f"Warning: {warning.message}" for warning in self.warnings]
        picture = html_picture(self._repr_png_(), "The density and the people over the frame")
        return "".join(map(html_paragraph, lines)) + picture

    def _repr_png_(self) -> bytes:
        return picture_file(Pair(self.plot(), None).fitted(_NOTEBOOK_SIDE).frame)
