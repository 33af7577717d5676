"""Building a run's method and its stream of batches from resolved settings."""

import torch

from heatcount.errors import HeatcountError
from heatcount.training import replicas
from heatcount.training.augment import build_augmentation
from heatcount.training.augment.robust import RobustAugmentation
from heatcount.training.checkpoint import load_checkpoint
from heatcount.training.feature_cache import FeatureCache
from heatcount.training.feature_loading import FeatureSteps
from heatcount.training.loading import SampleCache, Steps
from heatcount.training.losses import build_loss
from heatcount.training.methods.method import Method
from heatcount.training.methods.registry import method_class
from heatcount.training.models.model import CountingModel, build_model, has_frozen_backbone
from heatcount.training.resolve import resolve_method_options
from heatcount.training.run_folder import RunFolder
from heatcount.training.selection import Selection
from heatcount.training.settings import Settings


def build_method(settings: Settings, selection: Selection, resuming: bool) -> Method:
    kind = method_class(settings.method or "")
    if kind.uses_unlabeled and not kind.unlabeled_stream(selection.labeled, selection.unlabeled):
        raise HeatcountError(
            f"{settings.method} needs unlabelled images, and every image is labelled. "
            "Hide some labels with --labeled 10%, add --unlabeled DIR, or use --method supervised."
        )
    model = _starting_model(settings, resuming)
    if settings.crop % model.stride:
        below = settings.crop // model.stride * model.stride
        raise HeatcountError(f"--crop {settings.crop} is not a multiple of the stride, {model.stride}. Use {below}.")
    model.to(memory_format=torch.channels_last)
    return kind(model, build_loss(settings.loss or "", settings.loss_options), resolve_method_options(settings))


def build_steps(settings: Settings, selection: Selection, method: Method, workers: int) -> Steps:
    batch_size = settings.batch_size * replicas.count()
    unlabeled = method.unlabeled_stream(selection.labeled, selection.unlabeled)
    schedule = method.schedule(len(selection.labeled), len(unlabeled), batch_size, settings.seed)
    max_side = method.student.metadata.preprocessing.max_side
    cache = SampleCache(max_side, settings.cache_mb * 2**20 // max(workers, 1))
    augment = build_augmentation(settings.augment, settings.augment_options)
    cached = method.student.network.frozen_backbone and isinstance(augment, RobustAugmentation) and settings.views != 0
    kind = FeatureSteps if cached else Steps
    return kind(selection.labeled, unlabeled, schedule, augment, cache, settings.crop, settings.seed)


def feature_cache(settings: Settings, folder: RunFolder) -> FeatureCache:
    return FeatureCache(settings.cache_dir or folder.features, bfloat16=settings.precision == "bf16-mixed")


def _starting_model(settings: Settings, resuming: bool) -> CountingModel:
    assert settings.arch is not None and settings.max_side is not None
    model = load_checkpoint(settings.init, settings.backbone_weights) if settings.init else None
    if model is None or (resuming and model.metadata.options != settings.arch_options):
        # A resumed run has its weights in the saved state, and needs neither the hub nor the same bundled model.
        # Only a frozen backbone is not in that state.
        is_saved = resuming and not has_frozen_backbone(settings.arch, settings.arch_options)
        weights = False if is_saved else settings.backbone_weights or settings.pretrained
        model = build_model(settings.arch, settings.arch_options, weights, settings.max_side)
    ranges = {source.thermal_range for source in settings.data}
    used = {"max_side": settings.max_side, "thermal_range": ranges.pop() if len(ranges) == 1 else None}
    preprocessing = model.metadata.preprocessing.model_copy(update=used)
    model.metadata = model.metadata.model_copy(update={"preprocessing": preprocessing, "interval": None})
    return model
