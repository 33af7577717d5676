"""The one predictor behind the command line, evaluation and HTTP."""

import copy
import math
from collections.abc import Sequence
from pathlib import Path
from time import perf_counter
from typing import TYPE_CHECKING, Any

import numpy as np

from heatcount.bundled import shipped_name
from heatcount.errors import HeatcountError, unknown_choice
from heatcount.files import file_sha256, file_stamp
from heatcount.imaging.alignment import AlignmentSource
from heatcount.imaging.camera_settings import CameraSettings
from heatcount.imaging.decoding import ImageSource
from heatcount.imaging.input_checks import check_pair
from heatcount.imaging.pair import Pair
from heatcount.imaging.pixels import Size
from heatcount.imaging.reading import InputWarning
from heatcount.imaging.sensors import SensorSorter
from heatcount.inference.density import Density, cover_frame, even_edges, sum_cells
from heatcount.inference.result import CountResult
from heatcount.inference.runtimes.interface import ModelSource, Runtime, find_model
from heatcount.inference.runtimes.selection import open_runtime
from heatcount.inference.tiling import predict_cells
from heatcount.inference.working_scale import Look, choose_scale, deciding_size, resized, scaled_size

if TYPE_CHECKING:
    from heatcount.inference.regions import Region, RegionSource

# In pixels. No model enlarges a frame past this by its own choice.
_LONGEST_ENLARGED_SIDE = 4096


class Counter:
    """Counts people with one model. Safe to share between threads.

    `model` is an ONNX file, a TensorRT plan, a checkpoint, a run folder, "lite" or "large"; by default "bundled".
    `device` and `runtime` narrow the choice of the fastest that works, which `self.runtime.description` names.
    The other keywords are the camera's settings, as for `adjusted`.

    >>> counter = Counter("lite", threads=1, thermal_range="7000:9000")
    >>> counter.metadata.architecture
    'lite'
    """

    def __init__(
        self,
        model: ModelSource | Runtime | None = None,
        *,
        device: str = "auto",
        runtime: str = "auto",
        threads: int | None = None,
        **settings: Any,
    ) -> None:
        camera_settings = _read_keywords(settings)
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
        trained_with = CameraSettings.read({"thermal_range": self.metadata.preprocessing.thermal_range})
        self.camera_settings = camera_settings.over(trained_with)

    @property
    def max_side(self) -> int:
        """The working size, to which a larger frame is resized unless the model chooses the working scale."""
        return self.camera_settings.max_side or self.metadata.preprocessing.max_side

    @property
    def person_sizes(self) -> tuple[float, float] | None:
        """The sizes that the working scale brings people to. None for a model without them, or with `max_side` set."""
        if self.camera_settings.max_side:
            return None
        return self.metadata.preprocessing.person_sizes

    def adjusted(
        self,
        alignment: AlignmentSource | None = None,
        thermal_range: str | tuple[float, float] | None = None,
        max_side: int | None = None,
        **settings: Any,
    ) -> "Counter":
        """A counter for another camera, which shares this one's loaded model and its other settings.

        `alignment` is a file from `heatcount align`. `thermal_range` fixes the raw values that become black and white.
        `max_side` is the working size, to which a larger frame is resized. It overrules a scale that the model chooses.
        `rotate` turns the images by 90, 180 or 270 degrees clockwise, and coordinates are then in the turned frame.

        >>> sideways = Counter("lite").adjusted(rotate=90)
        >>> sideways.count(thermal=np.zeros((48, 64), np.uint8)).density.shape
        (8, 6)
        """
        settings |= {"alignment": alignment, "thermal_range": thermal_range, "max_side": max_side}
        return self.with_settings(_read_keywords(settings))

    def with_settings(self, settings: CameraSettings) -> "Counter":
        """As `adjusted`, for settings that have been read already."""
        other = copy.copy(self)
        other.camera_settings = settings.over(self.camera_settings)
        return other

    def count(
        self,
        rgb: ImageSource | None = None,
        thermal: ImageSource | None = None,
        *,
        regions: "RegionSource | None" = None,
        scale: float | None = None,
    ) -> CountResult:
        """Each image is a path, encoded bytes or an array in RGB order. Either alone is enough.

        `regions` is GeoJSON, as a path, bytes or a dictionary. `scale` is an earlier result's, for the same camera:
        a model that would choose the working scale then counts at that one, in one pass.

        >>> whole = {"type": "Polygon", "coordinates": [[[0, 0], [320, 0], [320, 240], [0, 240]]]}
        >>> hall = {"type": "Feature", "properties": {"name": "hall"}, "geometry": whole}
        >>> result = Counter("lite").count(rgb="visible.jpg", thermal="thermal.jpg", regions=hall)
        >>> abs(result.regions["hall"]["count"] - result.count) < 0.001
        True
        """
        started = perf_counter()
        return self._count(SensorSorter().read(rgb, thermal, self.camera_settings), started, regions, scale)

    def count_pair(
        self, pair: Pair, *, regions: "RegionSource | None" = None, scale: float | None = None
    ) -> CountResult:
        """As `count`, for images that are decoded, aligned and turned already.

        >>> from heatcount import open_dataset
        >>> sample = open_dataset("scenes").split("test")[0]
        >>> Counter("lite").count_pair(sample.read()).density.shape
        (30, 40)
        """
        return self._count(pair, perf_counter(), regions, scale)

    def _predict(self, pair: Pair, scale: float | None) -> tuple[float, Density, float | None]:
        """The working scale, the network's density at it, and the person size that chose it, if one did."""
        if self.person_sizes is None:
            scale = min(1.0, self.max_side / max(pair.size))
        elif scale is None:
            scale, look = choose_scale(pair, self.person_sizes, lambda scale: Look(*self._maps(pair, scale)))
            size = deciding_size(look)
            return scale, look.density, size and size / scale
        elif not 0 < scale <= max(1, _LONGEST_ENLARGED_SIDE / max(pair.size)):
            raise HeatcountError(
                f"The scale {scale:g} cannot be used. It must be over 0, and may enlarge a frame to "
                f"{_LONGEST_ENLARGED_SIDE} pixels at most. Give the scale of an earlier result."
            )
        return scale, self._maps(pair, scale)[0], None

    def _maps(self, pair: Pair, scale: float) -> np.ndarray:
        maps = predict_cells(self.runtime, resized(pair, scale))
        if not np.isfinite(maps).all():
            raise HeatcountError(f"The model {self.name} gave values that are not numbers. Train or export it again.")
        return maps

    def _count(self, pair: Pair, started: float, regions: "RegionSource | None", scale: float | None) -> CountResult:
        decoded = perf_counter()
        warnings = check_pair(pair)
        prepared = perf_counter()
        scale, cells, person_size = self._predict(pair, scale)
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
            self._on_frames_grid(density, pair.size),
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
            person_size=person_size,
            working_density=density,
        )

    def _on_frames_grid(self, density: Density, size: Size) -> Density:
        """A result's map has one shape for each size of frame, whichever scale the model chose."""
        width, height = scaled_size(size, min(1.0, self.max_side / max(size)))
        rows = math.ceil(height / self.metadata.stride)
        columns = math.ceil(width / self.metadata.stride)
        if density.shape == (rows, columns):
            return density
        return sum_cells(density, even_edges(height, rows), even_edges(width, columns)).astype(np.float32)


def _read_keywords(keywords: dict[str, Any]) -> CameraSettings:
    known = vars(CameraSettings())
    if unknown := keywords.keys() - known.keys():
        raise unknown_choice("camera setting", min(unknown), known)
    return CameraSettings.read(keywords)
