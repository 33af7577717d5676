"""Arguments that several commands share."""

from typing import Annotated

from typer import Argument, Option

JsonFlag = Annotated[bool, Option("--json", help="Print one JSON value and nothing else.")]
DataArgument = Annotated[
    str, Argument(metavar="DATA", help="A data set's folder as downloaded, with any options: DATA::class=pedestrian.")
]
ModelOption = Annotated[
    str | None, Option("--model", help="An ONNX file, a checkpoint or a run folder.", show_default="bundled")
]
DeviceOption = Annotated[str, Option(help="cpu, or cuda for a checkpoint.")]
