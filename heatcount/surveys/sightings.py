"""What a survey keeps of one counted photo: where its people are in it, and small pictures for the report."""

from typing import Annotated

import cv2
import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from heatcount.imaging.footprints import why_not_placed
from heatcount.imaging.frame_transform import FrameTransform, upright_places
from heatcount.imaging.geotags import Geotag
from heatcount.imaging.pair import Pair
from heatcount.imaging.pixels import Image, encode_image, resize, upright
from heatcount.inference.density import even_edges, sum_cells
from heatcount.inference.region_counts import without_ignored
from heatcount.inference.result import CountResult

MOST_CROPS = 500
"""Of one photo, and of a report."""
BLIND_GRID = 64

# Cells with fewer people are haze, which is pooled in a coarse grid.
_HAZE = 0.002
_HAZE_GRID = 12
_SAME_SPOT_CELLS = 1.5
_UNMATCHED_CONFIDENCE = 0.5
_SHAPE_TOLERANCE = 0.05
_CROP_SIDE = 112
_THUMBNAIL_SIDE = 512
# The EXIF orientation that undoes each. The others undo themselves.
_UNDOING = {6: 8, 8: 6}

_Bytes = Annotated[bytes, Field(repr=False)]


class _Stored(BaseModel):
    model_config = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")


class Spot(_Stored):
    """A candidate in one photo."""

    in_frame: tuple[float, float]
    in_photo: tuple[float, float]
    """In the pixels as they are stored, which the photo's tags describe."""
    confidence: float
    is_faint: bool
    """It adds too little to the count to be one of the photo's people."""
    crop: _Bytes = b""
    """A JPEG, if a report is wanted."""


class Sighting(_Stored):
    """It travels between processes, and is stored for `--resume`."""

    name: str
    tag: Geotag
    count: float
    not_placed: str | None
    """Why its people cannot be put on the map, if they cannot."""
    packed_pieces: _Bytes = b""
    spots: list[Spot] = []
    packed_blind: _Bytes = b""
    thumbnail: _Bytes = b""
    """A JPEG of the photo as it is stored, if a report is wanted."""
    has_pictures: bool = False

    @property
    def pieces(self) -> np.ndarray:
        """`[pieces, 3]`: x and y in the photo as it is stored, and the people there. They sum to the count."""
        return np.frombuffer(self.packed_pieces, "<f4").reshape(-1, 3)

    @property
    def blind(self) -> np.ndarray | None:
        """`[BLIND_GRID, BLIND_GRID]`: the parts of the photo that are ignored, or outside an orthomosaic's map."""
        if not self.packed_blind:
            return None
        return np.unpackbits(np.frombuffer(self.packed_blind, np.uint8)).reshape(BLIND_GRID, BLIND_GRID).astype(bool)


def stored_name(name: str) -> str:
    """A file's name need not be Unicode."""
    return name.encode(errors="backslashreplace").decode()


def make_sighting(name: str, result: CountResult, tag: Geotag, rotate: int, with_pictures: bool) -> Sighting:
    """`rotate` is the camera's setting, by which the frame was turned."""
    turn_back = FrameTransform(-rotate % 360)
    undoing = _UNDOING.get(tag.orientation, tag.orientation)
    photo_size = tag.size or result.pair.size

    def in_photo(shares: np.ndarray) -> np.ndarray:
        return upright_places(turn_back.places(shares, (1, 1)), undoing) * photo_size

    def as_stored(image: np.ndarray) -> np.ndarray:
        return np.ascontiguousarray(upright(turn_back.image(image), undoing))

    sighting = Sighting(name=stored_name(name), tag=tag, count=result.count, not_placed=why_not_placed(tag))
    sighting.has_pictures = with_pictures
    found = _people_and_faint_spots(result)
    for (x, y, confidence, is_faint), stored in zip(found, in_photo(found[:, :2] / result.pair.size), strict=True):
        spot = Spot(in_frame=(x, y), in_photo=tuple(stored), confidence=confidence, is_faint=bool(is_faint))
        if with_pictures and len(sighting.spots) < MOST_CROPS:
            spot.crop = _crop(result, x, y)
        sighting.spots.append(spot)
    if sighting.not_placed:
        return sighting
    thumbnail = as_stored(Pair(result.pair.frame, None).fitted(_THUMBNAIL_SIDE).frame)
    height, width = thumbnail.shape[:2]
    if abs(width / height * photo_size[1] / photo_size[0] - 1) > _SHAPE_TOLERANCE + 1 / min(width, height):
        sighting.not_placed = "the frame is not the whole photo"
        return sighting
    pieces = _pieces(_finest_map(result))
    pieces[:, :2] = in_photo(pieces[:, :2])
    sighting.packed_pieces = pieces.astype("<f4").tobytes()
    blind = _blind(result, is_map=bool(tag.map_corners))
    if blind.any():
        sighting.packed_blind = np.packbits(as_stored(blind)).tobytes()
    if with_pictures:
        sighting.thumbnail = encode_image(thumbnail, ".jpg")
    return sighting


def _people_and_faint_spots(result: CountResult) -> np.ndarray:
    """`[spots, 4]`: x, y, the confidence and whether it is faint, surest first.

    A model may find its candidates in another map than its people, so the two are matched by their places.
    """
    # Here, so that a folder without positions does not wait for SciPy to load.
    from scipy.spatial import KDTree

    people = result.positions()
    candidates = result.candidates()
    reach = _SAME_SPOT_CELLS * result.pair.size[0] / _finest_map(result).shape[1]
    _, nearest = KDTree(candidates[:, :2]).query(people, distance_upper_bound=reach)
    confidences = np.append(candidates[:, 2], _UNMATCHED_CONFIDENCE)[nearest]
    faint = candidates[KDTree(people).query(candidates[:, :2])[0] > reach]
    is_faint = np.repeat([False, True], [len(people), len(faint)])
    spots = np.column_stack([np.vstack([np.column_stack([people, confidences]), faint]), is_faint])
    return spots[np.argsort(-spots[:, 2], kind="stable")]


def _finest_map(result: CountResult) -> np.ndarray:
    return result.density if result.working_density is None else result.working_density


def _pieces(density: np.ndarray) -> np.ndarray:
    """`[pieces, 3]`: x and y from 0 to 1, and the people there."""
    is_haze = density < _HAZE
    edges = even_edges(1, _HAZE_GRID)
    pieces = []
    for cells in (np.where(is_haze, 0, density), sum_cells(np.where(is_haze, density, 0), edges, edges)):
        rows, columns = np.nonzero(cells)
        x = (columns + 0.5) / cells.shape[1]
        y = (rows + 0.5) / cells.shape[0]
        pieces.append(np.column_stack([x, y, cells[rows, columns]]))
    return np.vstack(pieces)


def _blind(result: CountResult, is_map: bool) -> np.ndarray:
    watched = without_ignored(result.shapes, np.ones((BLIND_GRID, BLIND_GRID), np.float32), result.pair.size)
    blind = watched < 0.5
    if is_map:
        # What lies outside the map is read as pure black or pure white.
        for level in (0, 255):
            is_empty = cv2.inRange(result.pair.frame, np.full(3, level), np.full(3, level))
            blind |= cv2.resize(is_empty, (BLIND_GRID, BLIND_GRID), interpolation=cv2.INTER_AREA) == 255
    return blind


def _crop(result: CountResult, x: float, y: float) -> bytes:
    """Each sensor's view of the place, side by side, with marks that point at it."""
    width, height = result.pair.size
    usual_side = min(max(width, height) / 12, 256 / result.scale)
    side = max(32, 3 * result.person_size if result.person_size else usual_side)
    panels = []
    # Through a wider lens, the same part of the visible image would show another place.
    is_aligned = not any(warning.code in ("misaligned", "aspect_mismatch") for warning in result.warnings)
    for image in result.pair.images.values() if is_aligned else [result.pair.frame]:
        scale_x, scale_y = image.shape[1] / width, image.shape[0] / height
        size = max(1, round(side * scale_x)), max(1, round(side * scale_y))
        panel = resize(_cut_out(image, round(x * scale_x), round(y * scale_y), size), _CROP_SIDE, _CROP_SIDE).copy()
        middle = slice(_CROP_SIDE // 2 - 1, _CROP_SIDE // 2 + 1)
        for edge in (slice(0, 8), slice(-8, None)):
            panel[middle, edge] = panel[edge, middle] = (255, 220, 0)
        panels.append(panel)
    return cv2.imencode(".jpg", np.hstack(panels)[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, 85])[1].tobytes()


def _cut_out(image: Image, x: int, y: int, size: tuple[int, int]) -> Image:
    """Around that pixel, and black outside the image."""
    left, top = x - size[0] // 2, y - size[1] // 2
    inside = image[max(0, top) : top + size[1], max(0, left) : left + size[0]]
    patch = np.zeros((size[1], size[0], 3), np.uint8)
    patch[max(0, -top) :, max(0, -left) :][: inside.shape[0], : inside.shape[1]] = inside
    return patch
