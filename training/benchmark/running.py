"""Training and scoring a grid's cells."""

from collections.abc import Callable, Sequence
from importlib.metadata import entry_points
from pathlib import Path
from typing import Any

import torch

from heatcount.bundled import BUNDLED_NAME
from heatcount.console import notify
from heatcount.data import Sample, open_dataset
from heatcount.errors import HeatcountError
from heatcount.inference.metadata import ModelMetadata
from heatcount.inference.runtimes import ModelSource
from heatcount.splits import fingerprint, parse_ratio, split_by_ratio
from heatcount.training.benchmark.grid import Cell
from heatcount.training.benchmark.prior_knowledge import Experiment
from heatcount.training.benchmark.results import CellFolder
from heatcount.training.benchmark.scoring import example_maps, score_model
from heatcount.training.config.removed_forms import has_removed_form
from heatcount.training.config.resolve import resolve_settings
from heatcount.training.config.settings import validate_settings
from heatcount.training.engine.assembly import feature_cache
from heatcount.training.engine.loop import train
from heatcount.training.engine.run_folder import RunFolder
from heatcount.training.plugins import plugins_used
from heatcount.training.runtimes.pytorch import exact_counter, resolve_device


def run_cells(folders: Sequence[CellFolder], split: str, on_start: Callable[[], None] | None = None) -> dict[str, str]:
    """Finish what is unfinished, and return the errors by cell. One cell's failure does not stop the others.

    `on_start` is called once every cell has been checked.
    """
    waiting = [folder for folder in folders if not folder.is_finished(split)]
    scored = _check_before_starting(waiting, split)
    if on_start:
        on_start()
    failures = {}
    for number, folder in enumerate(waiting, 1):
        notify(f"Cell {number} of {len(waiting)}: {folder.cell.name}")
        try:
            _finish(folder, scored[folder.cell.dataset], split)
        except (HeatcountError, torch.OutOfMemoryError) as error:
            failures[folder.cell.name] = str(error)
            notify(f"{folder.cell.name} failed: {error}")
    return failures


def warn_of_edited_plugins(folders: Sequence[CellFolder], split: str) -> None:
    """Finished cells are skipped, so an edit to a method would otherwise seem to change nothing."""
    for folder in folders:
        earlier = (folder.scores(split) or {}).get("provenance", {}).get("plugins", [])
        settings = folder.cell.settings
        now = plugins_used(settings.arch or "", settings.method or "", settings.loss or "")
        if earlier and (edited := [plugin["name"] for plugin in now if plugin not in earlier]):
            notify(
                f"Warning: {edited[0]} has changed since {folder.cell.name} ran, and finished cells are not run again. "
                "To measure the new version, change --out."
            )
            return


def warn_of_removed_forms(folders: Sequence[CellFolder]) -> None:
    """Their row names only the method, so it would otherwise be taken for the published form."""
    for folder in folders:
        if has_removed_form(validate_settings(RunFolder(folder.path).saved_settings())):
            notify(
                f"Warning: {folder.cell.name} began in an adapted form that has been removed, and new cells run the "
                "published one. To measure that alone, remove the cell's folder, or change --out."
            )


def _check_before_starting(folders: Sequence[CellFolder], split: str) -> dict[str, list[Sample]]:
    """A mistake in the last row should not wait for days of training. Returns each data set's samples to score."""
    scored = {}
    for cell in (folder.cell for folder in folders):
        try:
            resolve_settings(cell.settings, has_unlabeled=cell.labeled != "100%", may_harm=True)
        except HeatcountError as error:
            raise HeatcountError(f"Row {cell.row}: {error}") from error
        if cell.dataset not in scored:
            source = cell.settings.data[0]
            if not source.path.exists():
                raise HeatcountError(f"{source.path} is not a folder. Give --data {cell.dataset}=FOLDER.")
            dataset = open_dataset(source)
            scored[cell.dataset] = [sample for sample in dataset.split(split) if sample.labeled]
            if not scored[cell.dataset]:
                raise HeatcountError(
                    f"The {split} split of {source.path} has no label files, so nothing can be scored."
                )
            dataset.check_labels(scored[cell.dataset])
            if left_out := len(dataset.split(split)) - len(scored[cell.dataset]):
                notify(f"{cell.dataset}: {left_out} {split} images have no label file, and are left out.")
    return scored


def _finish(folder: CellFolder, samples: list[Sample], split: str) -> None:
    cell = folder.cell
    run = RunFolder(folder.path)
    result: dict[str, Any] = folder.read() or {"training": None, "scores": {}}
    if not cell.model and result["training"] is None:
        result["training"] = _train(cell, run)
        folder.write(result["training"], {})
    # Gigabytes for each cell, and of no use once it has trained.
    for state in (run.state, run.pretraining_state, run.teacher_maps):
        state.unlink(missing_ok=True)
    device = resolve_device(cell.settings.device)
    cache = feature_cache(resolve_settings(cell.settings, may_harm=True), run) if cell.settings.cache_dir else None
    counter = exact_counter(
        cell.model or _trained_model(result["training"], run), device, cache, cell.settings.backbone_weights
    )
    scores = score_model(counter, samples, cell.settings.protocol)
    scores["provenance"] |= _experiment(folder, counter.metadata, samples).provenance()
    folder.write_examples(split, example_maps(counter, samples))
    folder.write(result["training"], result["scores"] | {split: scores})


def _experiment(folder: CellFolder, metadata: ModelMetadata, scored: list[Sample]) -> Experiment:
    cell = folder.cell
    dataset = open_dataset(cell.settings.data[0])
    own_ids = [sample.id for sample in split_by_ratio(dataset, parse_ratio(cell.labeled)).labeled]
    split = [{"name": dataset.name, "labeled": own_ids, "fingerprint": fingerprint(own_ids)}]
    trained = None if cell.model or cell.adapt else metadata
    hashes = folder.model_hashes()
    return Experiment(folder.settings(), hashes, cell.labeled, split, trained, [cell.dataset], [dataset], scored)


def _train(cell: Cell, run: RunFolder) -> dict[str, Any]:
    """The summary, whose `model` does not depend on where the folder lies."""
    if not cell.adapt:
        return {**train(cell.settings, run.path, resume=True, may_harm=True), "model": run.model.name}
    # Adapting also exports, so it plugs in from above.
    adapt_cell = entry_points(group="heatcount.benchmarks")["adapt"].load()
    summary = adapt_cell(cell.settings, cell.adapt.frames == "suggest", cell.adapt.minutes, run.path)
    return summary | {"model": Path(summary["model"]).name if summary["adapted"] else BUNDLED_NAME}


def _trained_model(summary: dict[str, Any], run: RunFolder) -> ModelSource:
    return BUNDLED_NAME if summary["model"] == BUNDLED_NAME else run.path / summary["model"]
