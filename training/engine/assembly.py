"""Building a run's method and its stream of batches from resolved settings."""

from typing import Any

import torch

from heatcount.errors import HeatcountError
from heatcount.inference.metadata import FORMAT_VERSION, ModelMetadata
from heatcount.training.augment import build_augmentation
from heatcount.training.augment.robust import RobustAugmentation
from heatcount.training.checkpoint import load_checkpoint
from heatcount.training.config.removed_forms import migrated
from heatcount.training.config.resolve import resolve_method_options
from heatcount.training.config.settings import ResolvedSettings
from heatcount.training.data.feature_cache import FeatureCache
from heatcount.training.data.feature_loading import FeatureSteps
from heatcount.training.data.loading import SampleCache, Steps
from heatcount.training.data.selection import Selection
from heatcount.training.engine import replicas
from heatcount.training.engine.run_folder import RunFolder
from heatcount.training.losses import build_loss
from heatcount.training.methods.method import Method
from heatcount.training.methods.registry import method_class
from heatcount.training.models.backbones import BackboneWeights
from heatcount.training.models.model import CountingModel, build_model, has_frozen_backbone


def build_method(
    settings: ResolvedSettings, selection: Selection, resuming: bool, saved: ModelMetadata | None = None
) -> Method:
    """Around the starting model. `saved` is that model's metadata, from a resumed run's state."""
    kind = method_class(settings.method)
    if kind.uses_unlabeled and not kind.unlabeled_stream(selection.labeled, selection.unlabeled):
        raise HeatcountError(
            f"{settings.method} needs unlabelled images, and every image is labelled. "
            "Hide some labels with --labeled 10%, add --unlabeled DIR, or use --method supervised."
        )
    model = _resumed_model(settings, saved) if resuming else _starting_model(settings)
    if settings.crop % model.stride:
        below = settings.crop // model.stride * model.stride
        raise HeatcountError(f"--crop {settings.crop} is not a multiple of the stride, {model.stride}. Use {below}.")
    if settings.backbone_rate == 0:
        for parameter in model.network.backbone_parameters():
            parameter.requires_grad_(False)
    model.to(memory_format=torch.channels_last)
    options = resolve_method_options(migrated(settings))
    return kind(model, build_loss(settings.loss, settings.loss_options), options)


def build_steps(settings: ResolvedSettings, selection: Selection, method: Method, workers: int) -> Steps:
    """Crops of pixels, or of cached features where the backbone is frozen."""
    batch_size = settings.batch_size * replicas.count()
    unlabeled = method.unlabeled_stream(selection.labeled, selection.unlabeled)
    schedule = method.schedule(len(selection.labeled), len(unlabeled), batch_size, settings.seed)
    metadata = method.student.metadata
    cache_bytes = settings.cache_mb * 2**20 // max(workers, 1)
    cache = SampleCache(
        metadata.preprocessing.max_side, cache_bytes, settings.working_side, metadata.needs_full_contrast
    )
    augment = build_augmentation(settings.augment, settings.augment_options)
    # Methods that make views of unlabelled crops can do so on a transformer's features only.
    learns_head_alone = settings.backbone_rate == 0 and not method.uses_unlabeled
    has_fixed_features = method.student.network.frozen_backbone or learns_head_alone
    cached = has_fixed_features and isinstance(augment, RobustAugmentation) and settings.views != 0
    kind = FeatureSteps if cached else Steps
    return kind(selection.labeled, unlabeled, schedule, augment, cache, settings.crop, settings.seed)


def feature_cache(settings: ResolvedSettings, folder: RunFolder) -> FeatureCache:
    """The run's own, unless its settings name a shared one."""
    return FeatureCache(settings.cache_dir or folder.features, bfloat16=settings.precision == "bf16-mixed")


def _starting_model(settings: ResolvedSettings) -> CountingModel:
    if settings.init:
        return _for_this_run(load_checkpoint(settings.init, settings.backbone_weights), settings)
    weights = settings.backbone_weights or settings.pretrained
    return _for_this_run(build_model(settings.arch, settings.arch_options, weights, settings.max_side), settings)


def _resumed_model(settings: ResolvedSettings, saved: ModelMetadata | None) -> CountingModel:
    """Its weights are in the saved state, so it needs neither the hub nor the `init` file. A frozen backbone is not."""
    weights: BackboneWeights = False
    if has_frozen_backbone(settings.arch, settings.arch_options):
        is_pretrained = settings.pretrained
        if saved and saved.backbone:
            is_pretrained = saved.backbone.pretrained
        weights = settings.backbone_weights or is_pretrained
    model = build_model(settings.arch, settings.arch_options, weights, settings.max_side)
    if saved:
        # The backbone that was found here is checked against the saved one later.
        model = CountingModel(model.network, saved.model_copy(update={"backbone": model.metadata.backbone}))
    return _for_this_run(model, settings)


def _for_this_run(model: CountingModel, settings: ResolvedSettings) -> CountingModel:
    ranges = {source.thermal_range for source in settings.data}
    thermal_range = ranges.pop() if len(ranges) == 1 else None
    # The starting model's `person_sizes` do not carry over: a loss on points alone lets its sense of size drift.
    used = {
        "max_side": settings.max_side,
        "thermal_range": thermal_range,
        "person_sizes": settings.person_sizes,
        "working_side": settings.working_side,
    }
    changes: dict[str, Any] = {"preprocessing": model.metadata.preprocessing.model_copy(update=used), "interval": None}
    if settings.person_sizes or settings.working_side:
        changes["format_version"] = FORMAT_VERSION
    model.metadata = model.metadata.model_copy(update=changes)
    return model
