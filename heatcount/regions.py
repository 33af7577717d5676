"""Named polygons in the frame's pixels, and the people in each."""

import json
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
import shapely
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from heatcount.density import Density, even_edges
from heatcount.errors import HeatcountError, invalid_fields
from heatcount.files import read_bytes
from heatcount.input_checks import InputWarning

MAX_REGIONS, MAX_VERTICES, MAX_BYTES = 256, 10_000, 1_000_000

_Coordinate = Annotated[float, Field(ge=-1e6, le=1e6)]
_Ring = Annotated[list[Annotated[list[_Coordinate], Field(min_length=2, max_length=3)]], Field(min_length=3)]
_Rings = Annotated[list[_Ring], Field(min_length=1)]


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


class _Feature(BaseModel):
    properties: _Properties
    geometry: _Polygon | _MultiPolygon = Field(discriminator="type")


class _Collection(BaseModel):
    features: list[_Feature] = Field(min_length=1, max_length=MAX_REGIONS)


@dataclass(frozen=True)
class Region:
    name: str
    shape: shapely.MultiPolygon
    area_m2: float | None = None

    def outlines(self) -> Iterator[np.ndarray]:
        return (shapely.get_coordinates(ring) for ring in shapely.get_rings(shapely.get_parts(self.shape)))


RegionSource = str | os.PathLike[str] | bytes | Mapping[str, Any] | Sequence[Region]


def read_regions(source: RegionSource) -> list[Region]:
    """From a GeoJSON file, its bytes or its parsed content: a FeatureCollection, or one Feature."""
    if isinstance(source, str | os.PathLike):
        return _parse(read_bytes(Path(source)), os.fspath(source))
    return _parse(source, "The regions file") if isinstance(source, bytes | Mapping) else list(source)


def count_regions(
    regions: Sequence[Region], density: Density, size: tuple[int, int]
) -> tuple[dict[str, dict[str, float]], list[InputWarning]]:
    """Each region's `count`, and `per_m2` where it has an area."""
    counts, warnings, frame = {}, [], shapely.box(0, 0, *size)
    for region in regions:
        people = _people_in(region.shape, density, size)
        counts[region.name] = {"count": people} | ({"per_m2": people / region.area_m2} if region.area_m2 else {})
        seen = region.shape.intersection(frame).area
        if seen < max(region.shape.area / 2, 4):
            where = "covers almost none of" if seen < 4 else "lies mostly outside"
            message = (
                f"The region '{region.name}' {where} the {size[0]}×{size[1]} frame. Give it in that frame's pixels."
            )
            warnings.append(InputWarning("region_outside", message))
    return counts, warnings


def _parse(content: bytes | Mapping[str, Any], name: str) -> list[Region]:
    if isinstance(content, bytes) and len(content) > MAX_BYTES:
        raise HeatcountError(f"{name} is over the limit of {MAX_BYTES // 10**6} MB. Simplify the polygons.")
    try:
        record = json.loads(content) if isinstance(content, bytes) else content
        if not isinstance(record, Mapping):
            raise ValueError("it is not a FeatureCollection")
        features = _Collection.model_validate({"features": [record]} if "geometry" in record else record).features
    except ValidationError as error:
        raise invalid_fields(f"{name} is not GeoJSON polygons with a name property", error) from error
    except (ValueError, RecursionError) as error:
        raise HeatcountError(f"{name} is not GeoJSON: {error}.") from error
    regions = [Region(each.properties.name, _shape(each), each.properties.area_m2) for each in features]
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


def _shape(feature: _Feature) -> shapely.MultiPolygon:
    geometry = feature.geometry
    parts = [geometry.coordinates] if isinstance(geometry, _Polygon) else geometry.coordinates
    flat = ([[point[:2] for point in ring] for ring in rings] for rings in parts)
    return shapely.MultiPolygon([shapely.Polygon(shell, holes) for shell, *holes in flat])


def _people_in(shape: shapely.MultiPolygon, density: Density, size: tuple[int, int]) -> float:
    """A cell that an edge crosses is shared by area, so regions that tile the frame sum to the count."""
    ys, xs = even_edges(size[1], density.shape[0]), even_edges(size[0], density.shape[1])
    left, top, right, bottom = shape.bounds
    columns = np.flatnonzero((xs[1:] > left) & (xs[:-1] < right))
    people = 0.0
    # Row by row, so that each cell meets only the few edges near it.
    for row in np.flatnonzero((ys[1:] > top) & (ys[:-1] < bottom)):
        strip = shape.intersection(shapely.box(0, ys[row], size[0], ys[row + 1]))
        shapely.prepare(strip)
        cells = shapely.box(xs[columns], ys[row], xs[columns + 1], ys[row + 1])
        shares = shapely.covers(strip, cells).astype(float)
        crossed = shapely.intersects(strip, cells) & (shares == 0)
        shares[crossed] = shapely.area(shapely.intersection(strip, cells[crossed])) / (xs[1] * ys[1])
        people += float(shares @ density[row, columns])
    return people
