"""Counts of drone photos with their places: as JSON and as GeoJSON."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from heatcount.imaging.footprints import footprint, why_no_footprint
from heatcount.imaging.geotags import Geotag, read_geotag

OVERLAP_NOTE = (
    "Each count is of one photo. People whom overlapping photos show are counted twice, so the sum is no total."
)

# About a centimetre.
_DEGREE_DECIMALS = 7


@dataclass(frozen=True)
class Flight:
    """What the user knows better than the photos' tags."""

    height: float | None = None
    """Above the ground, in metres."""
    field_of_view: float | None = None
    """Along the frame's diagonal, in degrees."""


def scene_geotag(images: Sequence[Path], flight: Flight) -> Geotag:
    """`images` begins with the frame, whose lens it is. Its partner, on the same gimbal, gives what else it lacks."""
    tag = read_geotag(images[0])
    for partner in images[1:]:
        known = {name: value for name, value in vars(tag).items() if value is not None}
        tag = replace(read_geotag(partner), **({"field_of_view": None, "size": None} | known))
    given = {name: value for name, value in vars(flight).items() if value is not None}
    return replace(tag, **given)


def survey_record(tag: Geotag, count: float | None) -> dict[str, Any]:
    """A scene's `survey` in JSON."""
    ground = footprint(tag)
    record = {
        "time": tag.time,
        "latitude": _rounded(tag.latitude, _DEGREE_DECIMALS),
        "longitude": _rounded(tag.longitude, _DEGREE_DECIMALS),
        "altitude": _rounded(tag.altitude, 3),
        "height": _rounded(tag.height, 3),
        "footprint_m2": None,
        "per_m2": None,
        "footprint": None,
        "no_footprint": why_no_footprint(tag),
    }
    if ground is None:
        return record
    extent: dict[str, Any] = {"footprint_m2": round(ground.area_m2, 1)}
    if count is not None:
        extent["per_m2"] = float(f"{count / ground.area_m2:.4g}")
    if ground.corners:
        extent["footprint"] = [[round(degrees, _DEGREE_DECIMALS) for degrees in corner] for corner in ground.corners]
    return record | extent


def survey_feature(name: str, count: float | None, survey: dict[str, Any]) -> dict[str, Any]:
    """A GeoJSON feature for a scene with a position: its footprint if it has one, or else the camera's place."""
    corners = survey["footprint"]
    geometry = {"type": "Point", "coordinates": [survey["longitude"], survey["latitude"]]}
    if corners:
        geometry = {"type": "Polygon", "coordinates": [[*corners, corners[0]]]}
    properties = {"name": name, "count": _rounded(count, 3)} | survey
    del properties["footprint"]
    return {"type": "Feature", "geometry": geometry, "properties": properties}


def geojson_text(features: Iterable[dict[str, Any]]) -> str:
    """An RFC 7946 feature collection."""
    collection = {"type": "FeatureCollection", "description": OVERLAP_NOTE, "features": list(features)}
    return json.dumps(collection, allow_nan=False) + "\n"


def _rounded(value: float | None, decimals: int) -> float | None:
    return None if value is None else round(value, decimals)
