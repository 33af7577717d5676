"""The people in each region of a density map, without those in ignored areas."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np
import shapely
from shapely.geometry.base import BaseGeometry

from heatcount.geometry.ground_map import GroundMap
from heatcount.imaging.pixels import Size
from heatcount.imaging.reading import InputWarning
from heatcount.inference.coverage import covered_shares, sums_inside
from heatcount.inference.density import Density
from heatcount.inference.regions import Drawing, Region

# Of the frame's side. A corner may be clicked just outside it.
_EDGE_TOLERANCE = 0.02
_SHAPE_TOLERANCE = 0.02
# In square pixels.
_LEAST_AREA = 4


def count_regions(
    regions: Sequence[Region], density: Density, size: Size, ground: GroundMap | None = None
) -> tuple[dict[str, dict[str, float]], list[InputWarning]]:
    """Each region's `count`, and `per_m2` where it has an area; and warnings of those that do not fit the frame.

    The `density` is from `without_ignored`. An ignored area leaves a region's square metres as well as its count.
    With a `ground`, a region lies on the floor, holds those who stand in it, and has an `area_m2`.
    """
    warnings = list(filter(None, (_misfit(region, size) for region in regions)))
    counted = tuple(region.in_frame(size) for region in regions if not region.ignored)
    whole_shapes = _heads_above(counted, ground) if ground else tuple(region.shape for region in counted)
    shapes: Sequence[BaseGeometry] = whole_shapes
    if ignored := _ignored_shapes(regions, size):
        shapes = _without(whole_shapes, ignored)
        # The people of a cell that is partly ignored all stand in the rest of it.
        kept_shares = 1 - covered_shares(_union(ignored), density.shape, size)
        density = np.divide(density, kept_shares, out=np.zeros(density.shape), where=kept_shares > 0)
    counts = {}
    for region, shape, people in zip(counted, shapes, sums_inside(shapes, density, size).tolist(), strict=True):
        counts[region.name] = {"count": people}
        if ground:
            floor_m2 = ground.area_m2(region.shape)
            area_m2 = region.area_m2 or floor_m2
            watched_m2 = ground.standing_area_m2(shape) * area_m2 / floor_m2 if floor_m2 else 0.0
            counts[region.name]["area_m2"] = area_m2
        elif region.area_m2:
            watched_m2 = region.area_m2 * shape.area / region.shape.area
        else:
            continue
        counts[region.name]["per_m2"] = people / watched_m2 if watched_m2 else 0.0
        if ground and floor_m2 and not shape.area:
            message = f"The heads of people in the region '{region.name}' are outside the frame, or ignored. Move it."
            warnings.append(InputWarning("region_outside", message))
    return counts, warnings


def check_on_ground(drawing: Drawing, ground: GroundMap) -> None:
    """Refuse regions and lines that have no place on this ground, as counting with them would."""
    from heatcount.geometry.crossings import line_of_heads

    _heads_above(tuple(region.in_frame(ground.size) for region in drawing.regions if not region.ignored), ground)
    for line in drawing.lines:
        line_of_heads(line, ground)


def without_ignored(regions: Sequence[Region], density: Density, size: Size) -> Density:
    """The density with nobody in the ignored regions."""
    ignored = _ignored_shapes(regions, size)
    if not ignored:
        return density
    kept_shares = 1 - covered_shares(_union(ignored), density.shape, size)
    return (density * kept_shares).astype(density.dtype)


def watched_share(regions: Sequence[Region], size: Size) -> float:
    """How much of the frame is not ignored, from 0 to 1."""
    return 1 - covered_shares(_union(_ignored_shapes(regions, size)), (1, 1), size).item()


def _ignored_shapes(regions: Sequence[Region], size: Size) -> tuple[shapely.MultiPolygon, ...]:
    return tuple(region.in_frame(size).shape for region in regions if region.ignored)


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


@lru_cache(maxsize=64)
def _heads_above(regions: tuple[Region, ...], ground: GroundMap) -> tuple[shapely.MultiPolygon, ...]:
    for region in regions:
        ground.check_below_horizon(region.shape, f"The region '{region.name}'")
    return tuple(ground.heads_above(region.shape) for region in regions)


@lru_cache(maxsize=64)
def _union(shapes: tuple[shapely.MultiPolygon, ...]) -> BaseGeometry:
    return shapely.union_all(shapes)


@lru_cache(maxsize=64)
def _without(shapes: tuple[BaseGeometry, ...], ignored: tuple[shapely.MultiPolygon, ...]) -> list[BaseGeometry]:
    """A camera's regions are one entry of the cache, however many they are."""
    return list(shapely.difference(np.array(shapes, object), _union(ignored)))
