"""Many mixture density networks (Bishop, 1994) on one input, computed side by side.

Each has one tanh layer and models one channel's position, delta and delta-delta. They share no
weights: stacking only turns their first layers into one large matrix product. Frames are the last
axis throughout, so that every elementwise step runs along memory.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

import torch
from torch import Tensor

from p2a_plugin.core.onednn import product, tanh_of_product

ORDERS = 3
# A logit, three means and the logs of three standard deviations.
OUTPUTS_A_COMPONENT = 1 + 2 * ORDERS
_LOG_ROOT_TWO_PI = math.log(2 * math.pi) / 2


@dataclass(frozen=True)
class Density:
    """Mixtures of diagonal Gaussians."""

    log_weights: Tensor  # [networks, mixtures, frames]
    means: Tensor  # [networks, mixtures, 3, frames]
    log_stds: Tensor  # like means

    @classmethod
    def from_outputs(cls, outputs: Tensor) -> "Density":
        """Split the networks' outputs [networks, mixtures * 7, frames]."""
        components = outputs.unflatten(1, (-1, OUTPUTS_A_COMPONENT))
        logits, means, log_stds = components.split([1, ORDERS, ORDERS], 2)
        return cls(logits.squeeze(2).log_softmax(1), means, log_stds)

    def log_likelihood(self, targets: Tensor) -> Tensor:
        """Return [networks, frames] for targets [networks, 3, frames]. NaNs are integrated out."""
        known = (~targets.isnan()).to(targets.dtype)[:, None]
        # Masked before the exponential, so that an unknown target can never overflow it.
        log_stds = self.log_stds * known
        scores = (targets.nan_to_num()[:, None] - self.means) * (known * (-log_stds).exp())
        costs = torch.addcmul(log_stds, scores, scores, value=0.5).sum(2)
        return (self.log_weights - costs).logsumexp(1) - _LOG_ROOT_TWO_PI * known.sum((1, 2))

    def position_moments(self) -> tuple[Tensor, Tensor]:
        """Return the position's mean and standard deviation, each [networks, frames]."""
        weights, means = self.log_weights.exp(), self.means[:, :, 0]
        mean = (weights * means).sum(1, keepdim=True)
        spreads = (2 * self.log_stds[:, :, 0]).exp() + (means - mean).square()
        return mean[:, 0], (weights * spreads).sum(1).sqrt()


@dataclass(frozen=True)
class Stack:
    """The weights of several networks. Last columns are biases, and unused output rows are 0."""

    hidden: Tensor  # [networks, units, inputs + 1]
    output: Tensor  # [networks, most mixtures * 7, units + 1]
    mixtures: Sequence[int]  # of each network

    @property
    def tensors(self) -> tuple[Tensor, Tensor]:
        return self.hidden, self.output

    def blank(self) -> "Stack":
        return Stack(torch.empty_like(self.hidden), torch.empty_like(self.output), self.mixtures)

    def select(self, rows: Sequence[int]) -> "Stack":
        if list(rows) == list(range(len(self.mixtures))):
            return self
        mixtures = [self.mixtures[row] for row in rows]
        return Stack(self.hidden[list(rows)], self.output[list(rows)], mixtures)

    @torch.no_grad()
    def outputs(self, inputs: Tensor) -> list[Tensor]:
        """Return what `Density.from_outputs` takes, for each run of networks of one size.

        `inputs` is [frames, inputs + 1], and ends in a column of ones.
        """
        return [self._forward(rows, width, inputs)[1] for rows, width in self._runs()]

    @torch.no_grad()
    def losses(
        self, inputs: Tensor, targets: Tensor, gradient: "Stack | None" = None, weight: float = 1
    ) -> Tensor:
        """Return `weight` times each network's negative log likelihood of [networks, 3, frames].

        Float64 [networks]. Its gradient is added to `gradient`, if that is given.
        """
        losses = []
        for rows, width in self._runs():
            activity, outputs = self._forward(rows, width, inputs)
            with torch.set_grad_enabled(gradient is not None):
                density = Density.from_outputs(outputs.requires_grad_())
                likelihoods = density.log_likelihood(targets[rows])
                losses.append(-weight * likelihoods.sum(1, dtype=torch.float64))
            if gradient is None:
                continue
            (d_outputs,) = torch.autograd.grad(losses[-1], outputs, torch.ones_like(losses[-1]))
            gradient.output[rows, :width, :-1] += d_outputs @ activity.mT
            gradient.output[rows, :width, -1] += d_outputs.sum(2)
            d_sums = self.output[rows, :width, :-1].mT @ d_outputs
            torch.ops.aten.tanh_backward(d_sums, activity, grad_input=d_sums)
            gradient.hidden[rows].flatten(0, 1).add_(product(d_sums.flatten(0, 1), inputs))
        return torch.cat(losses)

    def _forward(self, rows: slice, width: int, inputs: Tensor) -> tuple[Tensor, Tensor]:
        hidden, output = self.hidden[rows], self.output[rows, :width]
        activity = tanh_of_product(hidden.flatten(0, 1), inputs.T).unflatten(0, hidden.shape[:2])
        return activity, torch.baddbmm(output[..., -1:], output[..., :-1], activity)

    def _runs(self) -> Iterator[tuple[slice, int]]:
        """Yield the rows of neighbouring networks of one size, and their number of outputs."""
        start = 0
        for mixtures, run in groupby(self.mixtures):
            count = len(list(run))
            yield slice(start, start + count), mixtures * OUTPUTS_A_COMPONENT
            start += count
