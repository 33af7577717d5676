"""`heatcount count`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from heatcount.commands.options import DeviceOption, JsonFlag, ModelOption, RuntimeOption
from heatcount.console import notify, print_json, print_text
from heatcount.counter import Counter
from heatcount.errors import HeatcountError
from heatcount.files import write_bytes


def count(
    rgb: Annotated[Path | None, Option(help="The visible image.")] = None,
    thermal: Annotated[Path | None, Option(help="The thermal image of the same view.")] = None,
    model: ModelOption = None,
    overlay: Annotated[Path | None, Option(help="Write the density over the frame (.png or .jpg).")] = None,
    density: Annotated[Path | None, Option(help="Write the density map (.npy).")] = None,
    device: DeviceOption = "auto",
    as_json: JsonFlag = False,
    runtime: RuntimeOption = "auto",
    regions: Annotated[Path | None, Option(help="GeoJSON polygons to count in, each with a name.")] = None,
) -> None:
    """Count the people in an RGB + thermal pair, or in either image alone."""
    if rgb is None and thermal is None:
        raise HeatcountError("There is no image to count. Give --rgb FILE, --thermal FILE or both.")
    named = [path.resolve() for path in (overlay, density) if path]
    if len(set(named)) < len(named) or any(path and path.resolve() in named for path in (rgb, thermal, regions)):
        raise HeatcountError("--overlay and --density would overwrite an input or each other. Choose other names.")
    result = Counter(model, device=device, runtime=runtime).count(rgb, thermal, regions=regions)
    if overlay:
        write_bytes(overlay, result.overlay_file(overlay.suffix))
    if density:
        write_bytes(density, result.density_npy())
    if as_json:
        print_json(result.as_json())
        return
    notify(f"Counted by {result.model} on {result.runtime}.")
    for warning in result.warnings:
        notify(f"Warning: {warning.message}")
    print_text(f"{result.count:.1f} people")
    for name, region in result.regions.items():
        print_text(
            f"  {name}: {region['count']:.1f}" + (f" ({region['per_m2']:.2f} per m²)" if "per_m2" in region else "")
        )
