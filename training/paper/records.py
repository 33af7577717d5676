"""All that a report is made from. It is saved as `results.json`, which a later report can take as a source."""

import json
from pathlib import Path
from typing import Annotated, Any, Final, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError

from heatcount.errors import HeatcountError, invalid_fields
from heatcount.files import check_format_version, read_text
from heatcount.inference.metadata import PluginRecord
from heatcount.training.benchmark.grid import Figures, percent

RESULTS_FORMAT_VERSION = 2
SEEN_BEFORE: Final = "seen before"
"""Stands in place of the label ratio of a result whose starting model or teacher knew too much of its data."""

Ratio = Annotated[str, AfterValidator(percent)]
Curve = list[tuple[int, float]]
"""Steps, each with a value."""


class Environment(BaseModel):
    """heatcount's commit, where that is known, and the versions of the libraries."""

    commit: str | None = None
    versions: dict[str, str] = {}


class Provenance(BaseModel):
    """What stands behind a result. Cells that an earlier release scored recorded little of it."""

    architecture: str | None = None
    options: dict[str, Any] = {}
    plugins: list[PluginRecord] = []
    trained_with: Environment | None = None
    scored_with: Environment | None = None
    labeled_fingerprints: list[str] = []
    """Of the list of labelled images, for each data set that it trained on."""
    scored_fingerprint: str | None = None
    """Of the scored images' ids, files and points."""
    earlier_models: list[str] | None = None
    """Its starting model and its teachers, each in words. None in a record of version 0.1."""
    seen: str | None = None
    """What one of those had learnt from that spoils the result."""


class Result(BaseModel):
    """One trained model's errors on one split, in people."""

    model_config = ConfigDict(allow_inf_nan=False)

    source: str
    """The name of the run or grid that it came from."""
    dataset: str
    labeled: Literal["seen before"] | Ratio
    row: str
    baseline: str | None = None
    seed: int
    split: str
    protocol: str
    synthetic: bool = False
    samples: int
    game: tuple[float, float, float, float]
    rmse: float
    errors: list[float] | None = None
    """Each image's GAME(0)."""
    macs: int | None = None
    """For one 640×480 pair."""
    loss_curve: Curve = []
    validation_curve: Curve = []
    settings: dict[str, Any] = {}
    """Those that decide the result, but for the seed and the ratio. Options have dotted names."""
    provenance: Provenance = Provenance()
    examples: dict[str, Any] | None = Field(default=None, exclude=True)
    """Thumbnails and density maps. They show the data set's images, and so are left out of the file."""


class Published(BaseModel):
    """A paper's own GAME(0–3) and RMSE on a test split."""

    dataset: str
    labeled: Ratio
    row: str
    figures: Figures


class Results(BaseModel):
    """Of any number of runs and grids."""

    format_version: int = RESULTS_FORMAT_VERSION
    published: list[Published] = []
    notes: list[str] = []
    missing: list[str] = []
    """The cells of a grid that have not been scored."""
    measured: list[Result] = []

    def extend(self, other: "Results") -> None:
        """Add another source's."""
        self.measured += other.measured
        self.missing += other.missing
        self.published += [figures for figures in other.published if figures not in self.published]
        self.notes += [note for note in other.notes if note not in self.notes]

    def as_text(self) -> str:
        """JSON with a line for each result, which keeps it both short and comparable."""
        head = json.dumps(self.model_dump(mode="json", exclude={"measured"})).removesuffix("}")
        lines = ",\n".join(result.model_dump_json() for result in self.measured)
        return f'{head}, "measured": [\n{lines}\n]}}\n'

    @classmethod
    def read(cls, path: Path) -> "Results":
        """From an earlier report's `results.json`."""
        try:
            content = json.loads(read_text(path))
            check_format_version(content["format_version"], RESULTS_FORMAT_VERSION, path)
            return cls.model_validate(content | {"measured": content["measured"]})
        except ValidationError as error:
            raise invalid_fields(f"{path} is damaged", error) from error
        except (ValueError, KeyError, TypeError) as error:
            raise HeatcountError(f"{path} is not the results.json of a report. Give a run or grid folder.") from error
