"""The one predictor behind the command line, evaluation and HTTP."""

import copy
import math
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from time import perf_counter
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np

from heatcount.bundled import shipped_name
from heatcount.files import file_sha256, file_stamp
from heatcount.imaging.alignment import AlignmentSource
from heatcount.imaging.camera_settings import CameraSettings
from heatcount.imaging.contrast import is_foggy, with_full_contrast
from heatcount.imaging.decoding import ImageSource
from heatcount.imaging.input_checks import check_pair, shows_nothing, worth_counting
from heatcount.imaging.pair import Pair, scaled_size
from heatcount.imaging.pixels import Size
from heatcount.imaging.reading import InputWarning
from heatcount.imaging.sensors import SensorSorter
from heatcount.inference.arguments import as_geojson, own_image, read_settings
from heatcount.inference.density import Density, cover_frame, regridded
from heatcount.inference.doubt import doubts, obscured_doubt, unsure
from heatcount.inference.model_file import ModelFile, reopen
from heatcount.inference.prediction import Passes, Prediction
from heatcount.inference.result import CountResult
from heatcount.inference.runtimes.interface import ModelSource, Runtime, find_model
from heatcount.inference.runtimes.selection import open_runtime
from heatcount.inference.whole_people import rounded_to_people

if TYPE_CHECKING:
    from heatcount.geometry.ground_map import GroundMap
    from heatcount.inference.arguments import GivenRegions
    from heatcount.inference.regions import Region
    from heatcount.sources.series import Series

# A sum of float32 cells that hold six people is 5.9999998.
_EXACT_DECIMALS = 3


class Counter:
    """Counts people with one model. Safe to share between threads, and to pickle for other processes.

    `model` is an ONNX file, a TensorRT plan, a checkpoint, a run folder, "lite" or "large"; by default "bundled".
    `device` and `runtime` narrow the choice of the fastest that works, which `self.runtime.description` names.
    With `bgr`, arrays are taken in OpenCV's channel order.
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
        bgr: bool = False,
        **settings: Any,
    ) -> None:
        camera_settings = read_settings(settings)
        self.bgr = bgr
        self.model_file: ModelFile | None = None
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
            source = shipped_name(self.path) or str(self.path.absolute())
            self.model_file = ModelFile(source, self.sha256, device, runtime, threads)
        self.metadata = self.runtime.metadata
        trained_with = CameraSettings.read({"thermal_range": self.metadata.preprocessing.thermal_range})
        self.camera_settings = camera_settings.over(trained_with)

    @cached_property
    def runtime(self) -> Runtime:
        """What runs the model. An unpickled counter loads it from its file, when it is first needed."""
        assert self.model_file is not None
        return reopen(self.model_file)

    def __getstate__(self) -> dict[str, Any]:
        state = dict(vars(self))
        if self.model_file:
            state.pop("runtime", None)
        return state

    def __copy__(self) -> Self:
        """Unlike a pickled one, a copy shares the loaded model."""
        other = object.__new__(type(self))
        vars(other).update(vars(self))
        return other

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

    @property
    def _working_side(self) -> int | None:
        """The longer side of every frame, for a model that was fitted to one camera. None with `max_side` set."""
        if self.camera_settings.max_side:
            return None
        return self.metadata.preprocessing.working_side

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
        `ground` is a ground file, its bytes or a dictionary. It gives areas, people per m² and places in metres.
        `fisheye` is for a ceiling camera's round picture, in which heads point away from the middle.

        >>> sideways = Counter("lite").adjusted(rotate=90)
        >>> sideways.count(thermal=np.zeros((48, 64), np.uint8)).density.shape
        (8, 6)
        """
        settings |= {"alignment": alignment, "thermal_range": thermal_range, "max_side": max_side}
        return self.with_settings(read_settings(settings))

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
        regions: "GivenRegions | None" = None,
        scale: float | None = None,
    ) -> CountResult:
        """Each image is a path, encoded bytes, an array or a PIL image. Either alone is enough.

        `regions` are arrays of x, y corners by name, or GeoJSON as a path, bytes or a dictionary. `scale` is an earlier
        result's, for the same camera: a model that would choose the working scale then counts at that one.

        >>> hall = {"hall": np.array([[0, 0], [320, 0], [320, 240], [0, 240]])}
        >>> result = Counter("lite").count(rgb="visible.jpg", thermal="thermal.jpg", regions=hall)
        >>> abs(result.regions["hall"]["count"] - result.count) < 0.001
        True
        """
        started = perf_counter()
        pair = SensorSorter().read(own_image(rgb, self.bgr), own_image(thermal, self.bgr), self.camera_settings)
        return self._count(pair, started, regions, scale)

    def count_many(
        self,
        rgb: "Series | None" = None,
        thermal: "Series | None" = None,
        *,
        regions: "GivenRegions | None" = None,
        every: float = 0,
        batch: int | None = None,
    ) -> Iterator[CountResult]:
        """Yield a result for each scene, in order, reading the images only as they are needed.

        Each input is a list or any iterable of images, a batch array, a folder or a video. One folder may hold both
        sensors' files, which pair as for `heatcount count DIR`. `every` is the seconds between a video's counts.
        `batch` is the most pairs in one run of the network: by default 8 on a GPU, and 1 on a CPU.

        >>> counter = Counter("lite")
        >>> [result.name for result in counter.count_many("scenes/test")]
        ['synthetic0005', 'synthetic0006']
        >>> frames = np.zeros((3, 48, 64), np.uint8)
        >>> [result.density.shape for result in counter.count_many(thermal=frames)]
        [(6, 8), (6, 8), (6, 8)]
        """
        # Here, so that one count does not wait for what only many need.
        from heatcount.inference.many import count_many

        return count_many(self, rgb, thermal, regions, every, batch)

    def count_pair(
        self, pair: Pair, *, regions: "GivenRegions | None" = None, scale: float | None = None
    ) -> CountResult:
        """As `count`, for images that are decoded, aligned and turned already.

        >>> from heatcount import open_dataset
        >>> sample = open_dataset("scenes").split("test")[0]
        >>> Counter("lite").count_pair(sample.read()).density.shape
        (30, 40)
        """
        return self._count(pair, perf_counter(), regions, scale)

    def _fixed_scale(self, size: Size) -> float:
        """That which fits a frame into the working size."""
        return min(1.0, self.max_side / max(size))

    def _predict(self, passes: Passes, size: Size, scale: float | None) -> Prediction:
        if self._working_side:
            return passes.at(self._working_side / max(size))
        if self.person_sizes is None:
            return passes.at(self._fixed_scale(size))
        if scale is None:
            return passes.at_best_scale()
        return passes.at_kept_scale(scale)

    def _count(self, pair: Pair, started: float, regions: "GivenRegions | None", scale: float | None) -> CountResult:
        decoded = perf_counter()
        warnings = check_pair(pair)
        ground = self.camera_settings.ground.in_frame(pair.size) if self.camera_settings.ground else None
        if ground and ground.doubt:
            warnings.append(InputWarning("ground_unsure", f"The ground is unsure. {ground.doubt}"))
        counted = worth_counting(pair, warnings)
        has_own_scale = self.person_sizes or self._working_side
        if has_own_scale:
            counted = counted.in_detail()
        if self.metadata.needs_full_contrast:
            counted = counted.mapped(with_full_contrast)
        passes = Passes(self.runtime, counted, self.name, bool(self.camera_settings.fisheye))
        prediction = self._predict(passes, pair.size, scale)
        predicted = perf_counter()
        warnings += prediction.warnings
        working_size = scaled_size(pair.size, prediction.scale)
        if not has_own_scale and working_size != pair.size:
            message = "The frame was scaled from {}×{} to {}×{}, the working size; very small people may be missed."
            warnings.append(InputWarning("downscaled", message.format(*pair.size, *working_size)))
        maps = [cover_frame(cells, self.metadata.stride, *working_size) for cells in prediction.densities]
        if self.metadata.rounds_people:
            # The graph only rounds each cell towards whole people, for it has no operator that finds blobs.
            maps.insert(0, rounded_to_people(maps[0]))
        maps, shapes, in_regions, misplaced = _with_regions(maps, regions, pair.size, ground)
        warnings += misplaced
        density = maps[0]
        count = float(density.sum(dtype=np.float64))
        raw_density = doubt = None
        if self.metadata.rounds_people:
            count = round(count, _EXACT_DECIMALS)
            graphs_density, raw_density, *size_doubts = maps[1:]
            rounding_doubt = float(doubts(graphs_density, raw_density).sum())
            warnings += unsure(count, rounding_doubt)
            doubt = rounding_doubt + float(np.sum(size_doubts))
            is_in_fog = pair.thermal is None and pair.rgb is not None and is_foggy(pair.rgb)
            if is_in_fog or shows_nothing(pair):
                doubt += obscured_doubt(count)
        rule = self.metadata.interval
        interval = rule.around(count, counted.modality, doubt) if rule else None
        frames_density = self._on_frames_grid(density, pair.size)
        seconds = {
            "decode": decoded - started,
            "preprocess": predicted - decoded - passes.network_seconds,
            "network": passes.network_seconds,
            "postprocess": perf_counter() - predicted,
        }
        return CountResult(
            count,
            frames_density,
            pair,
            warnings,
            model=self.name,
            timings_ms={stage: 1000 * spent for stage, spent in seconds.items()},
            runtime=self.runtime.description,
            regions=in_regions,
            shapes=shapes,
            interval=interval,
            model_sha256=self.sha256,
            scale=prediction.scale,
            person_size=prediction.person_size,
            working_density=density,
            raw_density=raw_density,
            doubt=doubt,
            ground=ground,
        )

    def _on_frames_grid(self, density: Density, size: Size) -> Density:
        """A result's map has one shape for each size of frame, whichever scale the model chose."""
        width, height = scaled_size(size, self._fixed_scale(size))
        rows = math.ceil(height / self.metadata.stride)
        columns = math.ceil(width / self.metadata.stride)
        return regridded(density, (rows, columns))


class _Regional(NamedTuple):
    """What regions make of a frame's maps."""

    maps: list[Density]
    """Without the ignored areas."""
    shapes: "Sequence[Region]"
    counts: dict[str, dict[str, float]]
    warnings: list[InputWarning]


def _with_regions(
    maps: list[Density], regions: "GivenRegions | None", size: Size, ground: "GroundMap | None"
) -> _Regional:
    """The first of the `maps` is the one that counts."""
    if regions is None:
        return _Regional(maps, (), {}, [])
    # Here, so that a plain count does not wait for the geometry library to load.
    from heatcount.inference.region_counts import count_regions, without_ignored
    from heatcount.inference.regions import read_regions

    drawn = read_regions(as_geojson(regions))
    shapes = [region.in_frame(size) for region in drawn]
    watched = [without_ignored(shapes, each, size) for each in maps]
    return _Regional(watched, shapes, *count_regions(drawn, watched[0], size, ground))
