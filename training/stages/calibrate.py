"""The stage `calibrate`: a model's 90% interval, from cameras that did not train it."""

from collections import defaultdict
from pathlib import Path

import onnx
from pydantic import Field, PositiveInt

from heatcount.console import notify, tracked
from heatcount.data import DataSource, Sample, open_dataset
from heatcount.data.sample import spread
from heatcount.errors import HeatcountError
from heatcount.files import write_bytes
from heatcount.imaging.pixels import ModalityChoice
from heatcount.inference.counter import Counter
from heatcount.inference.intervals import IntervalRule
from heatcount.inference.runtimes.interface import RUN_MODEL_NAME
from heatcount.scoring.evaluation import count_and_score
from heatcount.scoring.metrics import ImageScore
from heatcount.training.augment.robust import DAYLIGHT
from heatcount.training.checkpoint import find_checkpoint, load_checkpoint, save_checkpoint
from heatcount.training.data.feature_cache import FeatureCache
from heatcount.training.runtimes.pytorch import exact_counter, resolve_device
from heatcount.training.stages.stage import Stage, StageContext


class Calibrate(Stage):
    """Copies `model` with a new interval. For each modality, it is that of the camera which needs the widest."""

    model: str
    """A checkpoint or an ONNX file."""
    cameras: list[DataSource] = Field(min_length=1)
    """A data set for each. All its labelled frames are used, except those of its test split."""
    most_frames: PositiveInt = 1000
    """Of each camera, evenly spaced."""

    def run(self, context: StageContext) -> Path:
        cache = FeatureCache(context.cache_dir) if context.cache_dir else None
        is_exported = self.model.endswith(".onnx")
        path = Path(self.model) if is_exported else find_checkpoint(self.model)
        counter = exact_counter(path, resolve_device(context.device), cache)
        rules: dict[ModalityChoice, list[IntervalRule]] = defaultdict(list)
        for camera in self.cameras:
            by_modality = _scores_by_modality(counter, camera, self.most_frames)
            if not any(IntervalRule.calibrated(scores) for scores in by_modality.values()):
                frames = max(len(scores) for scores in by_modality.values())
                raise HeatcountError(f"{camera.path} has {frames} labelled frames. An interval needs nine.")
            for modality, scores in by_modality.items():
                rule = IntervalRule.calibrated(scores)
                if rule is None:
                    notify(f"{camera.path.name}, {modality}: {len(scores)} frames are too few, and are left out.")
                    continue
                notify(f"{camera.path.name}, {modality}: the interval's factor is {rule.factor:.2f}.")
                rules[modality].append(rule)
        metadata = counter.metadata.model_copy(update={"interval": _widest(rules)})
        if is_exported:
            graph = onnx.load(path)
            onnx.helper.set_model_props(graph, metadata.as_properties())
            out = context.folder / "model.onnx"
            write_bytes(out, graph.SerializeToString())
        else:
            out = context.folder / RUN_MODEL_NAME
            save_checkpoint(load_checkpoint(path), out, metadata)
        return out


def _scores_by_modality(counter: Counter, camera: DataSource, most: int) -> dict[ModalityChoice, list[ImageScore]]:
    dataset = open_dataset(camera)
    frames = [sample for name, split in dataset.splits.items() if name != "test" for sample in split]
    labeled = spread([sample for sample in frames if sample.labeled], most)
    if not labeled:
        raise HeatcountError(f"{camera.path} has no labelled frames outside its test split.")
    dataset.check_labels(labeled)
    scores = defaultdict(list)
    for sample in tracked(labeled, f"Counting {dataset.name}"):
        for modality in _modalities(sample):
            score, _ = count_and_score(counter, sample, modality, "exact")
            scores[modality].append(score)
    return scores


def _modalities(sample: Sample) -> list[ModalityChoice]:
    """A pair also stands for a camera that has only one of its images, but not for a visible one in the dark."""
    pair = sample.read()
    if pair.rgb is None:
        return ["thermal"]
    if pair.thermal is None:
        return ["rgb"]
    if pair.rgb.mean() > DAYLIGHT:
        return ["both", "rgb", "thermal"]
    return ["both", "thermal"]


def _widest(rules: dict[ModalityChoice, list[IntervalRule]]) -> IntervalRule:
    """A modality that no camera has gets the widest of all."""
    factors = {modality: max(rule.factor for rule in own) for modality, own in rules.items()}
    every = [rule for own in rules.values() for rule in own]
    images = sum(rule.images for rule in every)
    return every[0].model_copy(update={"factor": max(factors.values()), "by_modality": factors, "images": images})
