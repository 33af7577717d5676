"""Arguments that several commands share."""

import re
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


def parse_size(text: str, flag: str = "--size") -> tuple[int, int]:
    sides = re.fullmatch(r"([0-9]{1,5})\s*[xX×]\s*([0-9]{1,5})", text.strip())
    if not sides or not all(32 <= int(side) <= 8192 for side in sides.groups()):
        raise HeatcountError(f"{flag} {text} is not a width and height from 32 to 8192. Write it like 640x480.")
    return int(sides[1]), int(sides[2])
