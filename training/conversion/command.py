"""`heatcount convert`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from heatcount.commands.options import DeviceOption, JsonFlag
from heatcount.console import print_json, print_table, print_text
from heatcount.errors import needs_extra
from heatcount.inference.metadata import ChannelOrder


def convert(
    file: Annotated[Path, Argument(help="The authors' .pth file, or their training script's .tar.")],
    out: Annotated[Path | None, Option(help="The .safetensors file to write.")] = None,
    arch: Annotated[
        str | None, Option(help="bl, iadm, defnet, mc3net, cagnet or bm.", show_default="recognised")
    ] = None,
    channel_order: Annotated[
        ChannelOrder | None, Option(help="What the network was trained on.", show_default="the authors'")
    ] = None,
    check: Annotated[str | None, Option(metavar="DATA", help="Score both channel orders on this data.")] = None,
    check_images: Annotated[int, Option(min=1, help="How many images --check scores.")] = 40,
    teacher: Annotated[bool, Option("--teacher", help="Of a Mean Teacher's file, take the teacher.")] = False,
    device: DeviceOption = "auto",
    as_json: JsonFlag = False,
) -> None:
    """Turn the checkpoint of a paper's authors into a heatcount model."""
    with needs_extra("train", "Converting"):
        from heatcount.training.conversion import converting

    report = converting.convert(
        file,
        out,
        arch=arch,
        channel_order=channel_order,
        check=check,
        check_images=check_images,
        teacher=teacher,
        device=device,
    )
    if as_json:
        print_json(report)
        return
    print_text(f"{file} is {report['form']}.")
    if report["check"]:
        _print_check(report["check"])
    print_text(f"Channel order: {report['channel_order'].upper()}, by {report['channel_order_from']}.")
    if not (report["check"] or channel_order):
        print_text("To test that on labelled images, add --check DATA.")
    if out:
        print_text(f"Wrote {out}.")


def _print_check(check: dict[str, Any]) -> None:
    rows = [[order.upper(), *(f"{error:.2f}" for error in game)] for order, game in check["game"].items()]
    print_table(["Order", "GAME(0)", "GAME(1)", "GAME(2)", "GAME(3)"], rows)
    certainty = "beyond the noise" if check["beyond_noise"] else "though within the noise"
    print_text(f"{check['fits'].upper()} fits better on {check['samples']} images, {certainty}.")
