"""Which images a run learns from, and which choose its best checkpoint. Test data is in neither."""

from dataclasses import dataclass
from typing import Any

from heatcount.data import Dataset, Sample, open_dataset
from heatcount.data.folders import UNSPLIT
from heatcount.errors import HeatcountError
from heatcount.splits import Split, fingerprint, parse_ratio, split_by_list, split_by_ratio
from heatcount.training.config.settings import Settings
from heatcount.training.lineage import Lesson


@dataclass(frozen=True)
class Selection:
    """A sample is in its list once for each time that it comes up in an epoch."""

    labeled: list[Sample]
    unlabeled: list[Sample]
    validation: dict[str, list[Sample]]
    record: list[dict[str, Any]]
    """For each data set, its name and the ids in each role."""
    notes: list[str]
    lessons: list[Lesson]

    @classmethod
    def of(cls, name: str, labeled: list[Sample], unlabeled: list[Sample]) -> "Selection":
        """One data set's images, with none for validation."""
        return cls(
            labeled, unlabeled, {}, [_describe(name, labeled, unlabeled)], [], [Lesson.of(name, labeled, unlabeled)]
        )


def select_data(settings: Settings) -> Selection:
    """Also reads every label that the run will use, so that a broken one stops it now and not hours in."""
    datasets = [open_dataset(source) for source in settings.data]
    if settings.labeled_list:
        splits = split_by_list(datasets, settings.labeled_list)
    else:
        splits = [split_by_ratio(dataset, parse_ratio(settings.labeled)) for dataset in datasets]
    for source in settings.unlabeled:
        datasets.append(open_dataset(source))
        splits.append(Split([], [sample.without_label() for sample in datasets[-1].training()], []))

    selection = Selection([], [], _validation_sets(settings, datasets[: len(settings.data)]), [], [], [])
    for source, dataset, split in zip(settings.data + settings.unlabeled, datasets, splits, strict=True):
        dataset.check_labels(split.labeled)
        selection.labeled.extend(split.labeled * source.repeat)
        selection.unlabeled.extend(split.unlabeled * source.repeat)
        selection.record.append(_describe(dataset.name, split.labeled, split.unlabeled))
        selection.lessons.append(Lesson.of(dataset.name, split.labeled, split.unlabeled))
        selection.notes.extend(f"Warning: {warning.message}" for warning in dataset.warnings())
        if split.missing_labels:
            selection.notes.append(
                f"{dataset.name}: {len(split.missing_labels)} of the chosen images have no label file, so they are "
                f"unlabelled (the first is {split.missing_labels[0]})."
            )
    if not selection.labeled:
        paths = ", ".join(str(source.path) for source in settings.data)
        raise HeatcountError(f"None of the chosen images in {paths} has a label file. See `heatcount inspect`.")
    _check_no_overlap(selection)
    return selection


def _describe(name: str, labeled: list[Sample], unlabeled: list[Sample]) -> dict[str, Any]:
    labeled_ids = [sample.id for sample in labeled]
    unlabeled_ids = [sample.id for sample in unlabeled]
    return {"name": name, "fingerprint": fingerprint(labeled_ids), "labeled": labeled_ids, "unlabeled": unlabeled_ids}


def _validation_sets(settings: Settings, datasets: list[Dataset]) -> dict[str, list[Sample]]:
    sets: dict[str, list[Sample]] = {}
    for dataset in [open_dataset(source) for source in settings.val] or datasets:
        found = dataset.splits.get("val") or []
        if not found and settings.val:
            found = dataset.splits.get(UNSPLIT) or []
        samples = [sample for sample in found if sample.labeled]
        if settings.val and not samples:
            raise HeatcountError(
                f"--val {dataset.source.path} has no labelled validation images (its splits: "
                f"{', '.join(dataset.splits)}), and test data never chooses a checkpoint. Give a folder of other "
                "labelled images, or hold some out by training on DATA::holdout=10."
            )
        dataset.check_labels(samples)
        if samples:
            name = dataset.name
            if name in sets:
                name = f"{name}-{len(sets) + 1}"
            sets[name] = samples
    return sets


def _check_no_overlap(selection: Selection) -> None:
    trained = {sample.frame_path.resolve() for sample in selection.labeled}
    for samples in selection.validation.values():
        for sample in samples:
            if sample.frame_path.resolve() in trained:
                raise HeatcountError(
                    f"{sample.frame_path} is both a training and a validation image. Validate on other images, "
                    "or hold some out by training on DATA::holdout=10."
                )
