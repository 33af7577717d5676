"""The regions' file: named polygons and lines in the frame's pixels."""

import json
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple

import numpy as np
import shapely
from pydantic import BaseModel, ConfigDict, FailFast, Field, ValidationError

from heatcount.errors import HeatcountError, invalid_fields
from heatcount.files import read_bytes
from heatcount.geometry.lines import Line
from heatcount.imaging.pixels import Size
from heatcount.inference.coverage import edges_of

MAX_REGIONS = 256
MAX_LINES = 32
MAX_VERTICES = 10_000
MAX_BYTES = 1_000_000
MAX_NAME_LENGTH = 200
MAX_TANGLE = 50_000
"""Pairs whose bounding boxes overlap: two edges of a region, or an ignored area's edge and a region or its edge."""
MAX_CROSSINGS = 2_000
"""Places where the outline of an ignored area meets another region's."""

_EDGES_AT_ONCE = 32

_Coordinate = Annotated[float, Field(ge=-1e6, le=1e6)]
_Corner = Annotated[list[_Coordinate], Field(min_length=2, max_length=3)]
_Path = Annotated[list[_Corner], Field(min_length=2), FailFast()]
_Ring = Annotated[list[_Corner], Field(min_length=3), FailFast()]
_Rings = Annotated[list[_Ring], Field(min_length=1), FailFast()]
_Side = Annotated[int, Field(ge=1, le=10**6)]


class _Polygon(BaseModel):
    type: Literal["Polygon"]
    coordinates: _Rings

    @property
    def paths(self) -> list[_Path]:
        return self.coordinates


class _MultiPolygon(BaseModel):
    type: Literal["MultiPolygon"]
    coordinates: Annotated[list[_Rings], Field(min_length=1), FailFast()]

    @property
    def paths(self) -> list[_Path]:
        return [ring for rings in self.coordinates for ring in rings]


class _LineString(BaseModel):
    type: Literal["LineString"]
    coordinates: _Path

    @property
    def paths(self) -> list[_Path]:
        return [self.coordinates]


class _MultiLineString(BaseModel):
    """QGIS saves a layer's lines so."""

    type: Literal["MultiLineString"]
    coordinates: Annotated[list[_Path], Field(min_length=1, max_length=1)]

    @property
    def paths(self) -> list[_Path]:
        return self.coordinates


class _Properties(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    name: str = Field(min_length=1)
    region_id: str | None = None
    area_m2: float | None = Field(None, ge=1e-6, allow_inf_nan=False)
    ignore: bool | None = None
    # On each feature, for a GIS keeps properties and drops anything else.
    frame_width: _Side | None = None
    frame_height: _Side | None = None


class _Feature(BaseModel):
    properties: _Properties
    geometry: _Polygon | _MultiPolygon | _LineString | _MultiLineString = Field(discriminator="type")


class _Collection(BaseModel):
    features: list[_Feature] = Field(min_length=1, max_length=MAX_REGIONS, fail_fast=True)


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
    id: str | None = None
    """The property `region_id`. On a live camera, it stays the same when the region is renamed or redrawn."""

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
            "region_id": self.id,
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


class Drawing(NamedTuple):
    """All that a regions' file holds. Names are unique across both."""

    regions: list[Region]
    lines: list[Line]


def read_drawing(source: RegionSource, limited: bool = True) -> Drawing:
    """From a GeoJSON file, its bytes or its parsed content: a FeatureCollection, or one Feature.

    Regions that were accepted once, and stored, are read again without being `limited`.
    """
    if isinstance(source, str | os.PathLike):
        return _parse(read_bytes(Path(source)), os.fspath(source), limited)
    if isinstance(source, bytes | Mapping):
        return _parse(source, "The regions file", limited)
    return Drawing(list(source), [])


def read_regions(source: RegionSource, limited: bool = True) -> list[Region]:
    """As `read_drawing`, without the lines, which nobody crosses in a single frame."""
    return read_drawing(source, limited).regions


def regions_as_json(regions: Sequence[Region], lines: Sequence[Line] = ()) -> dict[str, Any]:
    """The FeatureCollection that `read_drawing` reads."""
    features = [region.as_feature() for region in regions] + [line.as_feature() for line in lines]
    return {"type": "FeatureCollection", "features": features}


def _parse(content: bytes | Mapping[str, Any], name: str, limited: bool) -> Drawing:
    if isinstance(content, bytes) and len(content) > MAX_BYTES:
        raise HeatcountError(f"{name} is over the limit of {MAX_BYTES // 10**6} MB. Simplify the polygons.")
    try:
        record = json.loads(content) if isinstance(content, bytes) else content
        if not isinstance(record, Mapping):
            raise ValueError("it is not a FeatureCollection")
        collection = {"features": [record]} if "geometry" in record else record
        features = _Collection.model_validate(collection).features
        if sum(len(path) for feature in features for path in feature.geometry.paths) > MAX_VERTICES:
            raise HeatcountError(f"{name} is over the limit of {MAX_VERTICES} vertices. Simplify the polygons.")
        drawn = list(map(_region_or_line, features))
    except ValidationError as error:
        raise invalid_fields(f"{name} is not GeoJSON polygons or lines with a name property", error) from error
    except (ValueError, RecursionError) as error:
        raise HeatcountError(f"{name} is not GeoJSON: {error}.") from error
    regions = [each for each in drawn if isinstance(each, Region)]
    lines = [each for each in drawn if isinstance(each, Line)]
    if limited:
        check_limits(regions, name, lines)
    names = [each.name for each in drawn]
    for each in drawn:
        if names.count(each.name) > 1:
            raise HeatcountError(f"{name} has two regions named '{each.name}'. Rename one.")
    for region in regions:
        if not region.shape.is_valid:
            raise HeatcountError(f"{name}: {_why_invalid(region)}")
    for line in lines:
        if not line.shape.length:
            raise HeatcountError(f"{name}: The line '{line.name}' has no length. Give it two different points.")
        if not line.shape.is_simple:
            raise HeatcountError(f"{name}: The line '{line.name}' crosses itself, so it has no sides. Draw it again.")
    return Drawing(regions, lines)


def check_limits(regions: Sequence[Region], name: str, lines: Sequence[Line] = ()) -> None:
    """Refuse regions that would be slow to count with, and long names. `name` is what messages call them."""
    if len(lines) > MAX_LINES:
        raise HeatcountError(f"{name} is over the limit of {MAX_LINES} lines. Remove some.")
    drawn: list[Region | Line] = [*regions, *lines]
    for each in drawn:
        if max(len(each.name), len(each.id or "")) > MAX_NAME_LENGTH:
            raise HeatcountError(
                f"{name}: the name '{each.name[:40]}…' is over the limit of {MAX_NAME_LENGTH} characters. Shorten it."
            )
    if regions:
        _check_tangles(regions, name)


def _check_tangles(regions: Sequence[Region], name: str) -> None:
    # At one resolution, as they will be when they are counted.
    size = next((region.frame_size for region in regions if region.frame_size), (1, 1))
    edges, owners = edges_of([region.in_frame(size).shape for region in regions])
    lines = np.asarray(shapely.linestrings(edges))
    is_ignored = np.array([region.ignored for region in regions], bool)[owners]
    tangle = 0
    crossings = 0
    for index, region in enumerate(regions):
        is_own = owners == index
        # Each pair of ignored areas is looked at once.
        is_other = is_ignored & (owners < index) if region.ignored else is_ignored
        own_lines = lines[is_own]
        own_tree = shapely.STRtree(own_lines)
        for first in range(0, len(own_lines), _EDGES_AT_ONCE):
            some, near = own_tree.query(own_lines[first : first + _EDGES_AT_ONCE])
            tangle += int(np.count_nonzero(near > first + some + 1))
            _check_tangle(tangle, crossings, region, name)
        nearby = lines[is_other & _boxes_overlap(edges, edges[is_own])]
        tangle += len(nearby)
        for first in range(0, len(nearby), _EDGES_AT_ONCE):
            tangle += own_tree.query(nearby[first : first + _EDGES_AT_ONCE]).shape[1]
            crossings += own_tree.query(nearby[first : first + _EDGES_AT_ONCE], "intersects").shape[1]
            _check_tangle(tangle, crossings, region, name)


def _boxes_overlap(edges: np.ndarray, others: np.ndarray) -> np.ndarray:
    """For each edge, whether its bounding box meets the one around all the `others`."""
    reaches_them = np.maximum(edges[:, 0], edges[:, 1]) >= others.min(axis=(0, 1))
    starts_before_their_end = np.minimum(edges[:, 0], edges[:, 1]) <= others.max(axis=(0, 1))
    return (reaches_them & starts_before_their_end).all(axis=1)


def _check_tangle(tangle: int, crossings: int, region: Region, name: str) -> None:
    if tangle > MAX_TANGLE:
        cause = f"over {MAX_TANGLE} pairs of edges run close together"
    elif crossings > MAX_CROSSINGS:
        cause = f"outlines cross those of ignored areas over {MAX_CROSSINGS} times"
    else:
        return
    raise HeatcountError(f"{name} is too tangled at '{region.name}': {cause}, which is the limit. Simplify it.")


def _why_invalid(region: Region) -> str:
    reason = shapely.is_valid_reason(region.shape)
    if reason.startswith("Too few points") or not region.shape.convex_hull.area:
        return f"The outline of '{region.name}' encloses nothing. Give it three corners that are not in a line."
    x, y = map(float, re.findall(r"[^\s\[\]]+", reason[reason.index("[") :])[:2])
    if "intersection" in reason:
        return (
            f"The outline of '{region.name}' crosses itself near x {x:.0f}, y {y:.0f}. Move a corner, or draw it again."
        )
    return f"A hole or a part of '{region.name}' is out of place near x {x:.0f}, y {y:.0f}. Draw it again."


def _region_or_line(feature: _Feature) -> Region | Line:
    given = feature.properties
    frame_size = None
    if given.frame_width and given.frame_height:
        frame_size = given.frame_width, given.frame_height
    elif given.frame_width or given.frame_height:
        raise ValueError(f"'{given.name}' needs both frame_width and frame_height")
    geometry = feature.geometry
    if isinstance(geometry, _LineString | _MultiLineString):
        if given.ignore or given.area_m2:
            raise HeatcountError(f"'{given.name}' is a line, so it has no area to ignore or measure. Draw a polygon.")
        shape = shapely.LineString([corner[:2] for corner in geometry.paths[0]])
        return Line(given.name, shape, frame_size, given.region_id or None)
    polygons = []
    for rings in [geometry.coordinates] if isinstance(geometry, _Polygon) else geometry.coordinates:
        shell, *holes = [[corner[:2] for corner in ring] for ring in rings]
        polygons.append(shapely.Polygon(shell, holes))
    return Region(
        given.name,
        shapely.MultiPolygon(polygons),
        given.area_m2,
        frame_size,
        bool(given.ignore),
        given.region_id or None,
    )
