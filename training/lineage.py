"""Which images a model has learnt from: in its own run, in those before it, and through its teachers."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict

from heatcount.data import Sample
from heatcount.files import file_sha256
from heatcount.inference.metadata import ModelMetadata

# Forty bits. Among a million images, two are then alike by chance about once.
_DIGEST_LENGTH = 10


class Lesson(BaseModel):
    """One data set's part in one run. Images are known by a digest of their frame's file."""

    model_config = ConfigDict(frozen=True)

    dataset: str
    labeled: tuple[str, ...] | None = None
    """None in a record from before digests were kept. Any labelled image of a set of that name may then be one."""
    unlabeled: tuple[str, ...] = ()

    @classmethod
    def of(cls, dataset: str, labeled: Iterable[Sample], unlabeled: Iterable[Sample]) -> "Lesson":
        return cls(dataset=dataset, labeled=_digests(labeled), unlabeled=_digests(unlabeled))


def lessons_of(metadata: ModelMetadata) -> list[Lesson]:
    """All that the model has learnt from, as far as its file says."""
    if "learnt_from" in metadata.training:
        return [Lesson.model_validate(lesson) for lesson in metadata.training["learnt_from"]]
    return list(dict.fromkeys(_named_lessons(metadata.training)))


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


def _named_lessons(training: Mapping[str, Any] | None) -> Iterator[Lesson]:
    """Earlier releases recorded only each run's data sets, by name, and the run before it."""
    while training:
        for dataset in training.get("datasets", ()):
            if dataset["labeled"]:
                yield Lesson(dataset=dataset["name"])
        training = training.get("init_training")
