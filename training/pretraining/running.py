"""Giving a network the stage of its own that it may need before it learns to count."""

import torch

from heatcount.data.sample import readable_pairs
from heatcount.training.engine import replicas
from heatcount.training.engine.context import RunContext
from heatcount.training.methods.method import Method
from heatcount.training.pretraining import StageContext, build_pretraining


def pretrain(method: Method, run: RunContext, device: torch.device) -> None:
    """The first process does the work, and the others copy its weights."""
    settings = run.settings
    stage = build_pretraining(settings.arch, settings.pretrain_options)
    if stage is None:
        return
    if replicas.is_first():
        unlabeled = [sample for sample, _ in readable_pairs(dict.fromkeys(run.selection.unlabeled))]
        samples = {sample.without_label() for sample in run.selection.labeled + unlabeled}
        context = StageContext(
            samples=sorted(samples, key=lambda sample: (sample.id, sample.frame_path)),
            state_path=run.folder.pretraining_state,
            device=device,
            seed=settings.seed,
            crop=settings.crop,
            counting_steps=run.total_steps,
            cache_mb=settings.cache_mb,
            save_every=settings.save_every,
        )
        stage.run(method.student, context)
    replicas.copy_from_first(method.student)
    method.teacher.load_state_dict(method.student.state_dict())
