"""The user's images that an export calibrates and is checked on. Test data is never among them."""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from heatcount.console import notify
from heatcount.data import DataSource, Sample, open_dataset
from heatcount.data.sample import spread
from heatcount.errors import HeatcountError
from heatcount.export.graphs import Batch
from heatcount.imaging.pair import Pair
from heatcount.inference.input_size import padded, shrunk
from heatcount.inference.metadata import ModelMetadata

Sources = Sequence[str | os.PathLike[str] | DataSource]

_CHECKED_IMAGES = 8


@dataclass(frozen=True)
class ExportImages:
    """The samples that give a quantized model its ranges, that compare it with PyTorch, and that score it."""

    calibrating: list[Sample]
    checking: list[Sample]
    """Other training images, where there are enough."""
    scoring: list[Sample]
    """Labelled: from the validation split, or else those of `checking`."""

    @classmethod
    def choose(cls, sources: Sources, wanted: int) -> "ExportImages":
        """`wanted` is for each data set."""
        images = cls([], [], [])
        for source in sources:
            dataset = open_dataset(source)
            samples = dataset.training()
            calibrating = spread(samples, wanted)
            others = [sample for sample in samples if sample not in calibrating]
            candidates = others if len(others) >= _CHECKED_IMAGES else samples
            checking = spread(candidates, _CHECKED_IMAGES)
            held_out = [sample for sample in dataset.splits.get("val", ()) if sample.labeled]
            scoring = spread(held_out, wanted) or [sample for sample in checking if sample.labeled]
            try:
                dataset.check_labels(scoring)
            except HeatcountError as error:
                notify(f"Warning: the change in GAME leaves {dataset.name} out. {error}")
                scoring = []
            images.calibrating.extend(calibrating)
            images.checking.extend(checking)
            images.scoring.extend(scoring)
        return images


def calibration_batches(pairs: Iterable[Pair], metadata: ModelMetadata) -> Iterator[Batch]:
    """Each pair, and each of its images alone: the ranges must hold when a camera is absent."""
    for pair in pairs:
        resized = shrunk(pair, metadata)
        variants = [resized]
        if resized.rgb is not None and resized.thermal is not None:
            variants += [Pair(resized.rgb, None), Pair(None, resized.thermal)]
        elif metadata.takes_lone_images:
            # Such a graph gets any lone image as `rgb`. An input that calibration saw only as black would stay black.
            variants.append(Pair(resized.thermal, resized.rgb))
        for variant in variants:
            rgb, thermal = padded(variant, metadata)
            yield rgb[None], thermal[None]
