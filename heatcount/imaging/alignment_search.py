"""Finding an alignment from the images alone, by the directions of their edges.

A view is where the thermal image lies in the visible one: its centre x, y and its width as shares of the visible
image, its rotation in radians, and how much taller its pixels are than wide.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import cv2
import numpy as np
from scipy.optimize import minimize

from heatcount.errors import HeatcountError
from heatcount.imaging.alignment import Alignment, sample_view, scaling
from heatcount.imaging.edges import edge_directions
from heatcount.imaging.pair import Pair
from heatcount.imaging.pixels import Image, Size, resize_to_width, size_of, to_grey

# The share of the visible image's width that the thermal view may take.
_NARROWEST = 0.3
_WIDEST = 1.5
_SHARE_STEP = 1.025
_DEGREES = (0, -2.5, 2.5, -5, 5)
# Of the images, in pixels.
_COARSE_WIDTH = 128
_FINE_WIDTHS = (192, 384)
_KEPT_WIDTH = 1280
# The share of the thermal view that may lie outside the visible image.
_OVERHANG = 0.35
# How many times better than any other position the best one must score.
_LEAST_LEAD = 1.5
_DOUBT = "Another position fits these images nearly as well. Give more pairs, by day and with clear edges, or --points."


@dataclass(frozen=True)
class _Greys:
    rgb: Image
    thermal: Image


def align_pairs(pairs: Iterable[Pair]) -> Alignment:
    """Scale, shift and up to about 5° of rotation, which all the pairs must share."""
    greys = []
    modes = set()
    for pair in pairs:
        assert pair.rgb is not None and pair.thermal is not None
        modes.add((size_of(pair.rgb), size_of(pair.thermal), pair.zooms))
        greys.append(_Greys(_grey(pair.rgb), _grey(pair.thermal)))
    if len(modes) != 1:
        raise HeatcountError("The pairs differ in size or zoom. Align each camera and mode by itself.")
    rgb_size, thermal_size, zooms = modes.pop()
    if any(min(size) < 32 or max(size) > 4 * min(size) for size in (rgb_size, thermal_size)):
        raise HeatcountError("The images are too small or narrow to align by their content. Give --points.")
    view, lead = _search(greys)
    for width in _FINE_WIDTHS:
        view = _refine(greys, view, width)
    doubt = _DOUBT if lead < _LEAST_LEAD else None
    return Alignment(
        rgb_size=rgb_size,
        thermal_size=thermal_size,
        thermal_to_rgb=_matrix(view, rgb_size, thermal_size)[:2].tolist(),
        doubt=doubt,
        zooms=zooms,
    )


def _grey(image: Image) -> Image:
    return resize_to_width(to_grey(image), min(image.shape[1], _KEPT_WIDTH))


def _directions(grey: Image, width: float) -> np.ndarray:
    return edge_directions(resize_to_width(grey, width))


def _matrix(view: np.ndarray, rgb_size: Size, thermal_size: Size) -> np.ndarray:
    x, y, share, radians, taller = view
    scale = share * rgb_size[0] / thermal_size[0]
    cos = scale * np.cos(radians)
    sin = scale * np.sin(radians)
    linear = np.array([[cos, -sin], [sin, cos]]) * (1, taller)
    shift = np.multiply((x, y), rgb_size) - linear @ thermal_size / 2
    return np.vstack([np.column_stack([linear, shift]), (0, 0, 1)])


def _search(greys: list[_Greys]) -> tuple[np.ndarray, float]:
    """The best view of all, and how many times better it scores than the best one elsewhere."""
    thermals = [_directions(pair.thermal, _COARSE_WIDTH) for pair in greys]
    templates = {degrees: [_rotated(thermal, degrees) for thermal in thermals] for degrees in _DEGREES}
    candidates: list[tuple[tuple[float, ...], float]] = []
    for share in np.exp(np.arange(np.log(_NARROWEST), np.log(_WIDEST), np.log(_SHARE_STEP))):
        rgbs = [_directions(pair.rgb, _COARSE_WIDTH / share) for pair in greys]
        candidates.extend(_best_places(rgbs, templates))
    views = np.array([view for view, _ in candidates])
    scores = np.array([score for _, score in candidates])
    best = views[scores.argmax()]
    distances = np.abs(views - best)[:, :3] / best[2]
    elsewhere = (distances > (0.05, 0.05, 0.15)).any(axis=1)
    return best, float(scores.max() / max(scores[elsewhere].max(), 1e-3))


def _best_places(
    rgbs: list[np.ndarray], templates: dict[float, list[np.ndarray]]
) -> Iterator[tuple[tuple[float, ...], float]]:
    """At one scale: the two best views for each rotation, with their scores."""
    width, height = size_of(rgbs[0])
    template_width, template_height = size_of(templates[0][0])
    margin = round(_OVERHANG * _COARSE_WIDTH)
    if height + 2 * margin < template_height:
        return
    padded = [np.pad(rgb, [(margin, margin), (margin, margin), (0, 0)]) for rgb in rgbs]
    for degrees, rotated in templates.items():
        fits = [cv2.matchTemplate(rgb, template, cv2.TM_CCORR) for rgb, template in zip(padded, rotated, strict=True)]
        fit = np.sum(fits, axis=0)
        for _ in range(2):
            top, left = np.unravel_index(fit.argmax(), fit.shape)
            x = (left - margin + template_width / 2) / width
            y = (top - margin + template_height / 2) / height
            yield (float(x), float(y), template_width / width, np.radians(degrees), 1), float(fit[top, left])
            cv2.circle(fit, (int(left), int(top)), _COARSE_WIDTH // 16, (0,), -1)


def _rotated(directions: np.ndarray, degrees: float) -> np.ndarray:
    size = size_of(directions)
    view = np.array([0.5, 0.5, 1, -np.radians(degrees), 1])
    return sample_view(directions, _matrix(view, size, size), size)


def _refine(greys: list[_Greys], start: np.ndarray, width: int) -> np.ndarray:
    share = start[2]
    thermals = [_directions(pair.thermal, width) for pair in greys]
    rgbs = [_directions(pair.rgb, width / share) for pair in greys]
    rgb_size = size_of(greys[0].rgb)
    thermal_size = size_of(greys[0].thermal)
    to_rgb_field = scaling(rgb_size, size_of(rgbs[0]))
    from_thermal_field = scaling(size_of(thermals[0]), thermal_size)
    # Each step of 1 moves the view's edges by about a pixel.
    steps = np.array([share, share * rgb_size[0] / rgb_size[1], 2 * share, 2, 2]) / width

    def misfit(moved: np.ndarray) -> float:
        matrix = to_rgb_field @ _matrix(start + moved * steps, rgb_size, thermal_size) @ from_thermal_field
        agreement = 0.0
        for rgb, thermal in zip(rgbs, thermals, strict=True):
            agreement += float(np.vdot(sample_view(rgb, matrix, size_of(thermal)), thermal))
        return -agreement

    simplex = np.vstack([np.zeros(5), 1.5 * np.eye(5)])
    options = {"initial_simplex": simplex, "xatol": 0.05, "fatol": np.inf, "maxfev": 400}
    best_move = minimize(misfit, np.zeros(5), method="Nelder-Mead", options=options).x
    return start + best_move * steps
