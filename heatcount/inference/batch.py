"""Counting the scenes of a folder, where one bad file must not stop the rest."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from heatcount.errors import HeatcountError
from heatcount.imaging.pixels import Modality
from heatcount.imaging.reading import InputWarning
from heatcount.inference.counter import Counter
from heatcount.inference.regions import Region
from heatcount.inference.result import CountResult
from heatcount.sources.folders import with_known_modality
from heatcount.sources.pairing import Shot

_UNPAIRED = InputWarning("unpaired", "No partner image was found, so this one was counted alone.")


def count_shot(
    counter: Counter, folder: Path, shot: Shot, regions: Sequence[Region] | None = None, lone: Modality | None = None
) -> tuple[dict[str, Any], CountResult | None]:
    """A record of the shot's files with the result's JSON, or else with `error`; and the result, if there is one."""
    named_as_pair = not shot.unknown
    try:
        shot = with_known_modality(folder, shot, lone)
        rgb = folder / shot.rgb if shot.rgb else None
        thermal = folder / shot.thermal if shot.thermal else None
        result = counter.count(rgb, thermal, regions=regions)
    except HeatcountError as error:
        message = str(error).replace(f"{folder}{os.sep}", "")
        return _files(shot) | {"count": None, "error": message}, None
    if named_as_pair and result.pair.modality != "both":
        result = replace(result, warnings=[*result.warnings, _UNPAIRED])
    return _files(shot) | result.as_json() | {"error": None}, result


def _files(shot: Shot) -> dict[str, Any]:
    return {
        "name": shot.name,
        "rgb": shot.rgb and shot.rgb.as_posix(),
        "thermal": shot.thermal and shot.thermal.as_posix(),
    }
