"""Which images a model has learnt from: in its own run, in those before it, and through its teachers."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict

from heatcount.bundled import SHIPPED_MODELS
from heatcount.data import Sample
from heatcount.files import file_sha256
from heatcount.inference.metadata import ModelMetadata

# Forty bits. Among a million images, two are then alike by chance about once.
_DIGEST_LENGTH = 10
# Of every set that a recipe's stage derives from others. It says nothing of a user's folder of the same name.
_STAGES_FOLDER = "frames"


class Lesson(BaseModel):
    """One data set's part in one run. Images are known by a digest of their frame's file."""

    model_config = ConfigDict(frozen=True)

    dataset: str
    labeled: tuple[str, ...] | None = None
    """None in a record from before digests were kept. Any labelled image of a set of that name may then be one."""
    unlabeled: tuple[str, ...] = ()
    fingerprint: str | None = None
    """In such a record: that of the list of labelled ids."""

    @classmethod
    def of(cls, dataset: str, labeled: Iterable[Sample], unlabeled: Iterable[Sample]) -> "Lesson":
        return cls(dataset=dataset, labeled=_digests(labeled), unlabeled=_digests(unlabeled))


UNKNOWN = Lesson(dataset="")
"""Stands for a model that left no record, such as a paper's released weights."""
FIRST_SHIPPED_LESSONS = tuple(
    Lesson(dataset=name)
    for name in (
        "part_B_final",
        "ShanghaiTech-B",
        "shanghai-a",
        "ShanghaiTech-A",
        "hit-uav",
        "msrs",
        "mfnet",
        "penn-fudan",
        "coco",
    )
)
"""Of the models that version 0.1 shipped, by their sets' folders and by the shipped grids' names for those."""


def lessons_of(metadata: ModelMetadata) -> list[Lesson]:
    """All that the model has learnt from, as far as its file says."""
    return lessons_in(metadata.training)


def lessons_in(training: Mapping[str, Any] | None) -> list[Lesson]:
    """From a model's record of its training. Version 0.1 wrote only names there, and the record of the run before."""
    if not training:
        return []
    if "learnt_from" in training:
        return [Lesson.model_validate(lesson) for lesson in training["learnt_from"]]
    if not training.keys() & {"datasets", "init_training"}:
        return [UNKNOWN]
    labeled_sets = [dataset for dataset in training.get("datasets", ()) if dataset["labeled"]]
    if len(labeled_sets) > 1:
        labeled_sets = [dataset for dataset in labeled_sets if dataset["name"] != _STAGES_FOLDER]
    lessons = [Lesson(dataset=dataset["name"], fingerprint=dataset.get("fingerprint")) for dataset in labeled_sets]
    for teacher in training.get("teacher", ()):
        lessons += FIRST_SHIPPED_LESSONS if teacher in SHIPPED_MODELS else [UNKNOWN]
    return list(dict.fromkeys([*lessons, *lessons_in(training.get("init_training"))]))


def with_lessons(metadata: ModelMetadata, more: Iterable[Lesson]) -> ModelMetadata:
    """Of the same model, once it has also learnt from these."""
    lessons = dict.fromkeys([*lessons_of(metadata), *more])
    record = {"learnt_from": [lesson.model_dump(mode="json") for lesson in lessons]}
    return metadata.model_copy(update={"training": metadata.training | record})


def with_known_labels(lessons: Sequence[Lesson], dataset: str, samples: Sequence[Sample]) -> list[Sample]:
    """Those of a data set's `samples` whose labels have been, or may have been, learnt from."""
    if any(lesson.labeled is None and lesson.dataset.casefold() == dataset.casefold() for lesson in lessons):
        return list(samples)
    known = {digest for lesson in lessons for digest in lesson.labeled or ()}
    return [sample for sample in samples if image_digest(sample.frame_path) in known]


def image_digest(path: Path) -> str:
    """It stays the same when the file is moved or renamed."""
    return file_sha256(path)[:_DIGEST_LENGTH]


def _digests(samples: Iterable[Sample]) -> tuple[str, ...]:
    paths = {sample.frame_path for sample in samples}
    return tuple(sorted({image_digest(path) for path in paths}))
