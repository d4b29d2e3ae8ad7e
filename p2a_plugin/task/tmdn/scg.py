"""Scaled conjugate gradients, for many independent problems at once.

Møller, "A scaled conjugate gradient algorithm for fast supervised learning", Neural Networks, 1993.
"""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import torch
from torch import Tensor

# From some rows of each parameter, and which rows they are, to their losses and gradients.
type Objective = Callable[[list[Tensor], list[int]], tuple[Tensor, Sequence[Tensor]]]

_FIRST_SCALE = 1e-6
_SCALE_RANGE = 1e-15, 1e30
# One wild trial would otherwise raise the scale by more than a hundred good steps can undo.
_WORST_AGREEMENT = -30.0


class SCG(torch.optim.Optimizer):
    """Row n of every parameter belongs to problem n, which has its own step and its own scale."""

    def __init__(self, params: Iterable[Tensor]) -> None:
        self._parameters = [tensor for tensor in params if tensor.requires_grad]
        super().__init__(self._parameters, {})
        weights = _join(self._parameters)
        self._gradient, self._direction = torch.zeros_like(weights), torch.zeros_like(weights)
        numbers = weights.new_zeros(4, len(weights), dtype=torch.float64)
        # The curvature is along the direction, and NaN until it has been measured there.
        self.losses, self._scale, self._curvature, self._steps = numbers.unbind()
        self._scale += _FIRST_SCALE

    @torch.no_grad()
    def restart(self, objective: Objective, rows: list[int]) -> None:
        """Forget the direction. Call this first, and whenever the objective changes."""
        weights = _join(self._parameters)[rows]
        self.losses[rows], gradient = self._evaluate(objective, weights, rows)
        self._gradient[rows], self._direction[rows] = gradient, -gradient
        self._curvature[rows], self._steps[rows] = torch.nan, 0

    @torch.no_grad()
    def update(self, objective: Objective, rows: list[int]) -> None:
        """Try one step for each of `rows`, and take it if it does not raise that row's loss."""
        weights = _join(self._parameters)
        self._measure_curvature(objective, weights, rows)
        gradient, direction = self._gradient[rows], self._direction[rows]
        curvature, scale = self._curvature[rows], self._scale[rows]
        scale = torch.where(curvature + scale > 0, scale, -2 * curvature)
        slope = -_dot(direction, gradient)
        step = (slope / ((curvature + scale) * _dot(direction, direction))).nan_to_num(0, 0, 0)
        trial = weights[rows] + _times(step, direction)
        losses, new_gradient = self._evaluate(objective, trial, rows)

        # The fall of the loss, as a share of what the quadratic model promised.
        agreement = 2 * (self.losses[rows] - losses) / (step * slope)
        usable = agreement.isfinite() & _dot(new_gradient, new_gradient).isfinite()
        agreement = agreement.where(usable, _WORST_AGREEMENT).clamp(min=_WORST_AGREEMENT)
        raised = scale + (curvature + scale) * (1 - agreement)
        scale = torch.where(
            agreement < 0.25, raised, torch.where(agreement < 0.75, scale, scale / 4)
        )
        self._scale[rows] = scale.clamp(*_SCALE_RANGE)

        conjugate = _times(_dot(new_gradient, new_gradient - gradient) / slope, direction)
        direction = conjugate - new_gradient
        cycle_ends = (self._steps[rows] + 1) % weights.shape[1] == 0
        afresh = cycle_ends | (_dot(direction, new_gradient) >= 0)
        direction = torch.where(afresh[:, None], -new_gradient, direction)

        taken = agreement >= 0
        moved = torch.tensor(rows, device=taken.device)[taken]
        for parameter, values in zip(self._parameters, self._split(trial[taken]), strict=True):
            parameter[moved] = values
        self._gradient[moved], self._direction[moved] = new_gradient[taken], direction[taken]
        self.losses[moved], self._curvature[moved] = losses[taken], torch.nan
        self._steps[moved] += 1

    def state_dict(self) -> dict[str, Any]:
        # torch's own would come back with every tensor in the parameters' precision.
        names = "_gradient", "_direction", "losses", "_scale", "_curvature", "_steps"
        return {name: getattr(self, name) for name in names}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        for name, tensor in self.state_dict().items():
            tensor.copy_(state_dict[name])

    def _measure_curvature(self, objective: Objective, weights: Tensor, rows: list[int]) -> None:
        """Measure the curvature along each new direction, from the gradient a short way along."""
        unknown = self._curvature.isnan().tolist()
        if not (rows := [row for row in rows if unknown[row]]):
            return
        direction = self._direction[rows]
        length = _dot(direction, direction).sqrt()
        # Møller's 1e-4 would drown in the rounding of 40,000 weights in float32.
        distance = torch.finfo(weights.dtype).eps ** (1 / 3)
        nearby = weights[rows] + _times((distance / length).nan_to_num(0, 0, 0), direction)
        change = self._evaluate(objective, nearby, rows)[1] - self._gradient[rows]
        self._curvature[rows] = (_dot(direction, change) / (length * distance)).nan_to_num(0, 0, 0)

    def _evaluate(
        self, objective: Objective, weights: Tensor, rows: list[int]
    ) -> tuple[Tensor, Tensor]:
        losses, gradients = objective(self._split(weights), rows)
        return losses.double(), _join(gradients)

    def _split(self, weights: Tensor) -> list[Tensor]:
        parts = weights.split([tensor[0].numel() for tensor in self._parameters], 1)
        pairs = zip(parts, self._parameters, strict=True)
        return [part.unflatten(1, tensor.shape[1:]).contiguous() for part, tensor in pairs]


def _join(tensors: Sequence[Tensor]) -> Tensor:
    return torch.cat([tensor.detach().flatten(1) for tensor in tensors], 1)


def _dot(a: Tensor, b: Tensor) -> Tensor:
    return (a * b).sum(1, dtype=torch.float64)


def _times(factors: Tensor, rows: Tensor) -> Tensor:
    return factors.to(rows.dtype)[:, None] * rows
