"""`heatcount align`."""

import math
from pathlib import Path
from typing import Annotated

import numpy as np
from typer import Argument, Option

from heatcount.commands.options import JsonFlag
from heatcount.commands.outputs import check_outputs
from heatcount.console import notify, print_json, print_text
from heatcount.data.tables import read_table
from heatcount.errors import HeatcountError
from heatcount.files import write_bytes
from heatcount.imaging.alignment import Alignment
from heatcount.imaging.alignment_points import align_points
from heatcount.imaging.camera_settings import CameraSettings
from heatcount.imaging.pair import Pair
from heatcount.imaging.pixels import size_of
from heatcount.reporting.overlays import draw_blend, picture_file
from heatcount.sources.folders import image_files, pair_folder

_MOST_PAIRS = 12
_COLUMNS = {name: (name,) for name in ("rgb_x", "rgb_y", "thermal_x", "thermal_y")}


def align(
    out: Annotated[Path, Option(help="Write the alignment (.json), for --alignment.")],
    folder: Annotated[Path | None, Argument(metavar="[DIR]", help=f"Use up to {_MOST_PAIRS} of its pairs.")] = None,
    rgb: Annotated[list[Path] | None, Option(help="A visible image; repeat for more pairs.")] = None,
    thermal: Annotated[list[Path] | None, Option(help="Its thermal image.")] = None,
    points: Annotated[Path | None, Option(help=f"Use these matches in the first pair: {', '.join(_COLUMNS)}.")] = None,
    preview: Annotated[Path | None, Option(help="Write the first pair, aligned and blended (.png).")] = None,
    as_json: JsonFlag = False,
) -> None:
    """Find where a camera's thermal view lies in its visible one, and save that."""
    from heatcount.imaging.alignment_search import align_pairs

    pairs = _pairs(folder, rgb or [], thermal or [])
    images = [*(rgb or ()), *(thermal or ())]
    if folder:
        images = [folder / name for name in image_files(folder)]
    check_outputs({"--out": out, "--preview": preview}, [points, *images])
    if points:
        pairs = pairs[:1]
        alignment = _from_points(points, Pair.read(*pairs[0]))
    else:
        alignment = align_pairs(Pair.read(*pair) for pair in pairs)
    alignment.save(out)
    if preview:
        aligned = Pair.read(*pairs[0], CameraSettings(alignment))
        write_bytes(preview, picture_file(draw_blend(*aligned.filled()), preview.suffix))
    if alignment.doubt:
        notify(f"Warning: the alignment is unsure. {alignment.doubt}")
    if as_json:
        print_json(alignment.model_dump() | {"sure": not alignment.doubt, "pairs": len(pairs)})
    else:
        print_text(f"{alignment.describe()} Use it with --alignment {out}")


def _from_points(table: Path, pair: Pair) -> Alignment:
    rgb_size, thermal_size = map(size_of, pair.filled())
    rows = read_table(table, _COLUMNS)
    matches = np.reshape([[row.number(column) for column in _COLUMNS] for row in rows], (-1, 4))
    for row, match in zip(rows, matches, strict=True):
        if (match < 0).any() or (match > (*rgb_size, *thermal_size)).any():
            raise HeatcountError(f"{row.place} lies outside the images, of sizes {rgb_size} and {thermal_size}.")
    alignment = align_points(matches[:, :2], matches[:, 2:], rgb_size, thermal_size)
    return alignment.model_copy(update={"zooms": pair.zooms})


def _pairs(folder: Path | None, rgb: list[Path], thermal: list[Path]) -> list[tuple[Path, Path]]:
    if len(rgb) != len(thermal) or bool(folder) == bool(rgb):
        raise HeatcountError("Give a folder of pairs, or one --thermal for each --rgb.")
    if not folder:
        return list(zip(rgb, thermal, strict=True))
    scenes = pair_folder(folder).scenes
    found = [(folder / scene.rgb, folder / scene.thermal) for scene in scenes if scene.rgb and scene.thermal]
    if not found:
        raise HeatcountError(f"{folder} holds no pair, such as 7_RGB.jpg and 7_T.jpg. Use --rgb and --thermal.")
    return found[:: math.ceil(len(found) / _MOST_PAIRS)]
