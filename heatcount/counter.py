"""The one predictor behind the command line, evaluation and HTTP."""

import io
import math
from dataclasses import asdict, dataclass, field
from time import perf_counter
from typing import TYPE_CHECKING, Any

import numpy as np

from heatcount.bundled import BUNDLED_NAME, BUNDLED_ONNX
from heatcount.density import Density, cover_frame, even_edges, sum_cells
from heatcount.drawing import draw_overlay
from heatcount.errors import HeatcountError
from heatcount.files import file_stamp
from heatcount.fitting import padded, shrunk
from heatcount.images import ImageSource, encode_image
from heatcount.input_checks import InputWarning, check_pair
from heatcount.pairs import Pair
from heatcount.runtimes import ModelSource, Runtime, find_model, open_runtime

if TYPE_CHECKING:
    from heatcount.regions import RegionSource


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

    def grid(self, columns: int, rows: int) -> np.ndarray:
        """`[rows, columns]`: the people in each of that many equal cells."""
        return sum_cells(self.density, even_edges(self.pair.size[1], rows), even_edges(self.pair.size[0], columns))

    def density_npy(self) -> bytes:
        content = io.BytesIO()
        np.save(content, self.density)
        return content.getvalue()

    def overlay_file(self, suffix: str = ".png") -> bytes:
        return encode_image(draw_overlay(self.pair.frame, self.density), suffix)

    def as_json(self) -> dict[str, Any]:
        return {
            "count": self.count,
            "interval": None,
            "regions": self.regions,
            "warnings": [asdict(warning) for warning in self.warnings],
            "width": self.pair.size[0],
            "height": self.pair.size[1],
            "model": self.model,
            "runtime": self.runtime,
            "timings_ms": {stage: round(spent, 2) for stage, spent in self.timings_ms.items()},
        }


class Counter:
    """Counts people with one model. Safe to share between threads.

    `model` is an ONNX file, a TensorRT plan, a checkpoint or a run folder; the default is the bundled INT8 model.
    `device` and `runtime` narrow the choice of the fastest that works, which `self.runtime.description` names.
    """

    def __init__(
        self,
        model: ModelSource | Runtime | None = None,
        *,
        device: str = "auto",
        runtime: str = "auto",
        threads: int | None = None,
    ) -> None:
        self.file_stamp: tuple[int, int] | None = None
        if isinstance(model, Runtime):
            self.runtime, self.name = model, model.metadata.architecture
        else:
            path = find_model(model)
            self.file_stamp, self.runtime = file_stamp(path), open_runtime(path, device, threads, runtime)
            self.name = BUNDLED_NAME if path == BUNDLED_ONNX else path.name
        self.metadata = self.runtime.metadata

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
        return self._count(Pair.read(rgb, thermal), started, regions)

    def count_pair(self, pair: Pair, *, regions: "RegionSource | None" = None) -> CountResult:
        return self._count(pair, perf_counter(), regions)

    def _count(self, pair: Pair, started: float, regions: "RegionSource | None") -> CountResult:
        decoded = perf_counter()
        warnings = check_pair(pair)
        fitted = shrunk(pair, self.metadata)
        if fitted.size != pair.size:
            message = "The frame was scaled from {}×{} to {}×{}, the model's limit; very small people may be missed."
            warnings.append(InputWarning("downscaled", message.format(*pair.size, *fitted.size)))
        rgb, thermal = padded(fitted, self.metadata)
        prepared = perf_counter()
        cells = self.runtime.predict(rgb[None], thermal[None])[0, 0]
        predicted = perf_counter()
        if not np.isfinite(cells).all():
            raise HeatcountError(f"The model {self.name} gave values that are not numbers. Train or export it again.")
        columns, rows = (math.ceil(side / self.metadata.stride) for side in fitted.size)
        density = cover_frame(cells[:rows, :columns], self.metadata.stride, *fitted.size)
        count = float(density.sum(dtype=np.float64))
        in_regions: dict[str, dict[str, float]] = {}
        if regions is not None:
            from heatcount.regions import count_regions, read_regions

            in_regions, misplaced = count_regions(read_regions(regions), density, pair.size)
            warnings += misplaced
        spent = np.diff([started, decoded, prepared, predicted, perf_counter()]) * 1000
        timings = dict(zip(("decode", "preprocess", "network", "postprocess"), spent.tolist(), strict=True))
        return CountResult(count, density, pair, warnings, self.name, timings, self.runtime.description, in_regions)
