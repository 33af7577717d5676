"""What `distill` does before its first step: finding or training its teachers, and asking them about every image."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from heatcount.console import notify, tracked
from heatcount.imaging.pair import Pair
from heatcount.inference.counter import Counter
from heatcount.inference.density import Density, even_edges, sum_cells
from heatcount.training.augment.pixels import mirror
from heatcount.training.augment.robust import DAYLIGHT
from heatcount.training.config.settings import ResolvedSettings, Settings, merge, read_recipe, validate_settings
from heatcount.training.data.loading import Steps
from heatcount.training.data.selection import Selection
from heatcount.training.engine import replicas
from heatcount.training.engine.assembly import feature_cache
from heatcount.training.engine.run_folder import RunFolder
from heatcount.training.lineage import Lesson, lessons_of
from heatcount.training.methods.distill import DistillOptions
from heatcount.training.models.blocks import ceil_div
from heatcount.training.runtimes.pytorch import exact_counter, resolve_device
from heatcount.training.teachers.maps import TeacherMap, combine, load_maps, save_maps

Train = Callable[[Selection, Settings, Path, bool], Mapping[str, Any]]

_CELL = 8
# In a run with limited `minutes`, its teachers together get this share of them again.
TEACHERS_SHARE = 0.3


@dataclass(frozen=True)
class TeacherEnsemble:
    """The teachers of one run."""

    settings: ResolvedSettings
    selection: Selection
    folder: RunFolder
    options: DistillOptions
    student_steps: int

    def maps(self, steps: Steps, train: Train, resuming: bool) -> tuple[list[TeacherMap], list[Lesson]]:
        """One for each image of the unlabelled stream, and what the teachers had learnt from.

        A resumed run has saved both, and needs no teacher.
        """
        lessons: list[Lesson] = []
        samples = steps.streams[1]
        distinct = list(dict.fromkeys(samples))
        if resuming and all(replicas.gather(self.folder.teacher_maps.exists())):
            maps = load_maps(self.folder.teacher_maps)
        else:
            teachers = self._open(self.settings.teacher or self._train_heads(train))
            lessons = [lesson for teacher in teachers for lesson in lessons_of(teacher.metadata)]
            pairs = (steps.read_unlabeled(sample, keep=False) for sample in tracked(distinct, "Asking the teacher"))
            maps = [self._map(teachers, pair) for pair in pairs]
            if replicas.is_first():
                save_maps(maps, self.folder.teacher_maps)
        by_sample = dict(zip(distinct, maps, strict=True))
        return [by_sample[sample] for sample in samples], lessons

    def _map(self, teachers: list[Counter], pair: Pair | None) -> TeacherMap:
        if pair is None:
            # Should the image be mended before a resume, this has no confidence.
            return TeacherMap(np.zeros((1, 1, 2), np.float32), (_CELL, _CELL))
        opinions = list(self._opinions(teachers, pair))
        return combine(opinions, pair.size, self.options.whole_people, self.options.rounded_up_from)

    def _train_heads(self, train: Train) -> list[str]:
        recipe = read_recipe(self.options.teacher_recipe)
        shared = self.settings.model_dump(include={"data", "pretrained", "max_side", "precision", "device", "cache_mb"})
        own: dict[str, Any] = {
            "method": "supervised",
            "minutes": self.settings.minutes and TEACHERS_SHARE * self.settings.minutes / self.options.heads,
            "steps": self.options.teacher_steps or min(recipe["steps"], self.student_steps),
            "cache_dir": feature_cache(self.settings, self.folder).folder,
        }
        if self.settings.views is not None:
            own["views"] = self.settings.views
        if "init" not in recipe:
            own["arch_options"] = {"backbone": self.options.teacher_backbone}
            own["backbone_weights"] = self._backbone_weights(self.options.teacher_backbone)
        models = []
        for head in range(self.options.heads):
            notify(f"Training teacher {head + 1} of {self.options.heads}.")
            seed = (self.settings.seed * self.options.heads + head) % 2**63
            settings = validate_settings(merge(recipe, shared | own | {"seed": seed}))
            models.append(train(self.selection, settings, self.folder.path / f"teacher-{head + 1}", True)["model"])
        return models

    def _backbone_weights(self, name: str) -> Path | None:
        """The run's own, if the student has this backbone too."""
        if self.settings.arch_options["backbone"] != name:
            return None
        return self.settings.backbone_weights

    def _open(self, models: list[str]) -> list[Counter]:
        device = resolve_device(self.settings.device)
        # Heads on one backbone then compute an image's features once, and so does a run that is stopped here.
        cache = feature_cache(self.settings, self.folder)
        weights = self._backbone_weights(self.options.teacher_backbone)
        return [exact_counter(model, device, cache, weights) for model in models]

    def _opinions(self, teachers: list[Counter], pair: Pair) -> Iterator[Density]:
        for teacher in teachers:
            yield _density(teacher, pair)
            if self.options.mirror:
                yield _density(teacher, pair.mapped(mirror))[:, ::-1]
            if self.options.modalities and pair.rgb is not None and pair.thermal is not None:
                yield _density(teacher, Pair(None, pair.thermal))
                if pair.rgb.mean() > DAYLIGHT:
                    yield _density(teacher, Pair(pair.rgb, None))


def _density(teacher: Counter, pair: Pair) -> Density:
    """On one grid, whatever the teacher's stride and working size."""
    width, height = pair.size
    columns = even_edges(width, ceil_div(width, _CELL))
    rows = even_edges(height, ceil_div(height, _CELL))
    return sum_cells(teacher.count_pair(pair).density, rows, columns).astype(np.float32)
