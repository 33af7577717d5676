"""The stage `train`: one run, with the settings of any recipe."""

from pathlib import Path

from pydantic import ConfigDict

from heatcount.training.config.settings import merge, read_recipe, validate_settings
from heatcount.training.engine.loop import train
from heatcount.training.stages.stage import Stage, StageContext


class Train(Stage):
    """Its other options are training settings."""

    model_config = ConfigDict(extra="allow")

    extends: str | None = None

    def run(self, context: StageContext) -> Path:
        inherited = read_recipe(self.extends) if self.extends else {}
        values = merge(merge(inherited, self.model_extra or {}), context.overrides)
        summary = train(validate_settings(values, f"The stage {context.folder.name}"), context.folder, resume=True)
        return Path(summary["model"])
