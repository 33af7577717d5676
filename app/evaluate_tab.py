"""The tab that scores a model on a labelled zip, as one of the server's jobs."""

import shutil
import time
from collections.abc import Iterator
from functools import partial
from typing import Any

import gradio as gr

from heatcount.app.widgets import Context, fit_for_page, notice, picture, table, upload
from heatcount.data import Sample
from heatcount.data.synthetic import write_synthetic
from heatcount.errors import HeatcountError
from heatcount.imaging.pair import Pair
from heatcount.imaging.pixels import Image
from heatcount.inference.intervals import describe_coverage
from heatcount.reporting.overlays import draw_points
from heatcount.scoring.evaluation import read_as_evaluated
from heatcount.serve.jobs.evaluations import Evaluations
from heatcount.serve.jobs.records import Job, JobRequest, rows_as_csv
from heatcount.serve.jobs.sources import open_split

_WORST_SHOWN = 6


def add_evaluate_tab(context: Context, evaluations: Evaluations, model: gr.Dropdown) -> None:
    gr.Markdown(
        "Zip a labelled data set: RGBT-CC, DroneRGBT, ShanghaiTech, Pascal VOC, COCO, YOLO, CVAT or CSV points."
    )
    with gr.Row():
        archive = upload("Labelled zip", elem_id="dataset-file")
        with gr.Column():
            split = gr.Textbox(label="Split", placeholder="test, or the only one", max_lines=1)
            options = gr.Textbox(label="Data set options", placeholder="class=pedestrian,lone=thermal", max_lines=1)
    with gr.Row():
        start = gr.Button("Evaluate", variant="primary", elem_id="evaluate")
        example, stop = gr.Button("Try a synthetic set"), gr.Button("Cancel")
    report, job_id = gr.HTML(elem_id="evaluation-report", min_height=60), gr.State()
    with gr.Column(visible=False) as results:
        with gr.Row():
            plot = picture(
                "Predicted against true", show_label=False, scale=2, min_width=280, elem_id="evaluation-plot"
            )
            worst = gr.Gallery(
                label="Worst cases; circles are labels",
                columns=3,
                height="auto",
                scale=3,
                min_width=280,
                format="png",
                interactive=False,
                buttons=["fullscreen"],
                elem_id="worst",
            )
        download = gr.File(label="Every image's errors", interactive=False)

    def evaluate(path: str | None, name: str, part: str | None, settings: str | None) -> Iterator[dict[Any, Any]]:
        yield {report: notice("Reading the zip…"), results: gr.Column(visible=False)}
        try:
            job = _submit(context, evaluations, path, name, (part or "").strip(), settings or "")
            while not job.finished:
                progress = f"{job.status.capitalize()}: {job.progress.done} of {job.progress.total} images."
                yield {report: notice(progress, "lead"), job_id: job.id}
                time.sleep(0.5)
                job = evaluations.get(job.id)
            if job.status != "done":
                raise HeatcountError(job.error or "The evaluation was cancelled.")
            yield {report: _scores(job), results: gr.Column(visible=True)} | dict(
                zip((plot, worst, download), _details(context, evaluations, job), strict=True)
            )
        except HeatcountError as error:
            yield {report: context.alert(error)}

    def make_example() -> tuple[str, str, str]:
        folder = context.workspace.new_folder() / "synthetic"
        write_synthetic(folder, {"test": 16}, (480, 360), max_people=30, seed=0)
        return shutil.make_archive(str(folder), "zip", folder), "", ""

    inputs, outputs = [archive, model, split, options], [report, results, job_id, plot, worst, download]
    start.click(evaluate, inputs, outputs, show_progress="hidden")
    example.click(make_example, None, [archive, split, options]).then(evaluate, inputs, outputs, show_progress="hidden")
    stop.click(lambda running: evaluations.store.finish(running, "cancelled"), job_id)


def _submit(context: Context, evaluations: Evaluations, path: str | None, model: str, split: str, options: str) -> Job:
    file = context.uploaded(path, evaluations.settings.max_upload_mb)
    if file is None:
        raise HeatcountError("There is no data set to evaluate. Upload a zip, or try the synthetic one.")
    request = JobRequest(
        model=context.service.counter(model).name, name=file.name, split=split or None, options=options
    )
    with file.open("rb") as content:
        return evaluations.submit(request, content)


def _scores(job: Job) -> str:
    assert job.result is not None
    result, columns = job.result, [*(f"GAME({level})" for level in range(len(job.result.game))), "RMSE"]
    lead = (
        f"{job.model} on {job.name}{' (synthetic)' if result.synthetic else ''}, {result.split}: "
        f"{result.samples} images with {result.mean_count:.1f} people on average."
    )
    left_out = (
        notice(f"{result.unlabeled} images have no label, and are left out.", "warning") if result.unlabeled else ""
    )
    meaning = f"GAME(0) is the mean absolute error; higher levels also judge where people are. This is job {job.id}."
    errors = table(columns, [[*result.game, result.rmse]])
    if result.interval_coverage is not None and result.interval_width is not None:
        errors += notice(describe_coverage(result.interval_coverage, result.interval_width))
    return notice(lead, "lead") + left_out + errors + notice(meaning)


def _details(context: Context, evaluations: Evaluations, job: Job) -> tuple[str, list[tuple[Image, str]], str]:
    from heatcount.reporting.plots import plot_predictions

    rows, counter = evaluations.store.rows(job.id), context.service.counter(job.model)
    samples = {sample.id: sample for sample in open_split(job, evaluations.folder_of(job))[2]}

    def draw(sample: Sample) -> Image:
        points, pair = read_as_evaluated(counter, sample, job.modality)
        return fit_for_page(draw_points(Pair(counter.count_pair(pair).overlay(), None), points))

    worst = [
        (context.run(partial(draw, samples[row.id])), f"{row.predicted:.1f} for {row.actual:.0f}: {row.id}")
        for row in job.worst[:_WORST_SHOWN]
    ]
    plot = plot_predictions([row.actual for row in rows], [row.predicted for row in rows])
    plot_file, rows_file = context.workspace.save({"plot.png": plot, "evaluation.csv": rows_as_csv(rows)})
    return plot_file, worst, rows_file
