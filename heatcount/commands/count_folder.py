"""`heatcount count DIR`."""

import json
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from heatcount.batch import INTERVAL_COLUMNS, batch_columns, batch_row, count_shot
from heatcount.console import notify, print_json, print_table, tracked
from heatcount.counter import Counter
from heatcount.errors import HeatcountError
from heatcount.files import atomic_path, write_bytes
from heatcount.images import Modality
from heatcount.pairing import image_files, pair_files
from heatcount.regions import read_regions
from heatcount.spreadsheet import writing_csv


@dataclass(frozen=True)
class Outputs:
    csv: Path | None
    jsonl: Path | None
    overlays: Path | None
    densities: Path | None
    positions: bool
    as_json: bool


def count_folder(
    counter: Counter, folder: Path, regions_file: Path | None, lone: Modality | None, out: Outputs
) -> None:
    pictures = [path for path in (out.overlays, out.densities) if path]
    if any(folder.resolve().is_relative_to(path.resolve()) for path in pictures):
        raise HeatcountError("--overlay and --density would mix their files with the images. Choose another folder.")
    pairing, regions = pair_files(image_files(folder, pictures)), read_regions(regions_file) if regions_file else None
    if not pairing.shots:
        raise HeatcountError(f"{folder} holds no image (JPEG, PNG, TIFF, BMP, WebP or .npy).")
    columns, kept, failed = batch_columns(regions), [], list[dict[str, Any]]()
    with ExitStack() as stack:
        write_row = out.csv and stack.enter_context(writing_csv(out.csv, columns))
        lines = out.jsonl and stack.enter_context(
            stack.enter_context(atomic_path(out.jsonl)).open("w", encoding="utf-8")
        )
        for shot in tracked(pairing.shots, "Counting"):
            record, result = count_shot(counter, folder, shot, regions, lone)
            if result is None:
                failed.append(record)
            else:
                record |= result.as_json(out.positions)
                if out.overlays:
                    write_bytes(out.overlays / f"{shot.name}.png", result.overlay_file())
                if out.densities:
                    write_bytes(out.densities / f"{shot.name}.npy", result.density_npy())
            if write_row:
                write_row(batch_row(record, columns))
            if lines:
                lines.write(json.dumps(record) + "\n")
            kept += [record] if out.as_json or not (write_row or lines) else []
        for path in pairing.unpaired:
            notify(f"No partner, so counted alone: {path}")
        for path, reason in pairing.unused.items():
            notify(f"Not used: {path}; {reason}.")
        for record in failed:
            notify(f"Not counted: {record['error']}")
        if len(failed) == len(pairing.shots):
            raise HeatcountError(f"None of the images in {folder} could be counted.")
    counted = len(pairing.shots) - len(failed)
    notify(f"Counted {counted} of {len(pairing.shots)} scenes by {counter.name} on {counter.runtime.description}.")
    if out.as_json:
        others = {"unpaired": pairing.unpaired, "unused": pairing.unused}
        print_json(
            {"results": kept, "failed": len(failed)} | {key: list(map(str, paths)) for key, paths in others.items()}
        )
    elif kept:
        shown = [*columns[: columns.index("warnings") + 1], *INTERVAL_COLUMNS]
        print_table(shown, [batch_row(record, shown) for record in kept if not record["error"]])
