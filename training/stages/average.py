"""The stage `average`: one model from several that began as the same one."""

from pathlib import Path

from pydantic import Field

from heatcount.inference.runtimes.interface import RUN_MODEL_NAME
from heatcount.training.averaging import averaged
from heatcount.training.checkpoint import save_checkpoint
from heatcount.training.stages.stage import Stage, StageContext


class Average(Stage):
    """A tuned model and its start, averaged, keep much of what each does well (Wortsman et al., 2022)."""

    models: list[str] = Field(min_length=2)

    def run(self, context: StageContext) -> Path:
        out = context.folder / RUN_MODEL_NAME
        save_checkpoint(averaged(self.models), out)
        return out
