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
from heatcount.reporting.surveys import Flight, scene_geotag, survey_record
from heatcount.sources.folders import with_known_modality
from heatcount.sources.pairing import SceneFiles

_UNPAIRED = InputWarning("unpaired", "No partner image was found, so this one was counted alone.")


def count_scene(
    counter: Counter,
    folder: Path,
    scene: SceneFiles,
    regions: Sequence[Region] | None = None,
    lone: Modality | None = None,
    flight: Flight | None = None,
    expects_pairs: bool = True,
) -> tuple[dict[str, Any], CountResult | None]:
    """A record of the scene's files and survey, with the result's JSON or else `error`; and the result, if any.

    Without `expects_pairs`, half of a pair is not warned of.
    """
    named_as_pair = not scene.unknown
    try:
        scene = with_known_modality(folder, scene, lone)
        rgb = folder / scene.rgb if scene.rgb else None
        thermal = folder / scene.thermal if scene.thermal else None
        result = counter.count(rgb, thermal, regions=regions)
    except HeatcountError as error:
        message = str(error).replace(f"{folder}{os.sep}", "")
        return _files(scene) | {"count": None, "error": message, "survey": survey_of(folder, scene, flight)}, None
    if expects_pairs and named_as_pair and result.pair.modality != "both":
        result = replace(result, warnings=[*result.warnings, _UNPAIRED])
    survey = survey_of(folder, scene, flight, result.count)
    return _files(scene) | result.as_json() | {"error": None, "survey": survey}, result


def survey_of(folder: Path, scene: SceneFiles, flight: Flight | None, count: float | None = None) -> dict[str, Any]:
    """When and where the scene was taken, and the ground that it shows."""
    images = [folder / path for path in scene.images]
    return survey_record(scene_geotag(images, flight or Flight()), count)


def _files(scene: SceneFiles) -> dict[str, Any]:
    return {
        "name": scene.name,
        "rgb": scene.rgb and scene.rgb.as_posix(),
        "thermal": scene.thermal and scene.thermal.as_posix(),
    }
