"""What a result's starting model and teachers knew of its data. One that knew too much makes it no few-label result."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from heatcount.bundled import SHIPPED_MODELS
from heatcount.data import Dataset, Sample
from heatcount.errors import HeatcountError
from heatcount.inference.metadata import ModelMetadata
from heatcount.inference.runtimes import RUN_MODEL_NAME, find_model
from heatcount.inference.runtimes.selection import open_runtime
from heatcount.splits import fingerprint, parse_ratio
from heatcount.training.checkpoint import read_metadata
from heatcount.training.engine.same_run import Hashes, earlier_models, hash_of
from heatcount.training.lineage import FIRST_SHIPPED_LESSONS, UNKNOWN, Lesson, image_digest, lessons_in, lessons_of
from heatcount.work import flattened

_ROLES = {"init": "started from", "model": "is the ready model", "teacher": "was taught by"}
_SHORT_HASH = 8


@dataclass(frozen=True)
class Experiment:
    """One run or cell. Of a stored result, the data is not at hand, and its sets are known by name alone."""

    settings: Mapping[str, Any]
    hashes: Hashes
    labeled: str
    """The share of the labels that it claims to have had."""
    split: Sequence[Mapping[str, Any]]
    """For each data set, as in a run's `split.json`: its `name`, the `labeled` ids and their `fingerprint`."""
    metadata: ModelMetadata | None = None
    """Of the model that it trained."""
    names: Collection[str] = ()
    """What else its data is called."""
    datasets: Sequence[Dataset] = ()
    scored: Sequence[Sample] = ()

    def provenance(self) -> dict[str, Any]:
        """Its `earlier_models` in words, and what they had `seen` that they should not have, if anything."""
        models = []
        for role, source in earlier_models(self.settings).items():
            digest = self.hashes.get(role)
            content = f" ({digest[:_SHORT_HASH]})" if digest else ""
            models.append(f"{_ROLES[role.split()[0]]} {_short_name(source)}{content}")
        if recipe := flattened(self.settings).get("method_options.teacher_recipe"):
            models.append(f"{_ROLES['teacher']} a model of the recipe {Path(recipe).name}")
        return {"earlier_models": models, "seen": self._seen(self._lessons()) if models else None}

    def _lessons(self) -> list[Lesson]:
        training = self.metadata.training if self.metadata else {}
        has_digests = "learnt_from" in training
        # A record by name cannot tell the run's own labels from others of its set, so its own are left out.
        lessons = lessons_in(training if has_digests else training.get("init_training"))
        for role, source in earlier_models(self.settings).items():
            digest = self.hashes.get(role)
            # A teacher of version 0.1 left only its name in its student.
            is_recorded = bool(training) if role == "init" else has_digests and digest is not None
            if not is_recorded:
                lessons += _lessons_by_name(source, is_current=digest is not None and digest == hash_of(source))
        return lessons

    def _seen(self, lessons: Sequence[Lesson]) -> str | None:
        labels_seen = {digest for lesson in lessons for digest in lesson.labeled or ()}
        images_seen = labels_seen.union(*(lesson.unlabeled for lesson in lessons))
        if images_seen and images_seen & _digests(self.scored):
            return "learnt from images that are scored here"
        if parse_ratio(self.labeled) == 1:
            return None
        if labels_seen and labels_seen & self._hidden_images():
            return "learnt from labels that were to be hidden"
        names = {name.casefold() for name in (*self.names, *(dataset["name"] for dataset in self.split))}
        whole_lists = {fingerprint([sample.id for sample in dataset.training()]) for dataset in self._trainable()}
        own_lists = {dataset["fingerprint"] for dataset in self.split}
        for lesson in lessons:
            is_this_set = lesson.dataset.casefold() in names or lesson.fingerprint in whole_lists
            if is_this_set and lesson.fingerprint not in own_lists and self._goes_by_name(lesson):
                return f"learnt from the labels of {lesson.dataset}"
        return "left no record of what it learnt from" if UNKNOWN in lessons else None

    def _goes_by_name(self, lesson: Lesson) -> bool:
        """Whether its images' hashes cannot clear it. A shipped model learnt from resized copies of public sets."""
        if lesson.labeled is None:
            return True
        if not lesson.labeled:
            return False
        return not self.datasets or any(lesson in lessons_of(read_metadata(name)) for name in SHIPPED_MODELS)

    def _trainable(self) -> list[Dataset]:
        return [dataset for dataset in self.datasets if dataset.splits.keys() - {"val", "test"}]

    def _hidden_images(self) -> set[str]:
        own_ids = {name for dataset in self.split for name in dataset["labeled"]}
        samples = [sample for dataset in self._trainable() for sample in dataset.own_frames()]
        own = [sample for sample in samples if sample.id in own_ids]
        return _digests(samples) - _digests(own)


def _lessons_by_name(source: str, is_current: bool) -> list[Lesson]:
    """`is_current` says that the name still leads to the same file. Without that, a shipped name is version 0.1's."""
    if source in SHIPPED_MODELS and not is_current and not Path(source, RUN_MODEL_NAME).exists():
        return list(FIRST_SHIPPED_LESSONS)
    try:
        path = find_model(source, checkpoint=True)
        if source in SHIPPED_MODELS or path.suffix == ".safetensors":
            return lessons_of(read_metadata(source))
        return lessons_of(open_runtime(path, "auto", 1, "auto").metadata)
    except HeatcountError:
        return [UNKNOWN]


def _digests(samples: Sequence[Sample]) -> set[str]:
    return {image_digest(sample.frame_path) for sample in samples}


def _short_name(source: str) -> str:
    """Without the folders above it, which belong to one machine."""
    path = Path(source)
    if path.name == RUN_MODEL_NAME and path.parent.name:
        return path.parent.name
    return path.name
