"""Reading what `heatcount report` is given: runs, grids' folders, shipped grids and earlier reports."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from heatcount.console import notify
from heatcount.data import Dataset, open_dataset
from heatcount.errors import HeatcountError
from heatcount.files import read_text
from heatcount.scoring.metrics import Protocol
from heatcount.training.benchmark.grid import Figures, read_grid
from heatcount.training.benchmark.manifest import MANIFEST_NAME, read_manifest
from heatcount.training.benchmark.prior_knowledge import Experiment
from heatcount.training.benchmark.results import RESULT_NAME, read_examples, read_result
from heatcount.training.benchmark.scoring import example_maps, score_model
from heatcount.training.benchmark.shipped import shipped_grids
from heatcount.training.checkpoint import read_metadata
from heatcount.training.config.settings import Settings, validate_settings
from heatcount.training.engine.run_folder import RunFolder
from heatcount.training.engine.same_run import identity, recorded_hashes
from heatcount.training.paper.records import SEEN_BEFORE, Published, Result, Results
from heatcount.training.runtimes.pytorch import exact_counter, resolve_device
from heatcount.work import flattened

RESULTS_NAME = "results.json"

_MEASURED = Path(__file__).with_name("measured")
_CELLS = f"*/*-percent/*/seed-*/{RESULT_NAME}"
_DIGITS = 4


@dataclass(frozen=True)
class Scoring:
    """Which split is reported, and how a run is scored. A grid's cells have their scores already."""

    split: str = "test"
    data: str | None = None
    """In place of the data that a run trained on."""
    protocol: Protocol | None = None
    device: str = "auto"


def read_source(source: str, scoring: Scoring) -> Results:
    """`source` is a path or a shipped grid's name. A run may be written `ROW=FOLDER`, to name its row."""
    path = Path(source)
    row, _, folder = source.partition("=")
    if row and folder and not path.exists():
        if not _is_run(Path(folder)):
            raise HeatcountError(f"{folder} is not a run's folder. Only a run can be given a name with {row}=.")
        return _score_run(RunFolder(Path(folder)), row, scoring)
    if _is_run(path):
        return _score_run(RunFolder(path), None, scoring)
    if (path / MANIFEST_NAME).is_file() or any(path.glob(_CELLS)):
        return _read_cells(path, scoring.split)
    if path.suffix == ".json":
        return _read_report(path, scoring.split)
    if (path / RESULTS_NAME).is_file():
        return _read_report(path / RESULTS_NAME, scoring.split)
    if source in shipped_grids():
        return _read_shipped(source, scoring.split)
    raise HeatcountError(
        f"{source} is no run, benchmark or report. Give the --out folder of `heatcount train` or `heatcount "
        "benchmark`, or the name of a shipped grid, such as msrs or rgbt-paper."
    )


def _is_run(path: Path) -> bool:
    return RunFolder(path).settings.is_file()


def _read_report(path: Path, split: str) -> Results:
    results = Results.read(path)
    if others := {result.split for result in results.measured} - {split}:
        raise HeatcountError(f"{path} holds scores on {others.pop()}, not on {split}. Change --split.")
    results.measured = list(map(_judged, results.measured))
    return results


def _read_shipped(name: str, split: str) -> Results:
    """Our own measurements of the grid, or else the figures that its paper published."""
    if (_MEASURED / f"{name}.json").exists():
        return _read_report(_MEASURED / f"{name}.json", split)
    grid, _ = read_grid(name, {}, {})
    if not grid.published or split != "test":
        raise HeatcountError(
            f"heatcount ships no {split} results of {name}. Run `heatcount benchmark {name}`, and give its folder."
        )
    return Results(published=_published(grid.published), notes=grid.notes)


def _published(figures: Mapping[str, Mapping[str, Mapping[str, Figures]]]) -> list[Published]:
    return [
        Published(dataset=dataset, row=row, labeled=ratio, figures=values)
        for dataset, rows in figures.items()
        for row, ratios in rows.items()
        for ratio, values in ratios.items()
    ]


def _read_cells(folder: Path, split: str) -> Results:
    manifest = read_manifest(folder)
    found = sorted(path.parent.relative_to(folder).as_posix() for path in folder.glob(_CELLS))
    results = Results(notes=manifest.notes)
    if split == "test":
        results.published = _published(manifest.published)
    for name in dict.fromkeys([*manifest.cells, *found]):
        saved = read_result(folder / name)
        if saved is None or split not in saved["scores"]:
            results.missing.append(name)
            continue
        result = read_cell(folder, name, split)
        result.baseline = manifest.baselines.get(result.row)
        results.measured.append(result)
    if not results.measured:
        raise HeatcountError(
            f"No cell of {folder} is scored on {split}. Run its benchmark with --split {split}, or change --split here."
        )
    return results


def read_cell(grid_folder: Path, name: str, split: str, data_names: Sequence[str] = ()) -> Result:
    """One that is scored on `split`. `data_names` are what else its data set is called."""
    run = RunFolder(grid_folder / name)
    saved = read_result(run.path) or {}
    dataset, ratio, row, seed = name.split("/")
    examples = run.path / f"examples-{split}.npz"
    try:
        result = Result(
            **saved["scores"][split],
            **_curves(run),
            source=grid_folder.resolve().name,
            dataset=dataset,
            labeled=ratio.replace("-percent", "%"),
            row=row,
            seed=int(seed.removeprefix("seed-")),
            split=split,
            settings=_named_settings(saved["settings"]),
            examples=read_examples(examples) if examples.exists() else None,
        )
    except (ValueError, KeyError, TypeError) as error:
        raise HeatcountError(f"{run.path} is damaged. Remove it, and run the benchmark again.") from error
    return _judged(result, run, data_names)


def _judged(result: Result, run: RunFolder | None = None, data_names: Sequence[str] = ()) -> Result:
    """Without its label ratio, if an earlier model knew too much. A result of version 0.1 is judged by names alone."""
    if result.provenance.earlier_models is None:
        is_trained = not result.settings.get("model")
        own_lists = result.provenance.labeled_fingerprints if is_trained else []
        split = [{"name": result.dataset, "labeled": [], "fingerprint": each} for each in own_lists]
        metadata = None
        if run and run.split.exists():
            split = run.saved_split()["datasets"]
            metadata = read_metadata(run.model) if run.model.exists() else None
        names = [result.dataset, *data_names, *result.settings.get("trained_on", "").split("+")]
        hashes = recorded_hashes({}, result.settings)
        experiment = Experiment(result.settings, hashes, result.labeled, split, metadata, list(filter(None, names)))
        result.provenance = result.provenance.model_copy(update=experiment.provenance())
    if result.provenance.seen and result.labeled != SEEN_BEFORE:
        result.settings["labeled"] = result.labeled
        result.labeled = SEEN_BEFORE
    return result


def _score_run(run: RunFolder, row: str | None, scoring: Scoring) -> Results:
    settings = validate_settings(run.saved_settings(), str(run.settings))
    if not run.model.exists() or _read_json(run.metrics).get("step") != read_metadata(run.model).training.get("steps"):
        raise HeatcountError(f"{run.path} has not finished. Continue it: heatcount train --out {run.path} --resume")
    counter = exact_counter(run.model, resolve_device(scoring.device), backbone_weights=settings.backbone_weights)
    results = Results()
    for dataset in _datasets_to_score(run, settings, scoring):
        samples = [sample for sample in dataset.split(scoring.split) if sample.labeled]
        dataset.check_labels(samples)
        notify(f"Scoring {run.path} on {len(samples)} labelled {scoring.split} images of {dataset.name}.")
        experiment = Experiment(
            identity(settings),
            run.model_hashes(),
            _labeled_share(run, settings),
            run.saved_split()["datasets"],
            counter.metadata,
            names=[dataset.name],
            datasets=[
                dataset,
                *(open_dataset(source) for source in settings.data if scoring.data and source.path.exists()),
            ],
            scored=samples,
        )
        scores = score_model(counter, samples, scoring.protocol or settings.protocol)
        scores["provenance"] |= experiment.provenance()
        result = Result(
            **scores,
            **_curves(run),
            source=run.path.resolve().name,
            dataset=dataset.name,
            labeled=experiment.labeled,
            row=row or f"{settings.arch} {settings.method}",
            baseline=f"{settings.arch} supervised",
            seed=settings.seed,
            split=scoring.split,
            settings=_named_settings(identity(settings)) | _training_sets(settings),
            examples=example_maps(counter, samples),
        )
        results.measured.append(_judged(result))
    return results


def _datasets_to_score(run: RunFolder, settings: Settings, scoring: Scoring) -> list[Dataset]:
    if scoring.data:
        return [open_dataset(scoring.data)]
    if moved := [source.path for source in settings.data if not source.path.exists()]:
        raise HeatcountError(f"{run.path} trained on {moved[0]}, which is no longer there. Give --data DATA.")
    datasets = [dataset for dataset in map(open_dataset, settings.data) if scoring.split in dataset.splits]
    if not datasets:
        raise HeatcountError(f"The data of {run.path} has no {scoring.split} split. Change --split, or give --data.")
    return datasets


def _labeled_share(run: RunFolder, settings: Settings) -> str:
    if settings.labeled_list is None:
        return settings.labeled
    datasets = run.saved_split()["datasets"][: len(settings.data)]
    labeled = sum(len(dataset["labeled"]) for dataset in datasets)
    unlabeled = sum(len(dataset["unlabeled"]) for dataset in datasets)
    return f"{100 * labeled / (labeled + unlabeled):.2g}%"


def _training_sets(settings: Settings) -> dict[str, str]:
    """By name, for runs that differ only in these must not be taken for seeds of one row."""
    names = {"trained_on": "+".join(source.path.name for source in (*settings.data, *settings.unlabeled))}
    if settings.labeled_list:
        names["labeled_list"] = settings.labeled_list.name
    return names


def _curves(run: RunFolder) -> dict[str, Any]:
    """The `loss_curve` and `validation_curve` of a `Result`. A row that scores a ready model has none."""
    if not run.metrics.exists():
        return {}
    metrics = _read_json(run.metrics)
    loss_curve = []
    for means in metrics["losses"]:
        terms = {name: value for name, value in means.items() if name != "step"}
        # A network with its own loss has several terms, and none of that name.
        loss = terms.get("supervised", sum(terms.values()))
        loss_curve.append((means["step"], float(f"{loss:.{_DIGITS}g}")))
    validation_curve = []
    for entry in metrics["validation"]:
        errors = [scores["game"][0] for scores in entry["sets"].values()]
        validation_curve.append((entry["step"], round(sum(errors) / len(errors), _DIGITS)))
    return {"loss_curve": loss_curve, "validation_curve": validation_curve}


def _read_json(path: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(read_text(path)))
    except (ValueError, TypeError) as error:
        raise HeatcountError(f"{path} is damaged. Restore it, or leave its run out.") from error


def _named_settings(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Those of a `Result`. An option that is None stays, for that may be a choice."""
    given = {name: value for name, value in settings.items() if name != "seed" and value not in (None, [])}
    return flattened(given)
