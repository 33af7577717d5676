"""A data set: its splits, found from the folder as downloaded."""

import os
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from heatcount.data.discovery import find_listings
from heatcount.data.empty_frames import empty_frames_question, is_background, with_empty_frames
from heatcount.data.folders import UNSPLIT
from heatcount.data.listing import make_samples
from heatcount.data.sample import Sample, benchmark_order
from heatcount.data.source import DataSource
from heatcount.data.tool_labels import attach_tool_labels
from heatcount.data.unread import find_unread
from heatcount.errors import HeatcountError
from heatcount.imaging.reading import InputWarning


@dataclass(frozen=True)
class Dataset:
    """No image is decoded and no sample's own label file is parsed until it is asked for."""

    source: DataSource
    layout: str
    splits: dict[str, list[Sample]]
    """`train`, `val` and `test`, or `all` for a folder without splits; each in the benchmark's order."""
    orphan_labels: list[Path]
    """Label files without an image."""
    root: Path | None = None
    """Where the data was found, inside any folders that an archive added."""
    also_read: frozenset[Path] = frozenset()
    """Files of the layout that belong to no sample, such as lists of splits."""

    @property
    def name(self) -> str:
        """Its folder's."""
        return self.folder.resolve().name

    @property
    def folder(self) -> Path:
        """The one that was given, or that a given YAML file describes."""
        return self.root if self.root and self.source.is_yaml else self.source.path

    def split(self, name: str) -> list[Sample]:
        """Its samples. An unknown name is an error that lists the others."""
        if name not in self.splits:
            raise HeatcountError(f"{self.source.path} has no '{name}' split. It has: {', '.join(self.splits)}.")
        return self.splits[name]

    def training(self) -> list[Sample]:
        """The images that may be learnt from: never validation or test data."""
        name = UNSPLIT if UNSPLIT in self.splits else "train"
        return self.split(name)

    def own_frames(self) -> list[Sample]:
        """What `adapt` may use of one camera: the training and validation images, and never the test images."""
        return self.training() + self.splits.get("val", [])

    def training_with_holdout(self) -> list[Sample]:
        """The training list as downloaded, so that `holdout` does not change which images a ratio labels."""
        held_out = self.splits["val"] if self.source.holdout else []
        return sorted(self.training() + held_out, key=lambda sample: benchmark_order(sample.id))

    def default_test_split(self) -> str:
        """`test`, else the split that is not for training: `val`, or that of a folder without splits."""
        return next((name for name in ("test", "val", UNSPLIT) if name in self.splits), "test")

    def files(self) -> set[Path]:
        """Every file that it reads."""
        samples = [sample for split in self.splits.values() for sample in split]
        own = {path for sample in samples for path in (sample.rgb, sample.thermal, sample.label_path) if path}
        return own | self.also_read

    @cached_property
    def unread(self) -> dict[Path, str]:
        """The files that look like images or labels but are not used, each with the reason."""
        return find_unread(self.folder, self.files() | set(self.orphan_labels))

    def warnings(self, samples: Sequence[Sample] = ()) -> list[InputWarning]:
        """One for each kind of file that was not read, and one if some of `samples` lack their partner."""
        warnings = []
        if orphans := self.orphan_labels:
            warnings.append(
                InputWarning("orphan_label", f"{len(orphans)} labels have no image; the first is {orphans[0]}.")
            )
        by_reason: dict[str, list[Path]] = defaultdict(list)
        for path, reason in self.unread.items():
            by_reason[reason].append(path)
        for reason, paths in by_reason.items():
            if len(paths) > 1:
                message = f"{paths[0]} and {len(paths) - 1} more like it were not read: {reason}."
            else:
                message = f"{paths[0]} was not read: {reason}."
            warnings.append(InputWarning("unread_file", message))
        if self.source.empty is None and (backgrounds := list(filter(is_background, samples))):
            message = (
                f"{len(backgrounds)} of {len(samples)} images have no label file, which in Ultralytics' layout means "
                "that nobody is in them. If they were not labelled, add the option empty=unlabeled."
            )
            warnings.append(InputWarning("backgrounds", message))
        lone = [sample for sample in samples if not (sample.rgb and sample.thermal)]
        if 0 < len(lone) < len(samples):
            message = f"{len(lone)} of {len(samples)} images have no partner; the first is {lone[0].frame_path}."
            warnings.append(InputWarning("unpaired", message))
        return warnings

    def check_labels(self, samples: list[Sample]) -> None:
        """Read the labels now, so that a fault or a doubt stops a long job before it starts."""
        labeled = [sample for sample in samples if sample.labeled]
        labels = [sample.label() for sample in labeled]
        doubtful = [sample.frame_path for sample, label in zip(labeled, labels, strict=True) if label.maybe_unlabeled]
        if doubtful and self.source.empty is None:
            raise empty_frames_question(doubtful, len(labeled), self.source)
        others = sorted({name for label in labels for name in label.other_classes})
        if others and not any(len(label.points) for label in labels):
            raise HeatcountError(
                f"The chosen images of {self.source.path} have no box of class "
                f"{' or '.join(self.source.box_classes)}, only: {', '.join(others)}. "
                f"Name the class that is people, with --person-class or as in {self.source.path}::class=NAME"
            )


def open_dataset(source: str | os.PathLike[str] | DataSource) -> Dataset:
    """`source` is the folder or Ultralytics' YAML file, with any options: `"RGBT-CC"`, or `"part_B::holdout=10"`.

    >>> dataset = open_dataset("scenes")
    >>> {name: len(samples) for name, samples in dataset.splits.items()}
    {'train': 4, 'test': 2}
    >>> open_dataset("scenes::rotate=90").split("test")[0].read().size
    (240, 320)
    """
    source = DataSource.parse(source)
    if not (source.is_yaml or source.path.is_dir()):
        hint = "Give the root of an unpacked data set"
        if "$" in str(source.path):
            hint = "Set the variable in it"
        raise HeatcountError(f"{source.path} is not a folder. {hint}.")
    root, found = find_listings(source)
    orphans = attach_tool_labels(found, root, source)
    listings = {name: listing for name, (_, listing) in found.items()}
    is_ultralytics = any(listing.is_ultralytics for listing in listings.values())
    splits = {}
    for name, by_id in make_samples(listings, source).items():
        if by_id:
            samples = [by_id[key] for key in sorted(by_id, key=benchmark_order)]
            splits[name] = with_empty_frames(samples, name, source, is_ultralytics, bool(orphans))
    if not splits:
        raise HeatcountError(f"The split lists of {source.path} are empty. List image names in them, or remove them.")
    if source.holdout:
        splits = _hold_out(splits, source.holdout, source.path)
    also_read: set[Path] = set()
    for listing in listings.values():
        orphans += [listing.labels[key][0] for key in sorted(listing.labels.keys() - listing.ids())]
        also_read |= listing.also_read
    layout = max(listings.values(), key=lambda listing: len(listing.labels)).layout
    return Dataset(source, layout, splits, orphans, root, frozenset(also_read))


def _hold_out(splits: dict[str, list[Sample]], every: int, path: Path) -> dict[str, list[Sample]]:
    pool = splits.get("train") or splits.get(UNSPLIT) or []
    # Starting half-way keeps clear of the positions that the 5% and 10% lists label.
    first = every // 2
    held_out = pool[first::every]
    if "val" in splits:
        raise HeatcountError(f"{path} has a validation split already. Leave out holdout={every}.")
    if not held_out:
        raise HeatcountError(f"{path} has too few training images. Leave out holdout={every}.")
    kept = [sample for position, sample in enumerate(pool) if position % every != first]
    others = {name: samples for name, samples in splits.items() if name == "test"}
    return {"train": kept, "val": held_out} | others
