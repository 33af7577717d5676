"""Where a data set is and how to read it, as written on a command line or in a recipe."""

import os
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator, model_validator

from heatcount.errors import invalid_fields
from heatcount.imaging.camera_settings import CameraSettings
from heatcount.imaging.pixels import Modality
from heatcount.imaging.thermal_scaling import ValueRange

YAML_SUFFIXES = (".yaml", ".yml")
_OPTIONS_MARK = "::"


class DataSource(BaseModel):
    """Parsed from `PATH` or `PATH::name=value,name=value`."""

    model_config = ConfigDict(extra="forbid", frozen=True, validate_by_name=True, serialize_by_alias=True)

    path: Path
    box_classes: tuple[str, ...] = Field(("person",), alias="class", min_length=1)
    """Which boxes are people, in any letter case. Written `a+b`."""
    box_point: float = Field(0.1, alias="point", ge=0, le=1)
    """How far down the middle of its box a person's point lies."""
    lone: Modality | None = None
    """What an image without a partner shows. Unset: thermal if all of them are single-channel, else visible."""
    holdout: int | None = Field(None, ge=2)
    """Make a validation split of every n-th training image."""
    alignment: Path | None = Field(None, exclude_if=lambda given: given is None)
    """The camera's file from `heatcount align`."""
    thermal_range: tuple[float, float] | None = Field(None, alias="range", exclude_if=lambda given: given is None)
    """The raw values that are black and white. Written `7000:9000`."""
    rotate: int | None = Field(None, exclude_if=lambda given: given is None)
    """Degrees clockwise. Labels are drawn on the images as they are stored, and are turned with them."""
    empty: Literal["nobody", "unlabeled"] | None = Field(None, exclude_if=lambda given: given is None)
    """What an image without marks is. Unset: what the files say, and a question where they do not."""
    max_values: int | None = Field(None, ge=1, exclude_if=lambda given: given is None)
    """The most that a label file for many images may hold. Unset: by the number of images."""

    @property
    def is_yaml(self) -> bool:
        """Whether its path is Ultralytics' description of a data set."""
        return self.path.suffix.lower() in YAML_SUFFIXES and self.path.is_file()

    @property
    def is_video(self) -> bool:
        """For commands that take a recording too: whether its path is any other file."""
        return self.path.is_file() and not self.is_yaml

    def camera_settings(self) -> CameraSettings:
        """Those among its options."""
        return CameraSettings.read(dict(self))

    def camera_options(self) -> str:
        """The camera's settings as they are written after a path, like `::rotate=90`. Empty if it has none."""
        written = self.model_dump(include=set(vars(CameraSettings())))
        if self.thermal_range:
            written["range"] = "{}:{}".format(*self.thermal_range)
        options = ",".join(f"{name}={value}" for name, value in written.items())
        return f"{_OPTIONS_MARK}{options}" if options else ""

    def is_person(self, class_name: str) -> bool:
        """Whether a label of this class counts."""
        return class_name.strip().casefold() in {name.strip().casefold() for name in self.box_classes}

    @classmethod
    def parse(cls, source: "str | os.PathLike[str] | DataSource") -> Self:
        """A mistake in the options is a `HeatcountError`."""
        if isinstance(source, cls):
            return source
        given = source.model_dump() if isinstance(source, DataSource) else source
        try:
            return cls.model_validate(given)
        except ValidationError as error:
            raise invalid_fields(str(source), error) from error

    @model_validator(mode="before")
    @classmethod
    def _split_text(cls, value: Any) -> Any:
        if not isinstance(value, str | os.PathLike):
            return value
        path, _, options = os.fspath(value).partition(_OPTIONS_MARK)
        pairs = (option.partition("=") for option in options.split(",") if option)
        return {name.strip(): text.strip() for name, _, text in pairs} | {"path": path}

    @field_validator("path")
    @classmethod
    def _expand(cls, path: Path) -> Path:
        return Path(os.path.expandvars(path)).expanduser()

    @field_validator("thermal_range", mode="before")
    @classmethod
    def _parse_range(cls, value: Any) -> Any:
        return None if value is None else tuple(ValueRange.parse(value))

    @field_validator("box_classes", mode="before")
    @classmethod
    def _split_classes(cls, value: Any) -> Any:
        if isinstance(value, str | int):
            return str(value).split("+")
        return value
