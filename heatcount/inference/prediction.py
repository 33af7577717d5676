"""The network's passes over one pair: at a given scale, or as many as it takes to choose the scale."""

from collections.abc import Callable, Sequence
from functools import partial
from time import perf_counter
from typing import NamedTuple

import numpy as np

from heatcount.errors import HeatcountError
from heatcount.imaging.pair import Pair
from heatcount.imaging.reading import InputWarning
from heatcount.inference.closer_look import looked_closer
from heatcount.inference.density import Density
from heatcount.inference.doubt import sideways, size_doubts
from heatcount.inference.fisheye import predict_by_sectors
from heatcount.inference.runtimes.interface import RunError, Runtime
from heatcount.inference.tiling import predict_cells
from heatcount.inference.working_scale import LONGEST_ENLARGED, Look, choose_scale


class Prediction(NamedTuple):
    """The pass that counts."""

    scale: float
    cells: Density
    """The network's own map, at that scale."""
    raw_cells: Density | None = None
    """That map before it was rounded, from a model that rounds towards whole people."""
    size_doubts: Density | None = None
    """From a model that also gives sizes: the people who may be missed for being small."""
    person_size: float | None = None
    """In the frame's pixels, if it chose the scale."""
    warnings: Sequence[InputWarning] = ()

    @property
    def densities(self) -> list[Density]:
        """Those of its three maps that it has."""
        return [cells for cells in (self.cells, self.raw_cells, self.size_doubts) if cells is not None]


class Passes:
    """For one pair. Messages call the model `name`."""

    def __init__(self, runtime: Runtime, pair: Pair, name: str, fisheye: bool = False) -> None:
        self._predict: Callable[[Pair], Density] = partial(predict_cells, runtime)
        if fisheye:
            self._predict = partial(predict_by_sectors, self._predict, stride=runtime.metadata.stride)
        self._fisheye = fisheye
        self._map_names = runtime.metadata.map_names
        self._preprocessing = runtime.metadata.preprocessing
        self._stride = runtime.metadata.stride
        self._pair = pair
        self._name = name
        self.network_seconds = 0.0
        """Of all passes so far, without the resizing before each."""

    def at(self, scale: float) -> Prediction:
        """One pass."""
        maps = self._maps(self._scaled(scale))
        return self._prediction(scale, maps["density"], maps.get("raw_density"), maps.get("person_size"))

    def at_kept_scale(self, scale: float) -> Prediction:
        """What `at_best_scale` counts if it chooses `scale`."""
        look = self._closer(scale, self._look(self._scaled(scale)))
        return self._prediction(scale, look.density, look.raw_density, look.sizes)

    def at_best_scale(self) -> Prediction:
        """At the scale that brings people to the sizes that the model knows. It also checks that they stand upright."""
        scale, look = choose_scale(self._pair, self._known_sizes, lambda scale: self._look(self._pair.scaled(scale)))
        person_size = look.person_size and look.person_size / scale
        warnings = []
        if look.raw_density is not None and not self._fisheye:
            warnings = sideways(lambda: self._pair.scaled(scale), look.density, look.raw_density, self._people_in)
        look = self._closer(scale, look)
        prediction = self._prediction(scale, look.density, look.raw_density, look.sizes)
        return prediction._replace(person_size=person_size, warnings=warnings)

    @property
    def _known_sizes(self) -> tuple[float, float]:
        assert self._preprocessing.person_sizes is not None
        return self._preprocessing.person_sizes

    def _prediction(self, scale: float, cells: Density, raw: Density | None, sizes: np.ndarray | None) -> Prediction:
        if raw is None or sizes is None:
            return Prediction(scale, cells, raw)
        # Enlarging adds no detail, so what counts is people's size in the finer image.
        enlargement = max(1, scale * max(self._pair.size) / self._pair.detail_side)
        return Prediction(scale, cells, raw, size_doubts(cells, raw, sizes, enlargement * self._known_sizes[0]))

    def _scaled(self, scale: float) -> Pair:
        if not 0 < scale <= max(1, LONGEST_ENLARGED / max(self._pair.size)):
            raise HeatcountError(
                f"The scale {scale:g} cannot be used. It must be over 0, and may enlarge a frame to "
                f"{LONGEST_ENLARGED} pixels at most. Give the scale of an earlier result."
            )
        return self._pair.scaled(scale)

    def _closer(self, scale: float, look: Look) -> Look:
        # A close-up of a fisheye's picture would not show its people upright.
        if self._fisheye:
            return look
        return looked_closer(self._pair, scale, look, self._known_sizes[0], self._stride, self._look)

    def _look(self, pair: Pair) -> Look:
        maps = self._maps(pair)
        return Look(maps["density"], maps["person_size"], maps.get("raw_density"))

    def _people_in(self, pair: Pair) -> float:
        return float(self._maps(pair)["density"].sum())

    def _maps(self, pair: Pair) -> dict[str, Density]:
        started = perf_counter()
        maps = self._predict(pair)
        self.network_seconds += perf_counter() - started
        if not np.isfinite(maps).all():
            raise RunError(f"The model {self._name} gave values that are not numbers. Train or export it again.")
        return dict(zip(self._map_names, maps, strict=True))
