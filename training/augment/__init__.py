"""Augmentations by name: each makes one training crop from a pair and its points."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from pydantic import BaseModel, ValidationError

from heatcount.errors import invalid_fields, unknown_choice
from heatcount.imaging.pair import Pair
from heatcount.training.augment.benchmark import BenchmarkAugmentation
from heatcount.training.augment.mosaic import MosaicAugmentation
from heatcount.training.augment.robust import RobustAugmentation
from heatcount.training.data.batches import Crop

Augmentation = Callable[[Pair, np.ndarray, int, np.random.Generator], Crop]

AUGMENTATIONS: dict[str, type[BaseModel]] = {
    "robust": RobustAugmentation,
    "benchmark": BenchmarkAugmentation,
    "mosaic": MosaicAugmentation,
}


def build_augmentation(name: str, options: Mapping[str, Any]) -> Any:
    """The `Augmentation` called `name`, with its defaults for the options that are not given."""
    if name not in AUGMENTATIONS:
        raise unknown_choice("augmentation", name, AUGMENTATIONS)
    try:
        return AUGMENTATIONS[name].model_validate(dict(options))
    except ValidationError as error:
        raise invalid_fields(f"Options of the {name} augmentation", error) from error
