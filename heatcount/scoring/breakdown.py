"""A model's errors by the size of the crowd, and in bright and dark scenes."""

from bisect import bisect_right
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from heatcount.data import Sample
from heatcount.errors import HeatcountError
from heatcount.files import read_text
from heatcount.scoring.metrics import ImageScore, mean_game, rmse

DARK_BELOW = 50
"""The visible image's mean level, of 255."""
LIGHTS = ("bright", "dark", "no visible image")
CROWDS = ("0", "1 to 4", "5 to 19", "20 to 49", "50 to 99", "100 to 499", "500 or more")

_FEWEST_IN_CROWD = (0, 1, 5, 20, 50, 100, 500)


def crowd_of(score: ImageScore) -> str:
    """One of `CROWDS`, by the labelled people."""
    return CROWDS[bisect_right(_FEWEST_IN_CROWD, score.actual) - 1]


def brightness_of(sample: Sample) -> float | None:
    """The visible image's mean level, from 0 to 255. None if there is no such image."""
    rgb = sample.read().rgb
    if rgb is None:
        return None
    return float(rgb.mean())


def light_of(brightness: float | None) -> str:
    """One of `LIGHTS`."""
    if brightness is None:
        return "no visible image"
    return "dark" if brightness < DARK_BELOW else "bright"


def lights_by_list(samples: Sequence[Sample], dark_list: Path) -> list[str]:
    """Each sample's light, by a file that names the dark ones, one on a line: by id, or by any of their files."""
    listed = {line.strip() for line in read_text(dark_list).splitlines()}
    lights = []
    for sample in samples:
        files = [path for path in (sample.rgb, sample.thermal, sample.label_path) if path]
        names = {sample.id, *(path.name for path in files), *(path.stem for path in files)}
        light = "dark" if names & listed else "bright"
        lights.append(light)
    if "dark" not in lights:
        raise HeatcountError(f"{dark_list} names none of the images. Write one on each line, like {samples[0].id}.")
    return lights


def errors_by_group(scores: Sequence[ImageScore], groups: Sequence[str], order: Sequence[str]) -> list[dict[str, Any]]:
    """`groups` has an entry for each score. The result has one for each group in `order` that has images."""
    summaries = []
    for group in order:
        members = [score for score, own in zip(scores, groups, strict=True) if own == group]
        if not members:
            continue
        summary = {
            "group": group,
            "samples": len(members),
            "game": mean_game(members),
            "rmse": rmse(members),
            "bias": sum(score.predicted - score.actual for score in members) / len(members),
        }
        summaries.append(summary)
    return summaries
