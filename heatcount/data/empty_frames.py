"""Images without a mark: is nobody in them, or did nobody label them? The option `empty` says, where files do not."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from heatcount.data.labels import Label, ParsedLabel
from heatcount.data.sample import Sample
from heatcount.data.source import DataSource
from heatcount.errors import HeatcountError

# Ultralytics advises up to a tenth. Far more look like a set of which only a part was labelled.
_USUAL_BACKGROUNDS = 0.2


def with_empty_frames(
    samples: list[Sample], split: str, source: DataSource, is_ultralytics: bool, has_orphans: bool
) -> list[Sample]:
    """A split's samples, of which those without marks or without a label file are what `source.empty` makes them."""
    if source.empty == "unlabeled":
        return [sample.without_label() if sample.labeled and sample.label().unmarked else sample for sample in samples]
    missing = sum(not sample.labeled for sample in samples)
    # A split with no label at all is one whose labels are withheld.
    if missing == len(samples) or not (is_ultralytics or source.empty == "nobody"):
        return samples
    is_partly_labeled = split not in ("val", "test") and missing > _USUAL_BACKGROUNDS * len(samples)
    # A label file that found no image may be one of these, under another name.
    doubtful = is_partly_labeled or has_orphans
    nobody = ParsedLabel(Label(np.empty((0, 2)), boxes=np.empty((0, 4)), unmarked=True, maybe_unlabeled=doubtful))
    return [
        sample if sample.labeled else replace(sample, label_path=sample.frame_path, parse_label=nobody)
        for sample in samples
    ]


def is_background(sample: Sample) -> bool:
    """Whether it has no label file, and is taken to show nobody. Its image then stands for its label."""
    return sample.label_path == sample.frame_path


def empty_frames_question(doubtful: list[Path], total: int, source: DataSource) -> HeatcountError:
    """For images whose labels are `maybe_unlabeled`."""
    return HeatcountError(
        f"{len(doubtful)} of {total} images have no marks, such as {doubtful[0].name}, and the files do not say "
        f"whether anyone labelled them. If nobody is in them, say so as in {source.path}::empty=nobody. "
        f"If they were not labelled, say so as in {source.path}::empty=unlabeled"
    )
