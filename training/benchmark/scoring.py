"""Scoring one trained model, with all that a report needs later, so that it needs neither data nor model."""

from typing import Any

from heatcount.console import tracked
from heatcount.data import Sample
from heatcount.data.sample import spread
from heatcount.data.synthetic import is_synthetic
from heatcount.imaging.pixels import resize
from heatcount.inference.counter import Counter
from heatcount.scoring.evaluation import evaluate
from heatcount.scoring.metrics import Protocol
from heatcount.training.provenance import data_fingerprint, environment

_EXAMPLES = 4
_THUMBNAIL_WIDTH = 320
_DECIMALS = 4


def score_model(counter: Counter, samples: list[Sample], protocol: Protocol) -> dict[str, Any]:
    """The JSON of `evaluate` on labelled samples, with each image's GAME(0) and the `provenance`."""
    result = evaluate(counter, tracked(samples, "Counting"), protocol=protocol)
    training = counter.metadata.training
    provenance = {
        "architecture": counter.metadata.architecture,
        "options": counter.metadata.options,
        "trained_with": training.get("environment"),
        "plugins": training.get("plugins", []),
        "scored_with": environment(),
        "labeled_fingerprints": [dataset["fingerprint"] for dataset in training.get("datasets", [])],
        "scored_fingerprint": data_fingerprint(samples),
    }
    synthetic = is_synthetic(samples[0].frame_path.parent)
    errors = [round(score.game[0], _DECIMALS) for score in result.scores]
    return result.as_json() | {"errors": errors, "synthetic": synthetic, "provenance": provenance}


def example_maps(counter: Counter, samples: list[Sample]) -> dict[str, Any]:
    """A few thumbnails with their points and density maps, from the emptiest image to the fullest."""
    chosen = spread(sorted(samples, key=lambda sample: len(sample.points())), _EXAMPLES)
    arrays: dict[str, Any] = {"ids": [sample.id for sample in chosen]}
    for index, sample in enumerate(chosen):
        pair = sample.read()
        height = max(1, round(_THUMBNAIL_WIDTH * pair.size[1] / pair.size[0]))
        arrays[f"image{index}"] = resize(pair.frame, _THUMBNAIL_WIDTH, height)
        arrays[f"points{index}"] = sample.points() / pair.size
        arrays[f"density{index}"] = counter.count_pair(pair).density
    return arrays
