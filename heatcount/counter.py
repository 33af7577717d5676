"""The one predictor behind the command line, evaluation and HTTP."""

import copy
import io
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from time import perf_counter
from typing import TYPE_CHECKING, Any

import numpy as np

from heatcount.alignment import Alignment, AlignmentSource
from heatcount.bundled import BUNDLED_NAME, BUNDLED_ONNX
from heatcount.density import Density, cover_frame, even_edges, sum_cells
from heatcount.drawing import draw_outlines, draw_overlay
from heatcount.errors import HeatcountError
from heatcount.files import file_stamp
from heatcount.images import Image, ImageSource, Modality, encode_image, resize
from heatcount.input_checks import InputWarning, check_pair
from heatcount.pairs import Camera, Pair
from heatcount.positions import find_positions
from heatcount.runtimes import ModelSource, Runtime, find_model, open_runtime
from heatcount.thermal_scaling import ValueRange
from heatcount.tiling import predict_cells

if TYPE_CHECKING:
    from heatcount.regions import Region, RegionSource

MIN_WORKING_SIDE = 32


@dataclass(frozen=True)
class CountResult:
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
    """By name: `count`, and `per_m2` where the region has an area."""
    shapes: "Sequence[Region]" = field(default=(), repr=False)
    interval: tuple[float, float] | None = None
    """Holds the true count nine times in ten, on images like the model's validation images."""

    def grid(self, columns: int, rows: int) -> np.ndarray:
        """`[rows, columns]`: the people in each of that many equal cells."""
        return sum_cells(self.density, even_edges(self.pair.size[1], rows), even_edges(self.pair.size[0], columns))

    def positions(self) -> np.ndarray:
        """`[people, 2]`: approximate x and y in the frame's pixels. They may be fewer than the count."""
        return find_positions(self.density, self.pair.size)

    def density_npy(self) -> bytes:
        content = io.BytesIO()
        np.save(content, self.density)
        return content.getvalue()

    def overlay_file(self, suffix: str = ".png") -> bytes:
        return encode_image(self.overlay(), suffix)

    def overlay(self, on: Modality | None = None, peak: float | None = None) -> Image:
        """The density and the regions over the frame, or over the visible image at the frame's size."""
        image = self.pair.rgb if on == "rgb" and self.pair.rgb is not None else self.pair.frame
        picture = draw_overlay(resize(image, *self.pair.size), self.density, peak)
        for region in self.shapes:
            draw_outlines(picture, region.outlines(), f"{region.name}: {self.regions[region.name]['count']:.1f}")
        return picture

    def as_json(self, positions: bool = False) -> dict[str, Any]:
        return {
            "count": self.count,
            "interval": self.interval and list(self.interval),
            "regions": self.regions,
            "warnings": [asdict(warning) for warning in self.warnings],
            "width": self.pair.size[0],
            "height": self.pair.size[1],
            "inputs": {name: reading.as_json() for name, reading in self.pair.readings.items()},
            "model": self.model,
            "runtime": self.runtime,
            "timings_ms": {stage: round(spent, 2) for stage, spent in self.timings_ms.items()},
        } | ({"positions": self.positions().round(1).tolist()} if positions else {})


class Counter:
    """Counts people with one model. Safe to share between threads.

    `model` is an ONNX file, a TensorRT plan, a checkpoint or a run folder; the default is the bundled INT8 model.
    `device` and `runtime` narrow the choice of the fastest that works, which `self.runtime.description` names.
    `alignment`, `thermal_range` and `max_side` are as for `adjusted`.
    """

    def __init__(
        self,
        model: ModelSource | Runtime | None = None,
        *,
        device: str = "auto",
        runtime: str = "auto",
        threads: int | None = None,
        alignment: AlignmentSource | None = None,
        thermal_range: str | tuple[float, float] | None = None,
        max_side: int | None = None,
    ) -> None:
        self.file_stamp: tuple[int, int] | None = None
        if isinstance(model, Runtime):
            self.runtime, self.name = model, model.metadata.architecture
        else:
            path = find_model(model)
            self.file_stamp, self.runtime = file_stamp(path), open_runtime(path, device, threads, runtime)
            self.name = BUNDLED_NAME if path == BUNDLED_ONNX else path.name
        self.metadata = self.runtime.metadata
        self.camera, self.max_side = Camera(), self.metadata.preprocessing.max_side
        self._adjust(alignment, thermal_range or self.metadata.preprocessing.thermal_range, max_side)

    def adjusted(
        self,
        alignment: AlignmentSource | None = None,
        thermal_range: str | tuple[float, float] | None = None,
        max_side: int | None = None,
    ) -> "Counter":
        """A counter that shares this one's loaded model.

        `alignment` is a file from `heatcount align`. `thermal_range` fixes the raw values that become black and white.
        `max_side` is the working size, to which a larger frame is scaled down.
        """
        other = copy.copy(self)
        other._adjust(alignment, thermal_range, max_side)
        return other

    def _adjust(
        self, alignment: AlignmentSource | None, thermal_range: str | tuple[float, float] | None, max_side: int | None
    ) -> None:
        if max_side is not None and max_side < MIN_WORKING_SIDE:
            raise HeatcountError(f"The working size {max_side} is too small. Give at least {MIN_WORKING_SIDE} pixels.")
        given = Camera(
            None if alignment is None else Alignment.read(alignment),
            None if thermal_range is None else ValueRange.parse(thermal_range),
        )
        self.camera, self.max_side = given.over(self.camera), max_side or self.max_side

    def count(
        self,
        rgb: ImageSource | None = None,
        thermal: ImageSource | None = None,
        *,
        regions: "RegionSource | None" = None,
    ) -> CountResult:
        """Each image is a path, encoded bytes or an array in RGB order. Either alone is enough.

        `regions` is GeoJSON, as a path, bytes or a dictionary.
        """
        started = perf_counter()
        return self._count(Pair.read(rgb, thermal, self.camera), started, regions)

    def count_pair(self, pair: Pair, *, regions: "RegionSource | None" = None) -> CountResult:
        return self._count(pair, perf_counter(), regions)

    def _count(self, pair: Pair, started: float, regions: "RegionSource | None") -> CountResult:
        decoded = perf_counter()
        warnings = check_pair(pair)
        fitted = pair.fitted(self.max_side)
        if fitted.size != pair.size:
            message = "The frame was scaled from {}×{} to {}×{}, the working size; very small people may be missed."
            warnings.append(InputWarning("downscaled", message.format(*pair.size, *fitted.size)))
        prepared = perf_counter()
        cells = predict_cells(self.runtime, fitted)
        predicted = perf_counter()
        if not np.isfinite(cells).all():
            raise HeatcountError(f"The model {self.name} gave values that are not numbers. Train or export it again.")
        density = cover_frame(cells, self.metadata.stride, *fitted.size)
        count = float(density.sum(dtype=np.float64))
        in_regions: dict[str, dict[str, float]] = {}
        shapes: Sequence[Region] = ()
        if regions is not None:
            from heatcount.regions import count_regions, read_regions

            shapes = read_regions(regions)
            in_regions, misplaced = count_regions(shapes, density, pair.size)
            warnings += misplaced
        spent = np.diff([started, decoded, prepared, predicted, perf_counter()]) * 1000
        timings = dict(zip(("decode", "preprocess", "network", "postprocess"), spent.tolist(), strict=True))
        interval = self.metadata.interval.around(count) if self.metadata.interval else None
        return CountResult(
            count, density, pair, warnings, self.name, timings, self.runtime.description, in_regions, shapes, interval
        )
