"""MTCP (Zhu et al., TNNLS 2023): each round learns from labels and from the last round's pseudo-labels."""

import math
from collections.abc import Iterable
from itertools import pairwise
from typing import Any

import cv2
import numpy as np
import torch
from pydantic import PositiveInt
from torch import Tensor

from heatcount.errors import HeatcountError
from heatcount.imaging.pair import Pair
from heatcount.training.data.batches import Box, Step
from heatcount.training.losses.mtcp import MtcpLoss
from heatcount.training.methods.method import Method, PublishedFormOptions, frozen_copy
from heatcount.training.models.model import CountingModel

_MARGIN_CELLS = 10
_LEAST_CELLS = 4
_MOST_UNCERTAIN_LEVEL = 153


class MtcpOptions(PublishedFormOptions):
    """The weights of the terms are options of `MtcpLoss`."""

    rounds: PositiveInt = 3
    """The run's steps are divided among them. The first uses labels alone."""


class MtcpMethod(Method):
    """Restarts each round, labelled by the last one's best model."""

    Options = MtcpOptions
    uses_unlabeled = True
    unlabeled_loss = "pseudo_labels"
    architecture = "mtcp"
    loss: MtcpLoss
    options: MtcpOptions

    def __init__(self, model: CountingModel, loss: MtcpLoss, options: MtcpOptions) -> None:
        super().__init__(model, loss, options)
        self.start = frozen_copy(model)
        self.best_of_round = frozen_copy(model)
        self.labeller = frozen_copy(model)
        self.round = 0
        self.best_score = math.inf

    def forward(self, step: Step) -> dict[str, Tensor]:
        assert step.unlabeled is not None
        losses = self.supervised_losses(step)
        if self.round:
            pseudo = self.labeller.outputs(*step.unlabeled)
            losses["pseudo_labels"] = self.loss.unlabeled(self.student(*step.unlabeled), pseudo)
        return losses

    def stages(self, steps: int) -> list[range]:
        rounds = self.options.rounds
        if steps < rounds:
            raise HeatcountError(f"{steps} steps are too few for {rounds} rounds. Lower method_options.rounds.")
        boundaries = [steps * index // rounds for index in range(rounds + 1)]
        return [range(start, stop) for start, stop in pairwise(boundaries)]

    def after_validation(self, score: float) -> None:
        if score < self.best_score:
            self.best_score = score
            self.best_of_round.load_state_dict(self.kept.state_dict())

    def next_stage(self, labeled: Iterable[Pair]) -> None:
        was_validated = self.best_score < math.inf
        best = self.best_of_round if was_validated else self.kept
        self.labeller.load_state_dict(best.state_dict())
        for model in (self.student, self.teacher):
            model.load_state_dict(self.start.state_dict())
        self.round += 1
        self.best_score = math.inf
        self.hard_regions = [least_certain_region(self._confidence(pair), self.student.stride) for pair in labeled]

    def _confidence(self, pair: Pair) -> np.ndarray:
        device = next(self.labeller.parameters()).device
        images = (torch.tensor(image[None], device=device) for image in pair.filled())
        return self.labeller.outputs(*images).confidence[0, 0].cpu().numpy()

    def get_extra_state(self) -> dict[str, Any]:
        return {"round": self.round, "best_score": self.best_score, "hard_regions": self.hard_regions}

    def set_extra_state(self, state: dict[str, Any]) -> None:
        self.round = state["round"]
        self.best_score = state["best_score"]
        self.hard_regions = state["hard_regions"]


def least_certain_region(confidence: np.ndarray, stride: int) -> Box | None:
    """The box around the largest connected patch of doubt, away from the borders, unless it is tiny."""
    inner = confidence[_MARGIN_CELLS:-_MARGIN_CELLS, _MARGIN_CELLS:-_MARGIN_CELLS]
    uncertain = np.floor(255 * inner) <= _MOST_UNCERTAIN_LEVEL
    if not uncertain.any():
        return None
    patches = cv2.connectedComponentsWithStats(uncertain.astype(np.uint8), connectivity=8)[2][1:]
    left, top, width, height, _ = patches[patches[:, cv2.CC_STAT_AREA].argmax()].tolist()
    if min(width, height) < _LEAST_CELLS:
        return None
    return (left + _MARGIN_CELLS) * stride, (top + _MARGIN_CELLS) * stride, width * stride, height * stride
