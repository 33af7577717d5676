"""`heatcount align`."""

from pathlib import Path
from typing import Annotated

import numpy as np
from typer import Argument, Option

from heatcount.alignment import size_of
from heatcount.commands.options import JsonFlag, check_outputs
from heatcount.console import notify, print_json, print_text
from heatcount.drawing import draw_blend
from heatcount.errors import HeatcountError
from heatcount.files import write_bytes
from heatcount.images import encode_image
from heatcount.pairing import image_files, pair_files
from heatcount.pairs import Camera, Pair
from heatcount.spreadsheet import read_table

_MOST_PAIRS = 12
_COLUMNS = {f"{name}_{axis}": (f"{name}_{axis}",) for name in ("rgb", "thermal") for axis in "xy"}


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
    from heatcount.registration import align_pairs, align_points

    files = _pairs(folder, rgb or [], thermal or [])
    check_outputs({"--out": out, "--preview": preview}, [points, *(path for pair in files for path in pair)])
    if points:
        first, rows = Pair.read(*files[0]), read_table(points, _COLUMNS)
        matches = np.reshape([[row.number(column) for column in _COLUMNS] for row in rows], (-1, 4))
        sizes = [size_of(image) for image in first.filled()]
        for row, match in zip(rows, matches, strict=True):
            if (match < 0).any() or (match > np.ravel(sizes)).any():
                raise HeatcountError(f"{row.place} lies outside the images, of sizes {sizes[0]} and {sizes[1]}.")
        alignment = align_points(matches[:, :2], matches[:, 2:], *sizes)
    else:
        alignment = align_pairs(Pair.read(*pair) for pair in files)
    alignment.save(out)
    if preview:
        blend = draw_blend(*Pair.read(*files[0], Camera(alignment)).filled())
        write_bytes(preview, encode_image(blend, preview.suffix))
    if alignment.doubt:
        notify(f"Warning: the alignment is unsure. {alignment.doubt}")
    if as_json:
        print_json(alignment.model_dump() | {"sure": not alignment.doubt, "pairs": 1 if points else len(files)})
        return
    matrix, (width, height) = np.array(alignment.thermal_to_rgb), alignment.thermal_size
    x, y = matrix @ (width / 2, height / 2, 1)
    print_text(
        f"The thermal view has {np.hypot(*matrix[:, 0]) * width / alignment.rgb_size[0]:.0%} of the visible width, "
        f"is centred on ({x:.0f}, {y:.0f}) and turned by {np.degrees(np.arctan2(matrix[1, 0], matrix[0, 0])):.1f}°. "
        f"Use it with --alignment {out}"
    )


def _pairs(folder: Path | None, rgb: list[Path], thermal: list[Path]) -> list[tuple[Path, Path]]:
    if len(rgb) != len(thermal) or bool(folder) == bool(rgb):
        raise HeatcountError("Give a folder of pairs, or one --thermal for each --rgb.")
    if not folder:
        return list(zip(rgb, thermal, strict=True))
    shots = pair_files(image_files(folder)).shots
    found = [(folder / shot.rgb, folder / shot.thermal) for shot in shots if shot.rgb and shot.thermal]
    if not found:
        raise HeatcountError(f"{folder} holds no pair, such as 7_RGB.jpg and 7_T.jpg. Use --rgb and --thermal.")
    return found[:: -(-len(found) // _MOST_PAIRS)]
