"""What every kind of stage provides."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel, ConfigDict

from heatcount.work import Work


@dataclass(frozen=True)
class StageContext:
    """Where a stage runs."""

    folder: Path
    """The stage's own, inside the run's."""
    overrides: dict[str, Any] = field(default_factory=dict)
    """Settings from the command line, for every stage that trains."""

    @property
    def device(self) -> str:
        return self.overrides.get("device", "auto")

    @property
    def cache_dir(self) -> Path | None:
        """Where the stages share a frozen backbone's features, if anywhere."""
        folder = self.overrides.get("cache_dir")
        return Path(folder) if folder else None


class Stage(BaseModel):
    """A stage's fields are its options in the recipe."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    def run(self, context: StageContext) -> Path:
        """Do the work, or go on with it after a stop. Later stages get the returned path as `${name}`."""
        raise NotImplementedError

    def settings(self, context: StageContext) -> dict[str, Any] | None:
        """What to store beside the options, where those alone do not decide the result."""
        return None

    def changes(
        self, earlier: Self, stored: dict[str, Any] | None, context: StageContext
    ) -> dict[str, tuple[Any, Any]]:
        """As `Work.changes`, since the stage was finished as `earlier`, whose `settings` were `stored`."""
        return Work(self.model_dump(mode="json")).changes(earlier.model_dump(mode="json"))
