"""Pseudo ground truth from a Gaussian process (Sindagi et al., ECCV 2020). A reconstruction: no code is published."""

import math
from typing import NamedTuple

import torch
from pydantic import Field, NonNegativeFloat, PositiveInt
from torch import Tensor
from torch.nn.functional import avg_pool2d

from heatcount.training.data.batches import Images, Step
from heatcount.training.engine import replicas
from heatcount.training.losses.grid import crop_sum, spread_points
from heatcount.training.losses.l2 import L2Loss
from heatcount.training.methods.gp_cells import cell_posterior, choose_cells
from heatcount.training.methods.masked_teacher import without_haze
from heatcount.training.methods.method import FormOptions, Method
from heatcount.training.methods.views import (
    View,
    blanked,
    hidden_blocks,
    random_view,
    resampled,
    shrunk,
    shrunk_density,
    statistics_kept,
)
from heatcount.training.models.frozen import is_features
from heatcount.training.models.model import CountingModel
from heatcount.training.models.whole_people import rounded

_NOISE = 1.0
# The rest are of the adapted form. It stores this many new cells, once in this many steps.
_NEW_CELLS = 64
_STEPS_BETWEEN_CELLS = 4
_HAZE = 0.3
# The student's view: its least side as a share of the crop's, and how much of it is blanked, in squares of what side.
_SMALLEST_VIEW = 0.54
_HIDDEN_SHARE = 0.25
_HIDDEN_BLOCK = 16


class GpOptions(FormOptions):
    """`weight` is that of the unlabelled loss. The published form regresses on the nearest `neighbours` crops."""

    weight: NonNegativeFloat = 0.6
    neighbours: PositiveInt = 16
    memory: PositiveInt = 128
    """How many of the latest labelled crops the published form stores."""
    cells: PositiveInt = 256
    """How many labelled cells the adapted form stores."""
    warmup: float = Field(0.2, ge=0, le=1)
    """The share of the run that uses labels alone."""


class Posterior(NamedTuple):
    """For each query: a flattened `[queries, cells]` density map, and its `[queries]` variance."""

    mean: Tensor
    variance: Tensor
    weight_sum: Tensor
    """Below 1, which biases the mean low."""


class GpMethod(Method):
    """The published form regresses whole crops' maps on their latents; the adapted form, single cells' errors."""

    Options = GpOptions
    uses_unlabeled = True
    unlabeled_loss = "gaussian_process"
    architecture = "gpnet"
    loss: L2Loss
    options: GpOptions

    def __init__(self, model: CountingModel, loss: L2Loss, options: GpOptions) -> None:
        super().__init__(model, loss, options)
        self.latents = torch.empty(0)
        self.maps = torch.empty(0)

    def forward(self, step: Step) -> dict[str, Tensor]:
        assert step.labeled is not None and step.unlabeled is not None
        density, latent = self.student.outputs(*step.labeled.images)
        stride = self.student.stride
        losses = {"supervised": self.loss(density, step.labeled.targets, stride)}
        maps = spread_points(step.labeled.targets, density.shape[2:], stride, self.loss.sigma)
        published = self.options.form == "published"
        if published:
            self.latents = self._remember(self.latents, latent, self.options.memory)
            self.maps = self._remember(self.maps, maps, self.options.memory)
        if step.progress <= self.options.warmup:
            return losses
        if published:
            unlabeled = self._crop_loss(step.unlabeled)
        else:
            if step.number % _STEPS_BETWEEN_CELLS == 0 or not len(self.latents):
                self._remember_cells(step.labeled.images, maps)
            unlabeled = self._cell_loss(step.unlabeled)
        return losses | {"gaussian_process": self.options.weight * unlabeled}

    def _crop_loss(self, images: Images) -> Tensor:
        density, latent = self.student.outputs(*images)
        guess = posterior(latent.flatten(1), self.latents, self.maps, self.options.neighbours)
        self.observations = {"gp_weight_sum": guess.weight_sum.mean().item()}
        return pseudo_label_loss(density.flatten(1), guess)

    def _remember_cells(self, images: Images, maps: Tensor) -> None:
        """The averaged model's latents, which change slowly enough to be compared across steps, and its errors.

        It knows the labelled crops by heart, so only another view of them shows how it errs on new images.
        """
        view, cells = self._distant_view(images, maps.shape[2])
        predicted, latent = self.teacher.outputs(*view.images)
        missed = shrunk_density(view.unflip(maps), cells) - predicted
        # Someone who is found one cell aside is not missed.
        missed_nearby = avg_pool2d(missed, 3, stride=1, padding=1)
        latents, errors = choose_cells(latent, predicted, missed_nearby, _NEW_CELLS)
        self.latents = self._remember(self.latents, latents, self.options.cells)
        self.maps = self._remember(self.maps, errors[:, None], self.options.cells)

    def _cell_loss(self, images: Images) -> Tensor:
        wanted, variance = self._corrected_maps(images)
        view, cells = self._distant_view(images, wanted.shape[2])
        hidden = hidden_blocks(view.images.rgb, _HIDDEN_SHARE, _HIDDEN_BLOCK)
        with statistics_kept(self.student):
            density = view.unflip(self.student(*blanked(view.images, hidden, self.student)))
        # As in the paper, the variance includes the noise. Without that, only the background would carry any weight.
        trust = resampled(1 / (variance + _NOISE), cells)
        error = density - shrunk_density(wanted, cells)
        return (trust * error).flatten(1).norm(dim=1).mean()

    def _corrected_maps(self, images: Images) -> tuple[Tensor, Tensor]:
        """The averaged model's maps as the process corrects them, in whole people, and the process's variance."""
        predicted, latent = self.teacher.outputs(*images)
        guess = cell_posterior(latent.permute(0, 2, 3, 1).flatten(0, 2), self.latents, self.maps[:, 0])
        near_people = without_haze(predicted, _HAZE) > 0
        wanted = rounded(((predicted + guess.mean.view_as(predicted)) * near_people).clamp(min=0))
        self.observations = {"gp_people": crop_sum(wanted).item(), "gp_variance": guess.variance.mean().item()}
        return wanted, guess.variance.view_as(predicted)

    def _distant_view(self, images: Images, own_cells: int) -> tuple[View, int]:
        """A varied view at a random smaller size, and the cells along its side. Few labelled images show a throng."""
        view = random_view(images)
        if is_features(images.rgb):
            return view, own_cells
        cells = int(torch.randint(math.ceil(_SMALLEST_VIEW * own_cells), own_cells + 1, ()))
        return View(shrunk(view.images, cells * self.student.stride), view.flipped), cells

    def _remember(self, stored: Tensor, batch: Tensor, most: int) -> Tensor:
        latest = replicas.gather_rows(batch.detach().flatten(1))
        return torch.cat([stored.to(latest.device), latest])[-most:]

    def get_extra_state(self) -> list[Tensor]:
        return [self.latents, self.maps]

    def set_extra_state(self, state: list[Tensor]) -> None:
        self.latents, self.maps = state


def posterior(queries: Tensor, latents: Tensor, maps: Tensor, neighbours: int) -> Posterior:
    """Under a cosine kernel, over each query's nearest stored rows. The mean is a target; the variance has gradient."""
    with torch.autocast(queries.device.type, enabled=False):
        queries = torch.nn.functional.normalize(queries, dim=1)
        latents = torch.nn.functional.normalize(latents, dim=1)
        similarity, nearest = (queries @ latents.T).topk(min(neighbours, len(latents)))
        kernel = (latents @ latents.T)[nearest[:, :, None], nearest[:, None, :]]
        covariance = kernel + _NOISE * torch.eye(kernel.shape[1], device=kernel.device)
        weights = torch.linalg.solve(covariance, similarity)
    mean = (weights.detach()[:, :, None] * maps[nearest]).sum(1)
    variance = 1 - (similarity * weights).sum(1) + _NOISE
    return Posterior(mean, variance, weights.detach().sum(1))


def pseudo_label_loss(density: Tensor, guess: Posterior) -> Tensor:
    """The distance of `[crops, cells]` maps to the posterior mean over its variance, plus the log of that variance."""
    distance = (density - guess.mean).norm(dim=1)
    return (distance / guess.variance + guess.variance.log()).mean()
