"""Estimating an alignment, from pairs or from matched points.

The two cameras disagree on brightness, and even on which side of an edge is the brighter, but agree on where edges lie
and which way they run. So the images are compared as fields of edge directions.
"""

from collections.abc import Iterable
from dataclasses import dataclass

import cv2
import numpy as np
from scipy.optimize import minimize

from heatcount.alignment import Alignment, Size, sample_view, scaling, size_of
from heatcount.errors import HeatcountError
from heatcount.images import Image, resize
from heatcount.pairs import Pair

# The share of the visible image's width that the thermal view may take.
_NARROWEST, _WIDEST, _SHARE_STEP = 0.3, 1.5, 1.025
_DEGREES = (0, -2.5, 2.5, -5, 5)
_COARSE_WIDTH, _FINE_WIDTHS, _KEPT_WIDTH = 128, (192, 384), 1280
_OVERHANG = 0.35
_LEAST_LEAD = 1.5
_MOST_POINT_ERROR = 3.0


@dataclass(frozen=True)
class _Greys:
    rgb: Image
    thermal: Image


def align_pairs(pairs: Iterable[Pair]) -> Alignment:
    """Scale, shift and up to about 5° of rotation, which all the pairs must share."""
    greys, sizes = [], set()
    for pair in pairs:
        assert pair.rgb is not None and pair.thermal is not None
        sizes.add((size_of(pair.rgb), size_of(pair.thermal)))
        greys.append(_Greys(_grey(pair.rgb), _grey(pair.thermal)))
    if len(sizes) != 1:
        raise HeatcountError("The pairs differ in size. Align each camera and mode by itself.")
    ((rgb_size, thermal_size),) = sizes
    if any(min(size) < 32 or max(size) > 4 * min(size) for size in (rgb_size, thermal_size)):
        raise HeatcountError("The images are too small or narrow to align by their content. Give --points.")
    view, lead = _search(greys)
    for width in _FINE_WIDTHS:
        view = _refine(greys, view, width)
    doubt = (
        "Another position fits these images nearly as well. Give more pairs, by day and with clear edges, or --points."
    )
    return _alignment(
        _matrix(view, rgb_size, thermal_size), rgb_size, thermal_size, doubt if lead < _LEAST_LEAD else None
    )


def align_points(in_rgb: np.ndarray, in_thermal: np.ndarray, rgb_size: Size, thermal_size: Size) -> Alignment:
    """A least-squares affine map from five or more matches; scale, rotation and shift from fewer."""
    spread = np.linalg.svd(in_thermal - in_thermal.mean(axis=0), compute_uv=False) if len(in_thermal) > 1 else [0]
    if spread[0] < 1 or np.ptp(in_rgb, axis=0).max() < 1:
        raise HeatcountError("Aligning needs at least two points that lie apart. Give five, towards the corners.")
    ones = np.ones(len(in_rgb))
    if len(in_rgb) >= 5 and spread[1] > spread[0] / 10:
        rows = np.linalg.lstsq(np.column_stack([in_thermal, ones]), in_rgb)[0].T
    else:
        turn, shift = np.linalg.lstsq(np.column_stack([in_thermal @ (1, 1j), ones]), in_rgb @ (1, 1j))[0]
        rows = np.array([[turn.real, -turn.imag, shift.real], [turn.imag, turn.real, shift.imag]])
    if (area := abs(np.linalg.det(rows[:, :2]))) < 1e-6:
        raise HeatcountError("The points in the visible image lie on one line. Check that each row is one match.")
    errors = np.linalg.norm(in_thermal @ rows[:, :2].T + rows[:, 2] - in_rgb, axis=1) / np.sqrt(area)
    doubt = None
    if len(in_rgb) == 2:
        doubt = "Two points always fit, so a mistake would not show. Give five."
    elif errors.max() > _MOST_POINT_ERROR:
        doubt = f"Point {errors.argmax() + 1} is {errors.max():.0f} thermal pixels off. Check the points."
    return _alignment(rows, rgb_size, thermal_size, doubt)


def _alignment(matrix: np.ndarray, rgb_size: Size, thermal_size: Size, doubt: str | None) -> Alignment:
    return Alignment(rgb_size=rgb_size, thermal_size=thermal_size, thermal_to_rgb=matrix[:2].tolist(), doubt=doubt)


def _grey(image: Image) -> Image:
    return _at_width(np.asarray(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY), np.uint8), min(image.shape[1], _KEPT_WIDTH))


def _at_width(image: Image, width: float) -> Image:
    return resize(image, round(width), max(1, round(image.shape[0] * width / image.shape[1])))


def _directions(grey: Image) -> np.ndarray:
    """`[height, width, 2]`: each edge's doubled angle as a unit vector, fading to zero where there is only noise."""
    smooth = cv2.GaussianBlur(grey.astype(np.float32), (0, 0), 0.7)
    across, down = (cv2.Sobel(smooth, cv2.CV_32F, *order) for order in ((1, 0), (0, 1)))
    energy = across**2 + down**2
    field = np.dstack([across**2 - down**2, 2 * across * down]) / (energy + np.median(energy) + 1)[..., None]
    # Streets and walls run the same way everywhere, which would match at any position.
    return field - cv2.GaussianBlur(field, (0, 0), 4)


def _matrix(view: np.ndarray, rgb_size: Size, thermal_size: Size) -> np.ndarray:
    """A view is its centre and width, as shares of the visible image, its rotation and its stretch."""
    x, y, share, radians, taller = view
    cos, sin = share * rgb_size[0] / thermal_size[0] * np.array([np.cos(radians), np.sin(radians)])
    linear = np.array([[cos, -sin], [sin, cos]]) * (1, taller)
    shift = np.multiply((x, y), rgb_size) - linear @ thermal_size / 2
    return np.vstack([np.column_stack([linear, shift]), (0, 0, 1)])


def _search(greys: list[_Greys]) -> tuple[np.ndarray, float]:
    """The best view of all, and how many times better it scores than the best one elsewhere."""
    thermals = [_at_width(pair.thermal, _COARSE_WIDTH) for pair in greys]
    size, margin = size_of(thermals[0]), round(_OVERHANG * _COARSE_WIDTH)
    templates = {degrees: [_turned_directions(thermal, degrees) for thermal in thermals] for degrees in _DEGREES}
    views, scores = [], []
    for share in np.exp(np.arange(np.log(_NARROWEST), np.log(_WIDEST), np.log(_SHARE_STEP))):
        fields = [_directions(_at_width(pair.rgb, _COARSE_WIDTH / share)) for pair in greys]
        width, height = size_of(fields[0])
        if height + 2 * margin < size[1]:
            continue
        padded = [np.pad(field, [(margin, margin), (margin, margin), (0, 0)]) for field in fields]
        for degrees, turned in templates.items():
            fit = np.sum([cv2.matchTemplate(*each, cv2.TM_CCORR) for each in zip(padded, turned, strict=True)], axis=0)
            for _ in range(2):
                top, left = np.unravel_index(fit.argmax(), fit.shape)
                centre = (left - margin + size[0] / 2) / width, (top - margin + size[1] / 2) / height
                views.append((*centre, size[0] / width, np.radians(degrees), 1))
                scores.append(fit[top, left])
                cv2.circle(fit, (int(left), int(top)), _COARSE_WIDTH // 16, (0,), -1)
    found, best = np.array(views), int(np.argmax(scores))
    elsewhere = (np.abs(found - found[best])[:, :3] / found[best, 2] > (0.05, 0.05, 0.15)).any(axis=1)
    return found[best], float(scores[best] / max(np.array(scores)[elsewhere].max(), 1e-3))


def _turned_directions(thermal: Image, degrees: float) -> np.ndarray:
    size = size_of(thermal)
    return sample_view(
        _directions(thermal), _matrix(np.array([0.5, 0.5, 1, -np.radians(degrees), 1]), size, size), size
    )


def _refine(greys: list[_Greys], start: np.ndarray, width: int) -> np.ndarray:
    thermals = [_directions(_at_width(pair.thermal, width)) for pair in greys]
    rgbs = [_directions(_at_width(pair.rgb, width / start[2])) for pair in greys]
    rgb_size, size = size_of(greys[0].rgb), size_of(greys[0].thermal)
    to_field, from_field = scaling(rgb_size, size_of(rgbs[0])), scaling(size_of(thermals[0]), size)
    # Each step of 1 moves the view's edges by about a pixel.
    steps = np.array([start[2], start[2] * rgb_size[0] / rgb_size[1], 2 * start[2], 2, 2]) / width

    def misfit(moved: np.ndarray) -> float:
        matrix = to_field @ _matrix(start + moved * steps, rgb_size, size) @ from_field
        views = (sample_view(rgb, matrix, size_of(thermals[0])) for rgb in rgbs)
        return -sum(float(np.vdot(view, thermal)) for view, thermal in zip(views, thermals, strict=True))

    simplex = np.vstack([np.zeros(5), 1.5 * np.eye(5)])
    options = {"initial_simplex": simplex, "xatol": 0.05, "fatol": np.inf, "maxfev": 400}
    return start + minimize(misfit, np.zeros(5), method="Nelder-Mead", options=options).x * steps
