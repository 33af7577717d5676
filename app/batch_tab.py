"""The tab that counts many images."""

import json
import time
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import gradio as gr

from heatcount.app.widgets import Context, notice, table, upload
from heatcount.errors import HeatcountError
from heatcount.inference.batch import count_shot
from heatcount.reporting.count_table import INTERVAL_COLUMNS, batch_columns, batch_row
from heatcount.reporting.spreadsheets import csv_bytes
from heatcount.serve.jobs.archives import unpack
from heatcount.serve.problems import RefusedError
from heatcount.serve.settings import EvaluationSettings
from heatcount.sources.folders import image_files, is_image_name
from heatcount.sources.pairing import pair_files

_SHOWN_ROWS, _BUSY_SECONDS = 200, 60


def add_batch_tab(context: Context, settings: list[Any]) -> None:
    gr.Markdown(
        "Images are paired by name, such as `7_RGB.jpg` with `7_T.jpg`, or DJI's `_W` with `_T`. For a folder, zip it."
    )
    files = upload("Images, or one zip of them", file_count="multiple", height=200, elem_id="batch-files")
    button = gr.Button("Count all", variant="primary")
    report = gr.HTML(elem_id="batch-report", min_height=60)
    downloads = gr.File(label="Downloads", file_count="multiple", interactive=False, visible=False, elem_id="batch-out")

    def count(paths: list[str] | None, progress: gr.Progress = gr.Progress(), *values: Any) -> tuple[str, gr.File]:  # noqa: B008
        try:
            with TemporaryDirectory(prefix="heatcount-") as folder:
                skipped = _stage(context, paths or [], Path(folder))
                text, saved = _count_all(context, Path(folder), progress, *values)
        except HeatcountError as error:
            return context.alert(error, *values[1:3]), gr.File(None, visible=False)
        return "".join(notice(f"{name} is not an image.", "warning") for name in skipped) + text, gr.File(
            saved, visible=True
        )

    button.click(count, [files, *settings], [report, downloads], concurrency_limit=1, show_progress_on=report)


def _stage(context: Context, paths: list[str], folder: Path) -> list[str]:
    """Put the uploads in one folder under their own names. Returns the names of those that are no images."""
    evaluations = context.service.evaluations
    limits = evaluations.settings if evaluations else EvaluationSettings(folder)
    if (
        len(paths) == 1
        and paths[0].lower().endswith(".zip")
        and (file := context.uploaded(paths[0], limits.max_upload_mb))
    ):
        with file.open("rb") as archive:
            unpack(archive, folder, limits.max_unpacked_mb)
        return []
    for file in filter(None, map(context.uploaded, paths)):
        if (folder / file.name).exists():
            raise HeatcountError(f"Two files are called {file.name}. Zip their folders, and upload that.")
        (folder / file.name).hardlink_to(file)
    return [Path(path).name for path in paths if not is_image_name(Path(path).name)]


def _count_all(context: Context, folder: Path, progress: gr.Progress, *settings: Any) -> tuple[str, list[str]]:
    (counter, regions), pairing = context.prepared(*settings), pair_files(image_files(folder))
    if not pairing.shots:
        raise HeatcountError("There is no image to count. Upload images, or one zip of them.")
    records = []
    for done, shot in enumerate(pairing.shots):
        progress((done, len(pairing.shots)), unit="scenes")
        records.append(_when_there_is_room(context, partial(count_shot, counter, folder, shot, regions))[0])
    columns = batch_columns(regions)
    shown = [*columns[: columns.index("warnings") + 1], *INTERVAL_COLUMNS, "error"]
    counted = [record["count"] for record in records if not record["error"]]
    parts = [notice(f"Counted {len(counted)} of {len(records)} scenes, with {sum(counted):.1f} people in all.", "lead")]
    parts += [notice(f"{path} was not used: {reason}.", "warning") for path, reason in pairing.unused.items()]
    parts.append(table(shown, [batch_row(record, shown) for record in records[:_SHOWN_ROWS]]))
    parts += (
        [notice(f"These are the first {_SHOWN_ROWS}; the downloads have all.")] if len(records) > _SHOWN_ROWS else []
    )
    lines = [columns, *(batch_row(record, columns) for record in records)]
    files = {
        "counts.csv": csv_bytes(lines),
        "counts.jsonl": "".join(json.dumps(record) + "\n" for record in records).encode(),
    }
    return "".join(parts), context.workspace.save(files)


def _when_there_is_room(context: Context, work: Any) -> Any:
    """A moment's load must not lose a long batch."""
    for _ in range(_BUSY_SECONDS):
        try:
            return context.run(work)
        except RefusedError:
            time.sleep(1)
    return context.run(work)
