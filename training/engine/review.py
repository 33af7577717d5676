"""Doubts about a finished run, which its falling loss would not show."""

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

from heatcount.data import Sample
from heatcount.data.sample import spread
from heatcount.imaging.reading import InputWarning
from heatcount.training.data.selection import Selection
from heatcount.training.engine.run_log import Record
from heatcount.training.methods.method import Method

_MOST_TRAINING_IMAGES = 32


def scored_sets(selection: Selection) -> dict[str, list[Sample]]:
    """The validation images. Without any, some that trained the model: they can show a failure, but not a success."""
    distinct = list(dict.fromkeys(selection.labeled))
    return selection.validation or {"training images": spread(distinct, _MOST_TRAINING_IMAGES)}


def damaged_images(damaged: Collection[Sample]) -> list[InputWarning]:
    """A warning of the unlabelled images that could not be read, if there were any."""
    if not damaged:
        return []
    first = min(sample.frame_path for sample in damaged)
    return [InputWarning("skipped_images", f"{len(damaged)} damaged unlabelled images were skipped, such as {first}.")]


def idle_unlabeled_images(method: Method, record: Record) -> list[InputWarning]:
    """A warning if the method's loss on them was always zero."""
    name = method.unlabeled_loss
    if name is None or any(means.get(name) for means in record.losses):
        return []
    message = (
        f"The unlabelled images taught nothing: their loss, {name}, was zero in every step. "
        "Train for longer, or use another --method."
    )
    return [InputWarning("unlabeled_loss_zero", message)]


def no_improvement(start: Mapping[str, Any], end: Mapping[str, Any], selection: Selection) -> list[InputWarning]:
    """`start` and `end` are results of `validate` on the `scored_sets`."""
    warnings = []
    if end["score"] >= start["score"]:
        errors = ", ".join(f"{scores['game'][0]:.2f} on {name}" for name, scores in start["sets"].items())
        outcome = "Keep using that one."
        if selection.validation:
            outcome = "The saved model is the starting one."
        message = f"The run ended no better than the model it started from, whose GAME(0) is {errors}. {outcome}"
        warnings.append(InputWarning("no_better_than_start", message))
    for name, counts in _counts_to_guess(selection).items():
        guess = float(np.median(counts))
        guess_error = float(np.abs(counts - guess).mean())
        error = end["sets"][name]["game"][0]
        if error >= guess_error:
            message = (
                f"On {name} the model is no better than a constant guess: its GAME(0) is {error:.2f}, and always "
                f"answering {guess:g} gives {guess_error:.2f}. Label more images, with both few and many people."
            )
            warnings.append(InputWarning("no_better_than_constant", message))
    return warnings


def _counts_to_guess(selection: Selection) -> dict[str, np.ndarray]:
    """Each set's true counts. No model beats a guess where all are alike, as in empty views, so other sets judge."""
    counts = {
        name: np.array([len(sample.points()) for sample in samples]) for name, samples in scored_sets(selection).items()
    }
    varied = {name: of_set for name, of_set in counts.items() if of_set.min() < of_set.max()}
    return varied or counts
