"""A data set: its splits, found from the folder as downloaded."""

import os
from dataclasses import dataclass
from pathlib import Path

from heatcount.data.folders import find_subfolder, subfolders
from heatcount.data.layouts import Listing, list_folder, make_samples
from heatcount.data.sample import Sample, benchmark_order
from heatcount.data.source import DataSource
from heatcount.data.tool_layouts import attach_tool_labels
from heatcount.errors import HeatcountError

UNSPLIT = "all"
_SPLIT_FOLDERS = {
    **dict.fromkeys(("train", "train_data", "training"), "train"),
    **dict.fromkeys(("val", "val_data", "valid", "validation"), "val"),
    **dict.fromkeys(("test", "test_data", "testing"), "test"),
}
_WRAPPER_DEPTH = 3


@dataclass(frozen=True)
class Dataset:
    source: DataSource
    layout: str
    splits: dict[str, list[Sample]]
    """`train`, `val` and `test`, or `all` for a folder without splits; each in the benchmark's order."""
    orphan_labels: list[Path]
    """Label files without an image."""
    root: Path | None = None
    """Where the data was found, inside any folders that an archive added."""

    @property
    def name(self) -> str:
        return self.source.path.resolve().name

    def split(self, name: str) -> list[Sample]:
        if name not in self.splits:
            raise HeatcountError(f"{self.source.path} has no '{name}' split. It has: {', '.join(self.splits)}.")
        return self.splits[name]

    def training(self) -> list[Sample]:
        """The images that may be learnt from: never validation or test data."""
        return self.split(UNSPLIT if UNSPLIT in self.splits else "train")

    def own_frames(self) -> list[Sample]:
        """What `adapt` may use of one camera: the training and validation images, and never the test images."""
        return self.training() + self.splits.get("val", [])

    def training_with_holdout(self) -> list[Sample]:
        """The training list as downloaded, so that `holdout` does not change which images a ratio labels."""
        held_out = self.splits["val"] if self.source.holdout else []
        return sorted(self.training() + held_out, key=lambda sample: benchmark_order(sample.id))

    def check_labels(self, samples: list[Sample]) -> None:
        """Read the labels now, so that a broken one or a wrong class name stops a long job before it starts."""
        labels = [sample.label() for sample in samples if sample.labeled]
        others = sorted({name for label in labels for name in label.other_classes})
        if others and not any(len(label.points) for label in labels):
            raise HeatcountError(
                f"The chosen images of {self.source.path} have no box of class "
                f"{' or '.join(self.source.box_classes)}, only: {', '.join(others)}. "
                f"Name the class that is people, as in {self.source.path}::class=NAME"
            )

    def default_test_split(self) -> str:
        return next(iter(self.splits)) if len(self.splits) == 1 and "train" not in self.splits else "test"


def open_dataset(source: str | os.PathLike[str] | DataSource) -> Dataset:
    source = DataSource.parse(source)
    if not source.path.is_dir():
        hint = "Set the variable in it" if "$" in str(source.path) else "Give the root of an unpacked data set"
        raise HeatcountError(f"{source.path} is not a folder. {hint}.")
    root, found = _find_listings(source)
    strays = attach_tool_labels(dict(found.values()), root, source)
    listings = {name: listing for name, (_, listing) in found.items()}
    splits = {
        name: [samples[key] for key in sorted(samples, key=benchmark_order)]
        for name, samples in make_samples(listings, source).items()
        if samples
    }
    if not splits:
        raise HeatcountError(f"The split lists of {source.path} are empty. List image names in them, or remove them.")
    if source.holdout:
        splits = _hold_out(splits, source.holdout, source.path)
    orphans = [
        listing.labels[key][0] for listing in listings.values() for key in sorted(listing.labels.keys() - listing.ids())
    ]
    layout = max(listings.values(), key=lambda listing: len(listing.labels)).layout
    return Dataset(source, layout, splits, orphans + strays, root)


def _find_listings(source: DataSource) -> tuple[Path, dict[str, tuple[Path, Listing]]]:
    """The data's root, and each split's folder and listing."""
    folder = source.path
    for _ in range(_WRAPPER_DEPTH):
        children = subfolders(folder)
        if listings := _split_listings(folder, source):
            return folder, listings
        if listing := list_folder(folder, source):
            return folder, {_SPLIT_FOLDERS.get(folder.resolve().name.lower(), UNSPLIT): (folder, listing)}
        # YOLO's and COCO's splits lie under images/.
        if (images := find_subfolder(folder, "images")) and (listings := _split_listings(images, source)):
            return folder, listings
        if (inner := find_subfolder(images, "default") or find_subfolder(folder, "obj_train_data")) and (
            listing := list_folder(inner, source)
        ):
            return folder, {UNSPLIT: (inner, listing)}
        if len(children) != 1:
            break
        # Archives often unpack into one more folder.
        folder = children[0]
    inside = f" Give one of the folders in it: {', '.join(child.name for child in children[:8])}." if children else ""
    raise HeatcountError(
        f"{folder} holds no data set in a layout that heatcount reads "
        f"(RGBT-CC, DroneRGBT, ShanghaiTech, UCF-QNRF, Pascal VOC, COCO, YOLO, CVAT, or a folder of images).{inside}"
    )


def _split_listings(folder: Path, source: DataSource) -> dict[str, tuple[Path, Listing]]:
    listings = {}
    for child in subfolders(folder):
        name = _SPLIT_FOLDERS.get(child.name.lower().removesuffix("2017"))
        if name and (listing := list_folder(child, source)):
            if name in listings:
                raise HeatcountError(f"{folder} has two folders for the '{name}' split. Rename or remove one.")
            listings[name] = child, listing
    return {name: listings[name] for name in ("train", "val", "test") if name in listings}


def _hold_out(splits: dict[str, list[Sample]], every: int, path: Path) -> dict[str, list[Sample]]:
    pool = splits.get("train") or splits.get(UNSPLIT) or []
    # Starting half-way keeps clear of the positions that the 5% and 10% lists label.
    held_out = pool[every // 2 :: every]
    if "val" in splits or not held_out:
        cause = "has a validation split already" if "val" in splits else "has too few training images"
        raise HeatcountError(f"{path} {cause}. Leave out holdout={every}.")
    kept = [sample for position, sample in enumerate(pool) if position % every != every // 2]
    return {"train": kept, "val": held_out} | ({"test": splits["test"]} if "test" in splits else {})
