"""The ground that a drone's photo shows, for a pinhole camera over level ground."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.spatial.transform import Rotation

from heatcount.imaging.geotags import Geotag

# Further from straight down, a degree of error in the gimbal moves the far edge by many metres.
_MOST_TILT_DEGREES = 30
_MOST_CORNER_DEGREES = 75
_LEAST_HEIGHT_M = 2
# WGS 84.
_EQUATOR_RADIUS_M = 6_378_137.0
_ECCENTRICITY_SQUARED = 0.00669437999014


@dataclass(frozen=True)
class Footprint:
    """A quadrilateral on the ground."""

    area_m2: float
    corners: list[tuple[float, float]] | None
    """Longitude and latitude, anticlockwise. None where the photo has no position or heading."""


def why_no_footprint(tag: Geotag) -> str | None:
    """None if the photo has one."""
    if tag.pitch is None:
        return "no gimbal angle"
    if abs(tag.pitch + 90) > _MOST_TILT_DEGREES:
        return "the camera does not look down"
    if tag.height is None or tag.height < _LEAST_HEIGHT_M:
        return "no height above the ground"
    if tag.field_of_view is None or tag.size is None:
        return "no field of view"
    if _corner_rays(tag)[:, 2].min() < math.cos(math.radians(_MOST_CORNER_DEGREES)):
        return "the view reaches too near the horizon"
    return None


def footprint(tag: Geotag) -> Footprint | None:
    """None where `why_no_footprint` has a reason."""
    if why_no_footprint(tag) or tag.height is None:
        return None
    rays = _corner_rays(tag)
    north = tag.height * rays[:, 0] / rays[:, 2]
    east = tag.height * rays[:, 1] / rays[:, 2]
    # The shoelace formula.
    area = float(east @ np.roll(north, -1) - north @ np.roll(east, -1)) / 2
    if tag.latitude is None or tag.longitude is None or tag.yaw is None:
        return Footprint(area, None)
    metres_north, metres_east = _metres_in_a_degree(tag.latitude)
    longitudes = tag.longitude + east / metres_east
    latitudes = tag.latitude + north / metres_north
    return Footprint(area, list(zip(longitudes.tolist(), latitudes.tolist(), strict=True)))


def _corner_rays(tag: Geotag) -> np.ndarray:
    """`[4, 3]` unit vectors as north, east and down, from the image's top left corner anticlockwise."""
    assert tag.size is not None and tag.field_of_view is not None
    half_diagonal = math.tan(math.radians(tag.field_of_view) / 2)
    right = half_diagonal * tag.size[0] / math.hypot(*tag.size)
    down = half_diagonal * tag.size[1] / math.hypot(*tag.size)
    # The camera's own axes are forward, right and down.
    corners = np.array([[1, -right, -down], [1, -right, down], [1, right, down], [1, right, -down]])
    attitude = Rotation.from_euler("ZYX", [tag.yaw or 0, tag.pitch, tag.roll or 0], degrees=True)
    return attitude.apply(corners / np.linalg.norm(corners, axis=1, keepdims=True))


def _metres_in_a_degree(latitude: float) -> tuple[float, float]:
    """Of latitude and of longitude."""
    flattening = 1 - _ECCENTRICITY_SQUARED * math.sin(math.radians(latitude)) ** 2
    meridian_radius = _EQUATOR_RADIUS_M * (1 - _ECCENTRICITY_SQUARED) / flattening**1.5
    parallel_radius = _EQUATOR_RADIUS_M * math.cos(math.radians(latitude)) / math.sqrt(flattening)
    return math.radians(meridian_radius), math.radians(parallel_radius)
