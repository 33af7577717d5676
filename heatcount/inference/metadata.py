"""What a model file says about itself. Checkpoints, ONNX files and plans carry the same record."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, PositiveFloat, PositiveInt, ValidationError, model_validator

from heatcount.errors import HeatcountError, invalid_fields
from heatcount.files import check_format_version
from heatcount.inference.intervals import IntervalRule

FORMAT_VERSION = 3
"""The newest that is read. 2 adds `channel_order`, and 3 `person_sizes`, `working_side` and `rounds_people`.

A model gets the lowest that fits.
"""
METADATA_KEY = "heatcount"
DEFAULT_MAX_SIDE = 2048

Channels = tuple[float, float, float]
ChannelOrder = Literal["rgb", "bgr"]


class Normalization(BaseModel):
    """Applied inside the model to pixel values divided by 255, as red, green and blue."""

    model_config = ConfigDict(frozen=True)

    rgb_mean: Channels
    rgb_std: Channels
    thermal_mean: Channels
    thermal_std: Channels


class Preprocessing(BaseModel):
    """How images are prepared for the network."""

    model_config = ConfigDict(frozen=True)

    normalization: Normalization
    max_side: PositiveInt = DEFAULT_MAX_SIDE
    thermal_range: tuple[float, float] | None = Field(default=None, exclude_if=lambda given: given is None)
    """The fixed range by which its raw training frames were scaled, and so the default for counting."""
    channel_order: ChannelOrder = Field(default="rgb", exclude_if=lambda order: order == "rgb")
    """In which the network reads both images. The model reorders them itself, so callers always give RGB."""
    person_sizes: tuple[PositiveFloat, PositiveFloat] | None = Field(default=None, exclude_if=lambda given: not given)
    """The smallest and largest people that it counts well, in pixels. With them, each frame is scaled to suit."""
    working_side: PositiveInt | None = Field(default=None, exclude_if=lambda given: given is None)
    """Every frame is shrunk or enlarged to this longer side, in pixels."""


class Sizes(BaseModel):
    """The widths and heights that a model takes. A fixed size has both the same."""

    model_config = ConfigDict(frozen=True)

    smallest: tuple[PositiveInt, PositiveInt]
    largest: tuple[PositiveInt, PositiveInt]


class FrozenWeights(BaseModel):
    """A backbone that never trains. A checkpoint names it in place of holding it."""

    model_config = ConfigDict(frozen=True)

    name: str
    sha256: str
    pretrained: bool = True


class PluginRecord(BaseModel):
    """Where a researcher's own network, method or loss came from. It is only ever shown, never loaded."""

    model_config = ConfigDict(frozen=True)

    name: str
    """Its file's name, or that of its installed package."""
    sha256: str | None = None
    """Of the file that defines it."""


class ModelMetadata(BaseModel):
    """Enough to rebuild the network, feed it and read its map."""

    model_config = ConfigDict(frozen=True)

    format_version: int = 1
    architecture: str
    options: dict[str, Any]
    preprocessing: Preprocessing
    stride: PositiveInt
    precision: str = "fp32"
    sizes: Sizes | None = None
    """None for any size."""
    training: dict[str, Any] = {}
    interval: IntervalRule | None = None
    """None where there were too few validation images."""
    backbone: FrozenWeights | None = Field(default=None, exclude_if=lambda given: given is None)
    plugin: PluginRecord | None = Field(default=None, exclude_if=lambda given: given is None)
    """The plug-in that defines the architecture."""
    takes_lone_images: bool = Field(default=False, exclude_if=lambda takes: not takes)
    """Of an ONNX graph: either kind of image may be given as `rgb`, with an empty batch as `thermal`."""
    rounds_people: bool = Field(default=False, exclude_if=lambda rounds: not rounds)
    """Its density is rounded towards whole people, and it also gives the map from before that."""

    @property
    def needs_full_contrast(self) -> bool:
        """Whether flat pictures are stretched for it. Rounding would drop their faint responses altogether."""
        return self.rounds_people

    @property
    def map_names(self) -> tuple[str, ...]:
        """The maps that the model gives, as an exported graph calls them."""
        names = ["density"]
        if self.preprocessing.person_sizes:
            names.append("person_size")
        if self.rounds_people:
            names.append("raw_density")
        return tuple(names)

    @model_validator(mode="after")
    def _version_that_holds_it(self) -> Self:
        """A release that does not know these settings must refuse the model, for it would count wrongly."""
        if self.preprocessing.channel_order != "rgb" and self.format_version < 2:
            raise ValueError("a channel order needs format version 2")
        if len(self.map_names) > 1 and self.format_version < 3:
            raise ValueError("maps besides the density need format version 3")
        if self.preprocessing.working_side and self.format_version < 3:
            raise ValueError("a working side needs format version 3")
        return self

    def as_properties(self) -> dict[str, str]:
        """As safetensors and ONNX files store it."""
        return {METADATA_KEY: self.model_dump_json()}

    @classmethod
    def from_properties(cls, properties: Mapping[str, str] | None, path: Path) -> "ModelMetadata":
        """From the properties of the file at `path`."""
        if not properties or METADATA_KEY not in properties:
            raise HeatcountError(f"{path} has no heatcount metadata. Use a file from `heatcount train` or `export`.")
        try:
            record = json.loads(properties[METADATA_KEY])
            check_format_version(record["format_version"], FORMAT_VERSION, path)
            return cls.model_validate(record)
        except ValidationError as error:
            raise invalid_fields(f"{path} has damaged metadata", error) from error
        except (ValueError, KeyError, TypeError) as error:
            raise HeatcountError(f"{path} has damaged metadata. Copy or export it again.") from error
