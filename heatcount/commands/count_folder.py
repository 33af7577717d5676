"""`heatcount count DIR`."""

import collections
from collections.abc import Iterable
from pathlib import Path

from heatcount.commands.outputs import check_derived_outputs, check_outputs
from heatcount.console import notify, print_json, print_table
from heatcount.errors import HeatcountError
from heatcount.imaging.pixels import FORMAT_NAMES, Modality
from heatcount.inference.counter import Counter
from heatcount.inference.regions import read_regions
from heatcount.pipeline.folder_run import FolderSummary, Outputs, count_scenes
from heatcount.pipeline.scenes import survey_of
from heatcount.reporting.count_table import INTERVAL_COLUMNS, batch_row, describe_model, result_columns
from heatcount.reporting.surveys import OVERLAP_NOTE
from heatcount.sources.folders import pair_folder
from heatcount.sources.pairing import Pairing


def count_folder(
    counter: Counter,
    folder: Path,
    regions_file: Path | None,
    lone: Modality | None,
    out: Outputs,
    other_inputs: Iterable[Path | None] = (),
) -> None:
    """Count it, write `out`, and print what is left to say. No output may replace one of the `other_inputs`."""
    pairing = pair_folder(folder)
    regions = read_regions(regions_file) if regions_file else None
    _check_outputs(out, folder, pairing, other_inputs)
    if pairing.expects_pairs:
        for path in pairing.unpaired:
            notify(f"No partner, so counted alone: {path}")
    elif pairing.unpaired:
        missing = "thermal" if any(scene.rgb for scene in pairing.scenes) else "visible"
        notify(f"No {missing} partners were found, so each image is counted alone.")
    for path, reason in pairing.unused.items():
        notify(f"Not used: {path}; {reason}.")
    if not pairing.scenes:
        raise HeatcountError(f"{folder} holds no image ({FORMAT_NAMES}).")
    if out.geojson and all(survey_of(folder, scene, out.flight)["latitude"] is None for scene in pairing.scenes):
        raise HeatcountError(
            f"No photo in {folder} has a GPS position. Use the camera's files, or leave out --geojson."
        )
    summary = count_scenes(counter, folder, pairing.scenes, regions, lone, out)
    for code, scenes in summary.warned.items():
        notify(f"Warning: {scenes} scenes have the warning {code}.")
    counted = len(pairing.scenes) - summary.failed
    model = describe_model(counter.name, counter.sha256)
    notify(f"Counted {counted} of {len(pairing.scenes)} scenes by {model} on {counter.runtime.description}.")
    _describe_survey(summary, len(pairing.scenes), out)
    if out.as_json:
        print_json(
            {
                "results": summary.records,
                "failed": summary.failed,
                "resumed": summary.resumed,
                "unpaired": [str(path) for path in pairing.unpaired],
                "unused": [str(path) for path in pairing.unused],
                "model": counter.name,
                "model_sha256": counter.sha256,
            }
        )
    elif summary.records:
        shown = ["name", *result_columns(regions), *INTERVAL_COLUMNS]
        print_table(shown, [batch_row(record, shown) for record in summary.records if not record["error"]])


def _describe_survey(summary: FolderSummary, scenes: int, out: Outputs) -> None:
    placed = len(summary.features)
    if out.geojson:
        notify(f"{placed} of {scenes} scenes have a GPS position, and are in {out.geojson}.")
        reasons = collections.Counter(feature["properties"]["no_footprint"] for feature in summary.features)
        for reason, photos in reasons.items():
            if reason:
                notify(f"{photos} of them are points without a footprint: {reason}.")
    if out.geojson or placed > 1:
        notify(OVERLAP_NOTE)


def _check_outputs(out: Outputs, folder: Path, pairing: Pairing, other_inputs: Iterable[Path | None]) -> None:
    if out.resume and not (out.csv or out.jsonl):
        raise HeatcountError("--resume goes on from the rows in --csv or --jsonl. Add one.")
    images = [path for scene in pairing.scenes for path in scene.images]
    check_outputs(
        out.tables() | {"--geojson": out.geojson},
        [*other_inputs, *(folder / path for path in (*images, *pairing.unused))],
    )
    for flag, place, suffix in (("--overlay", out.overlays, ".png"), ("--density", out.densities, ".npy")):
        if place is None:
            continue
        if folder.resolve().is_relative_to(place.resolve()) or place.is_file():
            raise HeatcountError(f"{flag} {place} is a file, or holds the images. Choose another folder.")
        check_derived_outputs(flag, (place / f"{scene.name}{suffix}" for scene in pairing.scenes))
