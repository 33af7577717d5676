"""The stage `slim`: a `lite` in its next smaller form."""

from pathlib import Path

from pydantic import Field

from heatcount.data import DataSource, open_dataset
from heatcount.inference.runtimes.interface import RUN_MODEL_NAME
from heatcount.training.checkpoint import load_checkpoint, save_checkpoint
from heatcount.training.slimming import slimmed
from heatcount.training.stages.stage import Stage, StageContext


class Slim(Stage):
    """As `heatcount slim`."""

    model: str
    data: list[DataSource] = Field(min_length=1)
    steps: int = Field(1000, ge=10, le=10_000)

    def run(self, context: StageContext) -> Path:
        training_sets = [open_dataset(source).training() for source in self.data]
        out = context.folder / RUN_MODEL_NAME
        save_checkpoint(slimmed(load_checkpoint(self.model), training_sets, self.steps), out)
        return out
