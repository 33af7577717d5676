"""Named polygons in the frame's pixels, and the people in each."""

import json
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
import shapely
from pydantic import BaseModel, ConfigDict, Field, ValidationError
from shapely.geometry.base import BaseGeometry

from heatcount.errors import HeatcountError, invalid_fields
from heatcount.files import read_bytes
from heatcount.imaging.pixels import Size
from heatcount.imaging.reading import InputWarning
from heatcount.inference.density import Density, even_edges

MAX_REGIONS = 256
MAX_VERTICES = 10_000
MAX_BYTES = 1_000_000

# Of the frame's side. A corner may be clicked just outside it.
_EDGE_TOLERANCE = 0.02
_SHAPE_TOLERANCE = 0.02
# In square pixels.
_LEAST_AREA = 4

_Coordinate = Annotated[float, Field(ge=-1e6, le=1e6)]
_Corner = Annotated[list[_Coordinate], Field(min_length=2, max_length=3)]
_Ring = Annotated[list[_Corner], Field(min_length=3)]
_Rings = Annotated[list[_Ring], Field(min_length=1)]
_Side = Annotated[int, Field(ge=1, le=10**6)]


class _Polygon(BaseModel):
    type: Literal["Polygon"]
    coordinates: _Rings


class _MultiPolygon(BaseModel):
    type: Literal["MultiPolygon"]
    coordinates: Annotated[list[_Rings], Field(min_length=1)]


class _Properties(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    name: str = Field(min_length=1)
    area_m2: float | None = Field(None, ge=1e-6, allow_inf_nan=False)
    ignore: bool | None = None
    # On each feature, for a GIS keeps properties and drops anything else.
    frame_width: _Side | None = None
    frame_height: _Side | None = None


class _Feature(BaseModel):
    properties: _Properties
    geometry: _Polygon | _MultiPolygon = Field(discriminator="type")


class _Collection(BaseModel):
    features: list[_Feature] = Field(min_length=1, max_length=MAX_REGIONS)


@dataclass(frozen=True)
class Region:
    """A part of the frame. Its shape is in x to the right and y down."""

    name: str
    shape: shapely.MultiPolygon
    area_m2: float | None = None
    frame_size: Size | None = None
    """Of the frame that it was drawn on. Without it, the shape is taken to be in any frame's own pixels."""
    ignored: bool = False
    """Nobody in it is counted, in the whole frame or in another region."""

    def outlines(self) -> Iterator[np.ndarray]:
        """`[corners, 2]` for each of its rings."""
        for ring in shapely.get_rings(shapely.get_parts(self.shape)):
            yield shapely.get_coordinates(ring)

    def in_frame(self, size: Size) -> "Region":
        """At the same place in a frame of another resolution."""
        if self.frame_size is None or self.frame_size == size:
            return self
        scale = np.divide(size, self.frame_size)
        return replace(self, shape=shapely.transform(self.shape, lambda corners: corners * scale), frame_size=size)

    def as_feature(self) -> dict[str, Any]:
        """In GeoJSON."""
        width, height = self.frame_size or (None, None)
        properties = {
            "name": self.name,
            "area_m2": self.area_m2,
            "ignore": self.ignored or None,
            "frame_width": width,
            "frame_height": height,
        }
        parts = self.shape.geoms
        shape = parts[0] if len(parts) == 1 else self.shape
        return {
            "type": "Feature",
            "properties": {name: value for name, value in properties.items() if value is not None},
            "geometry": json.loads(shapely.to_geojson(shape)),
        }


RegionSource = str | os.PathLike[str] | bytes | Mapping[str, Any] | Sequence[Region]


def read_regions(source: RegionSource) -> list[Region]:
    """From a GeoJSON file, its bytes or its parsed content: a FeatureCollection, or one Feature."""
    if isinstance(source, str | os.PathLike):
        return _parse(read_bytes(Path(source)), os.fspath(source))
    if isinstance(source, bytes | Mapping):
        return _parse(source, "The regions file")
    return list(source)


def regions_as_json(regions: Sequence[Region]) -> dict[str, Any]:
    """The FeatureCollection that `read_regions` reads."""
    return {"type": "FeatureCollection", "features": [region.as_feature() for region in regions]}


def count_regions(
    regions: Sequence[Region], density: Density, size: Size
) -> tuple[dict[str, dict[str, float]], list[InputWarning]]:
    """Each region's `count`, and `per_m2` where it has an area; and warnings of those that do not fit the frame."""
    counts = {}
    warnings = []
    for region in regions:
        if warning := _misfit(region, size):
            warnings.append(warning)
        if region.ignored:
            continue
        window, shares = _cell_shares(region.in_frame(size).shape, density.shape, size)
        people = float((shares * density[window]).sum())
        counts[region.name] = {"count": people}
        if region.area_m2:
            counts[region.name]["per_m2"] = people / region.area_m2
    return counts, warnings


def without_ignored(regions: Sequence[Region], density: Density, size: Size) -> Density:
    """The density with nobody in the ignored regions."""
    ignored = tuple(region.in_frame(size).shape for region in regions if region.ignored)
    if not ignored:
        return density
    window, shares = _cell_shares(_union(ignored), density.shape, size)
    kept = density.copy()
    kept[window] *= (1 - shares).clip(0)
    return kept


def _misfit(region: Region, size: Size) -> InputWarning | None:
    frame = f"the {size[0]}×{size[1]} frame"
    if region.frame_size:
        width, height = region.frame_size
        if abs(width * size[1] / (height * size[0]) - 1) > _SHAPE_TOLERANCE:
            message = (
                f"The region '{region.name}' was drawn on {width}×{height}, and is stretched to {frame}. Check it."
            )
            return InputWarning("region_stretched", message)
    shape = region.in_frame(size).shape
    corners = np.reshape(shape.bounds, (2, 2)) / size
    if shapely.clip_by_rect(shape, 0, 0, *size).area < _LEAST_AREA:
        fault = "covers almost none of"
    elif not region.frame_size and (np.abs(corners - 0.5) > 0.5 + _EDGE_TOLERANCE).any():
        fault = "reaches outside"
    else:
        return None
    fix = "Give it in that frame's pixels, or add the properties frame_width and frame_height that it was drawn at."
    return InputWarning("region_outside", f"The region '{region.name}' {fault} {frame}. {fix}")


def _parse(content: bytes | Mapping[str, Any], name: str) -> list[Region]:
    if isinstance(content, bytes) and len(content) > MAX_BYTES:
        raise HeatcountError(f"{name} is over the limit of {MAX_BYTES // 10**6} MB. Simplify the polygons.")
    try:
        record = json.loads(content) if isinstance(content, bytes) else content
        if not isinstance(record, Mapping):
            raise ValueError("it is not a FeatureCollection")
        collection = {"features": [record]} if "geometry" in record else record
        regions = [_region(feature) for feature in _Collection.model_validate(collection).features]
    except ValidationError as error:
        raise invalid_fields(f"{name} is not GeoJSON polygons with a name property", error) from error
    except (ValueError, RecursionError) as error:
        raise HeatcountError(f"{name} is not GeoJSON: {error}.") from error
    if sum(shapely.get_num_coordinates(region.shape) for region in regions) > MAX_VERTICES:
        raise HeatcountError(f"{name} is over the limit of {MAX_VERTICES} vertices. Simplify the polygons.")
    names = [region.name for region in regions]
    for region in regions:
        if names.count(region.name) > 1:
            raise HeatcountError(f"{name} has two regions named '{region.name}'. Rename one.")
        if not region.shape.is_valid:
            cause = shapely.is_valid_reason(region.shape)
            raise HeatcountError(f"{name}: '{region.name}' is not a simple polygon ({cause}). Draw it again.")
    return regions


def _region(feature: _Feature) -> Region:
    geometry = feature.geometry
    parts = [geometry.coordinates] if isinstance(geometry, _Polygon) else geometry.coordinates
    polygons = []
    for rings in parts:
        shell, *holes = [[corner[:2] for corner in ring] for ring in rings]
        polygons.append(shapely.Polygon(shell, holes))
    given = feature.properties
    frame_size = None
    if given.frame_width and given.frame_height:
        frame_size = given.frame_width, given.frame_height
    elif given.frame_width or given.frame_height:
        raise ValueError(f"'{given.name}' needs both frame_width and frame_height")
    return Region(given.name, shapely.MultiPolygon(polygons), given.area_m2, frame_size, bool(given.ignore))


@lru_cache(maxsize=64)
def _union(shapes: tuple[shapely.MultiPolygon, ...]) -> BaseGeometry:
    return shapely.union_all(shapes)


@lru_cache(maxsize=MAX_REGIONS + 1)
def _cell_shares(shape: BaseGeometry, grid: tuple[int, ...], size: Size) -> tuple[tuple[slice, slice], np.ndarray]:
    """The rows and columns that a shape touches, and how much of each cell there it covers.

    A cell that an edge crosses is shared by area, so regions that tile the frame sum to the count.
    """
    xs = even_edges(size[0], grid[1])
    ys = even_edges(size[1], grid[0])
    left, top, right, bottom = shape.bounds
    columns = np.flatnonzero((xs[1:] > left) & (xs[:-1] < right))
    rows = np.flatnonzero((ys[1:] > top) & (ys[:-1] < bottom))
    shares = np.zeros((len(rows), len(columns)))
    if not shares.size:
        return (slice(0), slice(0)), np.zeros((0, 0))
    # Row by row, so that each cell meets only the few edges near it.
    for row, row_shares in zip(rows, shares, strict=True):
        strip = shape.intersection(shapely.box(0, ys[row], size[0], ys[row + 1]))
        shapely.prepare(strip)
        cells = shapely.box(xs[columns], ys[row], xs[columns + 1], ys[row + 1])
        covered = shapely.covers(strip, cells)
        crossed = shapely.intersects(strip, cells) & ~covered
        row_shares[covered] = 1
        row_shares[crossed] = shapely.area(shapely.intersection(strip, cells[crossed])) / (xs[1] * ys[1])
    return (slice(rows[0], rows[-1] + 1), slice(columns[0], columns[-1] + 1)), shares
