"""Where a camera's thermal view lies in its visible one: a saved calibration."""

import json
import os
from pathlib import Path
from typing import Annotated

import cv2
import numpy as np
from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator

from heatcount.errors import HeatcountError, ImageError, invalid_fields
from heatcount.files import read_bytes, write_json
from heatcount.images import Image, resize
from heatcount.metadata import check_format_version

FORMAT_VERSION = 1
_SHAPE_TOLERANCE = 0.01
_Number = Annotated[float, Field(ge=-1e6, le=1e6)]
_Side = Annotated[int, Field(ge=1, le=10**6)]
Size = tuple[int, int]


class Alignment(BaseModel):
    model_config = ConfigDict(frozen=True)

    format_version: int = FORMAT_VERSION
    rgb_size: tuple[_Side, _Side]
    thermal_size: tuple[_Side, _Side]
    thermal_to_rgb: tuple[tuple[_Number, _Number, _Number], tuple[_Number, _Number, _Number]]
    """An affine map between images of those sizes. The origin is the top-left pixel's outer corner."""
    doubt: str | None = None
    """Why it may be wrong. Every count that uses it then carries a warning."""

    @field_validator("thermal_to_rgb")
    @classmethod
    def _invertible(cls, rows: tuple[tuple[float, ...], ...]) -> tuple[tuple[float, ...], ...]:
        if abs(np.linalg.det(np.array(rows)[:, :2])) < 1e-6:
            raise ValueError("it flattens the image to a line")
        return rows

    @classmethod
    def read(cls, source: "AlignmentSource") -> "Alignment":
        if isinstance(source, Alignment):
            return source
        name = Path("The alignment file" if isinstance(source, bytes) else source)
        try:
            record = json.loads(source if isinstance(source, bytes) else read_bytes(name))
            check_format_version(record["format_version"], FORMAT_VERSION, name)
            return cls.model_validate(record)
        except ValidationError as error:
            raise invalid_fields(f"{name} is a damaged alignment", error) from error
        except (ValueError, KeyError, TypeError, RecursionError) as error:
            raise HeatcountError(f"{name} is not an alignment. Make one with `heatcount align`.") from error

    def save(self, path: Path) -> None:
        write_json(path, self.model_dump())

    def matrix(self, rgb_size: Size, thermal_size: Size) -> np.ndarray:
        """3×3, for images of the calibrated shapes at any resolution."""
        for name, size, known in (("rgb", rgb_size, self.rgb_size), ("thermal", thermal_size, self.thermal_size)):
            if abs(size[0] * known[1] / (size[1] * known[0]) - 1) > _SHAPE_TOLERANCE:
                raise ImageError(
                    f"The {name} image is {size[0]}×{size[1]}, and the alignment is for {known[0]}×{known[1]}, which "
                    "is another shape. Run `heatcount align` for this camera and mode.",
                    name,
                )
        full = np.vstack([self.thermal_to_rgb, (0, 0, 1)])
        return scaling(self.rgb_size, rgb_size) @ full @ scaling(thermal_size, self.thermal_size)

    def apply(self, rgb: Image, thermal_size: Size) -> Image:
        """The visible image as the thermal camera sees the scene. What it does not cover is black."""
        return warp(rgb, self.matrix(size_of(rgb), thermal_size), thermal_size)


AlignmentSource = str | os.PathLike[str] | bytes | Alignment


def size_of(image: np.ndarray) -> Size:
    return image.shape[1], image.shape[0]


def scaling(old: Size, new: Size) -> np.ndarray:
    return np.diag([new[0] / old[0], new[1] / old[1], 1])


def warp(image: Image, to_image: np.ndarray, size: Size) -> Image:
    """A view of `size`, whose every point `to_image` maps into the image."""
    # Warping alone samples, and would alias a large photo.
    shrink = max(1.0, np.sqrt(abs(np.linalg.det(to_image))))
    small = resize(image, *(max(1, round(side / shrink)) for side in size_of(image)))
    return np.asarray(sample_view(small, scaling(size_of(image), size_of(small)) @ to_image, size), np.uint8)


def sample_view(image: np.ndarray, to_image: np.ndarray, size: Size) -> np.ndarray:
    # OpenCV's origin is the first pixel's centre.
    centred = np.column_stack([to_image[:2, :2], to_image[:2] @ (0.5, 0.5, 1) - 0.5])
    return cv2.warpAffine(image, centred, size, flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP)
