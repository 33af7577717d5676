"""The list of jobs, and each job's report, as HTML. They are made from what the server has stored, and nothing else."""

from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from html import escape

from heatcount.app.widgets import download_links, figure, notice, table
from heatcount.inference.intervals import describe_coverage
from heatcount.inference.regions import read_regions
from heatcount.reporting.count_table import INTERVAL_COLUMNS, batch_row, result_columns
from heatcount.scoring.metrics import GAME_LEVELS
from heatcount.serve.jobs.batch_kind import BATCH
from heatcount.serve.jobs.database import StoredJob
from heatcount.serve.jobs.evaluations import Evaluations
from heatcount.serve.jobs.job_queue import JobQueue
from heatcount.serve.jobs.records import Job
from heatcount.serve.jobs.store import EVALUATION

_SHOWN_ROWS = 200
_LISTED_JOBS = 50
WORST_SHOWN = 6
_TITLES = {EVALUATION: "Evaluation", BATCH: "Batch"}
_GAME_COLUMNS = (*(f"GAME({level})" for level in range(GAME_LEVELS)), "RMSE")


def page_jobs(queue: JobQueue) -> list[StoredJob]:
    """The newest evaluations and batches."""
    jobs = [job for kind in _TITLES for job in queue.database.newest(_LISTED_JOBS, kind=kind)]
    return sorted(jobs, key=lambda job: -job.created)[:_LISTED_JOBS]


def job_list(jobs: Sequence[StoredJob], shown: StoredJob | None) -> str:
    """Each links to its own address."""
    rows = []
    for job in jobs:
        mark = ' aria-current="true"' if shown and job.id == shown.id else ""
        link = f'<a href="?job={job.id}" data-job="{job.id}">{escape(job.request["name"])}</a>'
        began = datetime.fromtimestamp(job.created, UTC).isoformat(timespec="seconds")
        cells = (_TITLES[job.kind], link, escape(job.request["model"]), job.status, f'<time datetime="{began}"></time>')
        rows.append(f"<tr{mark}>" + "".join(f'<td class="hc-text">{cell}</td>' for cell in cells) + "</tr>")
    if not rows:
        return ""
    head = "".join(f"<th>{title}</th>" for title in ("Job", "Files", "Model", "Status", "Began"))
    listing = f"<table><thead><tr>{head}</tr></thead><tbody>{''.join(rows)}</tbody></table>"
    return f'<h2>Jobs</h2><div class="hc-table">{listing}</div>'


def job_report(job: StoredJob, evaluations: Evaluations, models: Iterable[str]) -> str:
    """It stays the same while the job runs, so that its buttons do. `progress_line` is what changes."""
    settings = [name for name in ("alignment", "thermal_range", "regions") if job.request.get(name)]
    used = f", with the given {' and '.join(settings)}".replace("_", " ") if settings else ""
    parts = [f"<h2>{_TITLES[job.kind]} of {escape(job.request['name'])} by {escape(job.request['model'])}{used}</h2>"]
    if job.finished is None:
        parts.append('<p class="hc-lead" id="job-progress" role="status"></p>')
        parts.append(f'<button class="hc-button" data-cancel="{job.id}">Cancel</button>')
    elif job.status != "done":
        parts.append(notice(job.error or f"It was cancelled after {job.done} of {job.total} images.", "error"))
    elif job.kind == BATCH:
        parts.append(_batch_report(job, evaluations.queue))
    else:
        parts.append(_evaluation_report(evaluations.store.describe(job), evaluations))
    if job.finished is not None:
        parts.append(_actions(job, models))
    return f'<div id="{job.kind}-report">{"".join(parts)}</div>'


def progress_line(job: StoredJob) -> str:
    """In words."""
    if job.activity:
        return f"{job.activity}…"
    if not job.total:
        return f"{job.status.capitalize()}…"
    return f"{job.status.capitalize()}: {job.done} of {job.total} images."


def _actions(job: StoredJob, models: Iterable[str]) -> str:
    """Another model comes first, for that is what one comes back for."""
    choices = sorted(models, key=lambda name: name == job.request["model"])
    options = "".join(f'<option value="{escape(name)}">{escape(name)}</option>' for name in choices)
    return (
        f'<div class="hc-toolbar"><label>On the same files<select id="again-model">{options}</select></label>'
        f'<button class="hc-button" data-again="{job.id}">Run</button>'
        f'<button class="hc-button" data-delete="{job.id}">Delete this job</button></div>'
    )


def _batch_report(job: StoredJob, queue: JobQueue) -> str:
    assert job.result is not None
    result = job.result
    counted = result["scenes"] - len(result["failed"])
    parts = [notice(f"Counted {counted} of {result['scenes']} scenes.", "lead")]
    faults = [notice(f"Not counted: {message}", "error") for message in result["failed"]]
    faults += [notice(message, "warning") for message in result["skipped"]]
    parts.append(f'<div class="hc-faults">{"".join(faults)}</div>')
    regions = read_regions(job.request["regions"]) if job.request["regions"] else None
    columns = ["name", *result_columns(regions), *INTERVAL_COLUMNS]
    records = queue.database.items(job.id, limit=_SHOWN_ROWS).values()
    parts.append(table(columns, [batch_row(record, columns) for record in records if not record["error"]]))
    if result["scenes"] > _SHOWN_ROWS:
        parts.append(notice(f"These are the first {_SHOWN_ROWS}; the downloads have all."))
    parts.append(download_links({name: f"demo/jobs/{job.id}/{name}" for name in ("counts.csv", "counts.jsonl")}))
    return "".join(parts)


def _evaluation_report(job: Job, evaluations: Evaluations) -> str:
    assert job.result is not None
    result = job.result
    synthetic = " (synthetic)" if result.synthetic else ""
    lead = f"{result.split}{synthetic}: {result.samples} images with {result.mean_count:.1f} people on average."
    parts = [notice(lead, "lead")]
    if result.unlabeled:
        parts.append(notice(f"{result.unlabeled} images have no label, and are left out.", "warning"))
    parts += [notice(warning.message, "warning") for warning in result.warnings]
    parts.append(table(_GAME_COLUMNS, [[*result.game, result.rmse]]))
    parts.append(notice("GAME(0) is the mean absolute error; higher levels also judge where people are."))
    if result.interval_coverage is not None and result.interval_width is not None:
        parts.append(notice(describe_coverage(result.interval_coverage, result.interval_width)))
    parts.append(_side_by_side(job, evaluations))
    plot = figure(f"demo/jobs/{job.id}/plot.png", "Each image's predicted count against its true one", "")
    worst = [
        figure(
            f"demo/jobs/{job.id}/worst/{place}.png",
            f"The density and the labels of {row.id}",
            f"{row.predicted:.1f} for {row.actual:.0f}: {row.id}",
        )
        for place, row in enumerate(job.worst[:WORST_SHOWN])
    ]
    parts.append(f'<div class="hc-figures" id="evaluation-plot">{plot}</div>')
    parts.append(f'<h3>Worst cases; circles are labels</h3><div class="hc-figures" id="worst">{"".join(worst)}</div>')
    files = {"evaluation.csv": f"v1/evaluations/{job.id}/images?format=csv", "plot.png": f"demo/jobs/{job.id}/plot.png"}
    return "".join(parts) + download_links(files)


def _side_by_side(job: Job, evaluations: Evaluations) -> str:
    rows = []
    for other in reversed(evaluations.store.newest(_LISTED_JOBS, upload=job.upload) if job.upload else []):
        if other.result:
            given = [other.result.split, other.options, "aligned" if other.alignment else "", other.thermal_range]
            rows.append([other.model, ", ".join(filter(None, given)), *other.result.game, other.result.rmse])
    if len(rows) < 2:
        return ""
    return f'<div id="side-by-side"><h3>On the same upload</h3>{table(["Model", "On", *_GAME_COLUMNS], rows)}</div>'
