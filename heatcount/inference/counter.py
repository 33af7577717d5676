"""The one predictor behind the command line, evaluation and HTTP."""

import copy
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from time import perf_counter
from typing import TYPE_CHECKING

import numpy as np

from heatcount.bundled import shipped_name
from heatcount.errors import HeatcountError
from heatcount.files import file_sha256, file_stamp
from heatcount.imaging.alignment import Alignment, AlignmentSource
from heatcount.imaging.decoding import ImageSource
from heatcount.imaging.input_checks import check_pair
from heatcount.imaging.pair import Camera, Pair
from heatcount.imaging.reading import InputWarning
from heatcount.imaging.thermal_scaling import ValueRange
from heatcount.inference.density import Density, cover_frame
from heatcount.inference.result import CountResult
from heatcount.inference.runtimes.interface import ModelSource, Runtime, find_model
from heatcount.inference.runtimes.selection import open_runtime
from heatcount.inference.tiling import predict_cells
from heatcount.inference.working_scale import Look, choose_scale, resized, scaled_size

if TYPE_CHECKING:
    from heatcount.inference.regions import Region, RegionSource

MIN_WORKING_SIDE = 32


class Counter:
    """Counts people with one model. Safe to share between threads.

    `model` is an ONNX file, a TensorRT plan, a checkpoint, a run folder, "lite" or "large"; by default "bundled".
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
        self.path: Path | None = None
        self.file_stamp: tuple[int, int] | None = None
        self.sha256: str | None = None
        if isinstance(model, Runtime):
            self.runtime = model
            self.name = model.metadata.architecture
        else:
            self.path = find_model(model)
            self.file_stamp = file_stamp(self.path)
            self.runtime = open_runtime(self.path, device, threads, runtime)
            self.sha256 = file_sha256(self.path)
            self.name = shipped_name(self.path) or self.path.name
        self.metadata = self.runtime.metadata
        self.camera = Camera()
        self.max_side = self.metadata.preprocessing.max_side
        self.person_sizes = self.metadata.preprocessing.person_sizes
        """With these, the working scale follows the people. Without, only a frame over `max_side` is resized."""
        self._adjust(alignment, thermal_range or self.metadata.preprocessing.thermal_range, max_side)

    def adjusted(
        self,
        alignment: AlignmentSource | None = None,
        thermal_range: str | tuple[float, float] | None = None,
        max_side: int | None = None,
    ) -> "Counter":
        """A counter that shares this one's loaded model.

        `alignment` is a file from `heatcount align`. `thermal_range` fixes the raw values that become black and white.
        `max_side` is the working size, to which a larger frame is resized. It overrules a scale that the model chooses.
        """
        other = copy.copy(self)
        other._adjust(alignment, thermal_range, max_side)
        return other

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
        """As `count`, for images that are decoded and aligned already."""
        return self._count(pair, perf_counter(), regions)

    def _adjust(
        self, alignment: AlignmentSource | None, thermal_range: str | tuple[float, float] | None, max_side: int | None
    ) -> None:
        if max_side is not None and max_side < MIN_WORKING_SIDE:
            raise HeatcountError(f"The working size {max_side} is too small. Give at least {MIN_WORKING_SIDE} pixels.")
        if alignment is not None:
            self.camera = replace(self.camera, alignment=Alignment.read(alignment))
        if thermal_range is not None:
            self.camera = replace(self.camera, thermal_range=ValueRange.parse(thermal_range))
        if max_side is not None:
            self.max_side = max_side
            self.person_sizes = None

    def _predict(self, pair: Pair) -> tuple[float, Density]:
        """The working scale, and the network's density at it."""
        if self.person_sizes is None:
            scale = min(1.0, self.max_side / max(pair.size))
            return scale, self._maps(pair, scale)[0]
        scale, look = choose_scale(pair, self.person_sizes, lambda scale: Look(*self._maps(pair, scale)))
        return scale, look.density

    def _maps(self, pair: Pair, scale: float) -> np.ndarray:
        maps = predict_cells(self.runtime, resized(pair, scale))
        if not np.isfinite(maps).all():
            raise HeatcountError(f"The model {self.name} gave values that are not numbers. Train or export it again.")
        return maps

    def _count(self, pair: Pair, started: float, regions: "RegionSource | None") -> CountResult:
        decoded = perf_counter()
        warnings = check_pair(pair)
        prepared = perf_counter()
        scale, cells = self._predict(pair)
        predicted = perf_counter()
        working_size = scaled_size(pair.size, scale)
        if self.person_sizes is None and working_size != pair.size:
            message = "The frame was scaled from {}×{} to {}×{}, the working size; very small people may be missed."
            warnings.append(InputWarning("downscaled", message.format(*pair.size, *working_size)))
        density = cover_frame(cells, self.metadata.stride, *working_size)
        in_regions: dict[str, dict[str, float]] = {}
        shapes: Sequence[Region] = ()
        if regions is not None:
            # Here, so that a plain count does not wait for the geometry library to load.
            from heatcount.inference.regions import count_regions, read_regions, without_ignored

            drawn = read_regions(regions)
            shapes = [region.in_frame(pair.size) for region in drawn]
            density = without_ignored(shapes, density, pair.size)
            in_regions, misplaced = count_regions(drawn, density, pair.size)
            warnings += misplaced
        count = float(density.sum(dtype=np.float64))
        rule = self.metadata.interval
        milliseconds = 1000 * np.diff([started, decoded, prepared, predicted, perf_counter()])
        stages = ("decode", "preprocess", "network", "postprocess")
        timings_ms = dict(zip(stages, milliseconds.tolist(), strict=True))
        interval = rule.around(count, pair.modality) if rule else None
        return CountResult(
            count,
            density,
            pair,
            warnings,
            model=self.name,
            timings_ms=timings_ms,
            runtime=self.runtime.description,
            regions=in_regions,
            shapes=shapes,
            interval=interval,
            model_sha256=self.sha256,
            scale=scale,
        )
