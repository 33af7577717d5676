"""Counting many shots, and the table of their results."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from heatcount.counter import Counter, CountResult
from heatcount.data.folders import lone_modality
from heatcount.errors import HeatcountError
from heatcount.images import Modality
from heatcount.input_checks import InputWarning
from heatcount.pairing import Shot
from heatcount.regions import Region

# Last in every table, so that programs which read the others by position are not disturbed.
INTERVAL_COLUMNS = ("interval low", "interval high")


def count_shot(
    counter: Counter, folder: Path, shot: Shot, regions: Sequence[Region] | None = None, lone: Modality | None = None
) -> tuple[dict[str, Any], CountResult | None]:
    """A record with the result's JSON, or else with `error`: one bad file does not stop the rest."""
    is_half = not shot.unknown
    try:
        shot = with_known_modality(folder, shot, lone)
        result = counter.count(*(path and folder / path for path in (shot.rgb, shot.thermal)), regions=regions)
    except HeatcountError as error:
        return _files(shot) | {"count": None, "error": str(error).replace(f"{folder}/", "")}, None
    if is_half and len(result.pair.readings) == 1:
        note = InputWarning("unpaired", "No partner image was found, so this one was counted alone.")
        result = replace(result, warnings=[*result.warnings, note])
    return _files(shot) | result.as_json() | {"error": None}, result


def with_known_modality(folder: Path, shot: Shot, lone: Modality | None = None) -> Shot:
    """Unless `lone` says, an image of unknown kind is thermal if it is single-channel or radiometric."""
    if not shot.unknown:
        return shot
    guessed = lone_modality([folder / shot.unknown])
    is_thermal = (lone or guessed) == "thermal"
    return Shot(shot.name, None, shot.unknown) if is_thermal else Shot(shot.name, shot.unknown)


def result_columns(regions: Sequence[Region] | None) -> list[str]:
    columns = ["count"]
    for region in regions or ():
        columns += [f"count in {region.name}", *([f"per m2 in {region.name}"] if region.area_m2 else [])]
    return [*columns, "warnings"]


def result_cells(record: dict[str, Any]) -> dict[str, Any]:
    """The values of `result_columns` and `INTERVAL_COLUMNS`, from a result's JSON."""
    cells = {"count": round(record["count"], 3), "warnings": " ".join(each["code"] for each in record["warnings"])}
    ends = [round(end, 3) for end in record["interval"]] if record["interval"] else [None, None]
    cells |= zip(INTERVAL_COLUMNS, ends, strict=True)
    for name, region in record["regions"].items():
        cells[f"count in {name}"] = round(region["count"], 3)
        cells |= {f"per m2 in {name}": round(region["per_m2"], 5)} if "per_m2" in region else {}
    return cells


def batch_columns(regions: Sequence[Region] | None) -> list[str]:
    return ["name", *result_columns(regions), "rgb", "thermal", "read as", "error", *INTERVAL_COLUMNS]


def batch_row(record: dict[str, Any], columns: Sequence[str]) -> list[Any]:
    cells = record
    if not record["error"]:
        read_as = "; ".join(f"{name}: {each['description']}" for name, each in record["inputs"].items())
        cells = record | result_cells(record) | {"read as": read_as}
    return [cells.get(column) for column in columns]


def _files(shot: Shot) -> dict[str, Any]:
    return {
        "name": shot.name,
        "rgb": shot.rgb and shot.rgb.as_posix(),
        "thermal": shot.thermal and shot.thermal.as_posix(),
    }
