"""Arguments that several commands share."""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from heatcount.errors import HeatcountError

JsonFlag = Annotated[bool, Option("--json", help="Print one JSON value and nothing else.")]
DataArgument = Annotated[
    str, Argument(metavar="DATA", help="A data set's folder as downloaded, with any options: DATA::class=pedestrian.")
]
ModelOption = Annotated[
    str | None, Option("--model", help="An ONNX file, a plan, a checkpoint or a run folder.", show_default="bundled")
]
DeviceOption = Annotated[str, Option(help="cpu, cuda, or auto for the fastest that works.")]
RuntimeOption = Annotated[str, Option(help="onnxruntime, openvino, tensorrt, pytorch, or auto.")]
RegionsOption = Annotated[Path | None, Option(help="GeoJSON polygons to count in, each with a name.")]
AlignmentOption = Annotated[Path | None, Option(help="The camera's file from `heatcount align`.")]
ThermalRangeOption = Annotated[
    str | None, Option(metavar="LOW:HIGH", help="The raw values that are black and white.", show_default="by scene")
]
MaxSideOption = Annotated[int | None, Option(help="Scale larger frames down to this.", show_default="the model's")]


def check_outputs(outputs: Mapping[str, Path | None], inputs: Iterable[Path | None]) -> None:
    taken = {path.resolve() for path in inputs if path}
    for flag, path in outputs.items():
        if path and path.resolve() in taken:
            raise HeatcountError(f"{flag} would overwrite an input or another output, {path}. Choose another name.")
        taken |= {path.resolve()} if path else set()


def parse_size(text: str, flag: str = "--size") -> tuple[int, int]:
    sides = re.fullmatch(r"([0-9]{1,5})\s*[xX×]\s*([0-9]{1,5})", text.strip())
    if not sides or not all(32 <= int(side) <= 8192 for side in sides.groups()):
        raise HeatcountError(f"{flag} {text} is not a width and height from 32 to 8192. Write it like 640x480.")
    return int(sides[1]), int(sides[2])
