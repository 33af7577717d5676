"""`heatcount count`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from heatcount.commands.options import (
    AlignmentOption,
    DeviceOption,
    JsonFlag,
    MaxSideOption,
    ModelOption,
    RegionsOption,
    RuntimeOption,
    ThermalRangeOption,
    check_outputs,
)
from heatcount.console import notify, print_json, print_text
from heatcount.counter import Counter, CountResult
from heatcount.errors import HeatcountError
from heatcount.files import write_bytes
from heatcount.images import Modality
from heatcount.intervals import describe_interval


def count(
    rgb: Annotated[Path | None, Option(help="The visible image.")] = None,
    thermal: Annotated[Path | None, Option(help="The thermal image of the same view.")] = None,
    model: ModelOption = None,
    overlay: Annotated[
        Path | None, Option(help="Write the density over the frame (.png, .jpg; a folder for DIR).")
    ] = None,
    density: Annotated[Path | None, Option(help="Write the density map (.npy; a folder for DIR).")] = None,
    device: DeviceOption = "auto",
    as_json: JsonFlag = False,
    runtime: RuntimeOption = "auto",
    regions: RegionsOption = None,
    folder: Annotated[Path | None, Argument(metavar="[DIR]", help="Pair and count every image in this folder.")] = None,
    csv: Annotated[Path | None, Option(help="For DIR: write a table.")] = None,
    jsonl: Annotated[Path | None, Option(help="For DIR: write each scene's JSON on a line.")] = None,
    lone: Annotated[Modality | None, Option(help="For DIR: what images show whose names do not say.")] = None,
    positions: Annotated[bool, Option("--positions", help="Add approximate positions to the JSON.")] = False,
    alignment: AlignmentOption = None,
    thermal_range: ThermalRangeOption = None,
    max_side: MaxSideOption = None,
) -> None:
    """Count the people in an RGB + thermal pair, in either image alone, or in a folder of them."""
    if folder and (rgb or thermal):
        raise HeatcountError("Give either a folder, or --rgb and --thermal.")
    if folder and not folder.is_dir():
        raise HeatcountError(f"{folder} is not a folder. For one image, use --rgb FILE or --thermal FILE.")
    if not folder and rgb is None and thermal is None:
        raise HeatcountError("There is no image to count. Give --rgb FILE, --thermal FILE or both, or a folder.")
    if not folder and (csv or jsonl or lone):
        raise HeatcountError("--csv, --jsonl and --lone are for a folder. For one pair, use --json.")
    if positions and not (as_json or jsonl):
        raise HeatcountError("--positions adds to the JSON. Add --json or --jsonl.")
    outputs = {"--overlay": overlay, "--density": density} if not folder else {"--csv": csv, "--jsonl": jsonl}
    check_outputs(outputs, [rgb, thermal, regions, alignment])
    counter = Counter(model, device=device, runtime=runtime).adjusted(alignment, thermal_range, max_side)
    if folder:
        from heatcount.commands.count_folder import Outputs, count_folder

        count_folder(counter, folder, regions, lone, Outputs(csv, jsonl, overlay, density, positions, as_json))
        return
    result = counter.count(rgb, thermal, regions=regions)
    if overlay:
        write_bytes(overlay, result.overlay_file(overlay.suffix))
    if density:
        write_bytes(density, result.density_npy())
    if as_json:
        print_json(result.as_json(positions))
    else:
        _print(result)


def _print(result: CountResult) -> None:
    for name, reading in result.pair.readings.items():
        notify(f"Read {name} ({reading.width}×{reading.height}) as {reading.description}.")
    notify(f"Counted by {result.model} on {result.runtime}.")
    for warning in result.warnings:
        notify(f"Warning: {warning.message}")
    print_text(f"{result.count:.1f} people" + (f" ({describe_interval(result.interval)})" if result.interval else ""))
    for name, region in result.regions.items():
        crowding = f" ({region['per_m2']:.2f} per m²)" if "per_m2" in region else ""
        print_text(f"  {name}: {region['count']:.1f}{crowding}")
