"""The stage `export`: a recipe's model as an ONNX file."""

from pathlib import Path
from typing import Literal

from pydantic import PositiveInt

from heatcount.data import DataSource
from heatcount.export.onnx_export import CALIBRATION_IMAGES, export_onnx
from heatcount.files import write_json
from heatcount.training.stages.stage import Stage, StageContext


class ExportStage(Stage):
    """As `heatcount export`. The parity report is written beside the model."""

    model: str
    precision: Literal["fp32", "fp16", "int8"] = "fp32"
    calibration: tuple[DataSource, ...] = ()
    calibration_images: PositiveInt = CALIBRATION_IMAGES

    def run(self, context: StageContext) -> Path:
        out = context.folder / "model.onnx"
        report = export_onnx(self.model, out, self.precision, self.calibration, self.calibration_images)
        write_json(context.folder / "report.json", report)
        return out
