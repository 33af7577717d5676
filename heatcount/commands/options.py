"""Arguments that several commands share."""

import inspect
import re
from collections.abc import Callable, Iterable
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from heatcount.console import notify
from heatcount.errors import HeatcountError
from heatcount.imaging.camera_settings import CameraOptions
from heatcount.imaging.reading import InputWarning

JsonFlag = Annotated[bool, Option("--json", help="Print one JSON value and nothing else.")]
DataArgument = Annotated[
    str, Argument(metavar="DATA", help="A data set's folder or YAML file, with any options: DATA::class=pedestrian.")
]
ModelOption = Annotated[
    str | None,
    Option("--model", help="An ONNX file, a plan, a checkpoint, a run folder, lite or large.", show_default="bundled"),
]
DeviceOption = Annotated[str, Option(help="cpu, cuda, or auto for the fastest that works.")]
RuntimeOption = Annotated[str, Option(help="onnxruntime, openvino, tensorrt, pytorch, or auto.")]
RegionsOption = Annotated[Path | None, Option(help="GeoJSON polygons to count in, each with a name.")]
ThreadsOption = Annotated[int | None, Option(min=1, help="For the network.", show_default="every core")]
PersonClassOption = Annotated[
    list[str] | None,
    Option(
        metavar="CLASS", help="The name or number of a class that is people; repeat for more.", show_default="person"
    ),
]
ResumeFlag = Annotated[bool, Option("--resume", help="Keep the rows that an interrupted run wrote, and go on.")]
CameraFlags = CameraOptions[Path]


def with_camera_flags(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command a flag for each of a camera's settings. They reach it together, as its keyword `camera_flags`."""
    signature = inspect.signature(command)
    parameters = [parameter for parameter in signature.parameters.values() if parameter.name != "camera_flags"]
    for name, field in CameraFlags.model_fields.items():
        flag: Any = Annotated[field.annotation, Option(help=field.description)]
        parameters.append(inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=flag))

    @wraps(command)
    def run(**arguments: Any) -> None:
        given = {name: arguments.pop(name) for name in CameraFlags.model_fields}
        command(**arguments, camera_flags=CameraFlags(**given))

    run.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
    return run


def with_person_class(data: str, classes: list[str] | None) -> str:
    """`DATA` with the classes of `--person-class` among its options."""
    if not classes:
        return data
    separator = "," if "::" in data else "::"
    return f"{data}{separator}class={'+'.join(classes).replace(',', '+')}"


def print_warnings(warnings: Iterable[InputWarning]) -> None:
    """To stderr, a line each."""
    for warning in warnings:
        notify(f"Warning: {warning.message}")


def parse_size(text: str, flag: str = "--size") -> tuple[int, int]:
    """The width and height in `640x480`."""
    sides = re.fullmatch(r"([0-9]{1,5})\s*[xX×]\s*([0-9]{1,5})", text.strip())
    if not sides or not all(32 <= int(side) <= 8192 for side in sides.groups()):
        raise HeatcountError(f"{flag} {text} is not a width and height from 32 to 8192. Write it like 640x480.")
    return int(sides[1]), int(sides[2])
