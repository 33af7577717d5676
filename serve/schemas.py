"""The JSON that the routes return."""

from typing import Any

from pydantic import BaseModel, Field

from heatcount.input_checks import InputWarning


class CountResponse(BaseModel):
    count: float = Field(description="People in the frame: the sum of the density map.", examples=[41.7])
    interval: tuple[float, float] | None = Field(description="Null unless the model carries a calibrated interval.")
    regions: dict[str, Any]
    warnings: list[InputWarning]
    width: int = Field(description="Of the frame: the thermal image if there is one, else the visible one.")
    height: int
    model: str
    runtime: str
    timings_ms: dict[str, float]


class ModelDescription(BaseModel):
    name: str
    architecture: str
    precision: str
    runtime: str
    max_side: int


class ModelList(BaseModel):
    models: list[ModelDescription]
    default: str


class Status(BaseModel):
    status: str = "ok"
