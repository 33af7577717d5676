"""`heatcount export`."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from heatcount.commands.options import JsonFlag
from heatcount.console import print_json, print_text
from heatcount.errors import needs_extra


def export(
    out: Annotated[Path, Option(help="The file to write.")],
    model: Annotated[str, Argument(help="A checkpoint, a run folder or 'bundled'.")] = "bundled",
    file_format: Annotated[Literal["onnx"], Option("--format")] = "onnx",
    precision: Annotated[Literal["fp32", "int8"], Option()] = "fp32",
    calibration: Annotated[
        list[str] | None, Option(metavar="DATA", help="Images for INT8's ranges and the check; no labels needed.")
    ] = None,
    calibration_images: Annotated[int, Option(min=1, help="How many to take from each data set.")] = 32,
    tolerance: Annotated[
        float | None, Option(min=0, help="Mean count difference allowed, in percent.", show_default="0.1; int8: 5")
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """Export a checkpoint to ONNX, and check the file against PyTorch."""
    with needs_extra("train", "Exporting"):
        from heatcount.export.onnx_export import export_onnx

    share = None if tolerance is None else tolerance / 100
    report = export_onnx(model, out, precision, calibration or (), calibration_images, share)
    if as_json:
        print_json(report)
        return
    print_text(
        f"Wrote {out} ({report['precision']}, {report['bytes'] / 1e6:.1f} MB).\n"
        f"Against PyTorch on {report['checked_on']} ({report['images']} images, {len(report['shapes'])} shapes, "
        f"mean count {report['mean_count']:.1f}):\n"
        f"  count difference    mean {report['mean_count_difference']:.3g} "
        f"({report['allowed_count_difference']:.3g} allowed), largest {report['max_count_difference']:.3g}\n"
        f"  density difference  largest {report['max_density_difference']:.3g} in a cell"
    )
