"""Trajectory mixture density networks from speech to articulators.

Richmond, "Preliminary inversion mapping results with a new EMA corpus", Interspeech 2009.
"""

import math
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn

from p2a_plugin.core.errors import UserError
from p2a_plugin.core.low_pass import low_pass
from p2a_plugin.core.records import Prediction
from p2a_plugin.models.network import Network, check_count
from p2a_plugin.models.spec import ModelSpec
from p2a_plugin.models.tmdn.frames import Frames
from p2a_plugin.models.tmdn.generation import generate
from p2a_plugin.models.tmdn.mdn import ORDERS, OUTPUTS_A_COMPONENT, Density, Stack

PAPER_CONTEXT = (-9, -7, -5, -3, -1, 1, 3, 5, 7, 9)
# The standard deviation of every normalised target.
_TARGET_STD = 0.25
_SMALLEST_SCALE = 1e-6


class TMDN(Network):
    """One network for each number of `mixtures` and each channel, in that order.

    Each takes the speech frames at the offsets in `context`, and has `units` tanh units.
    """

    trainer = "p2a_plugin.task.tmdn.trainer:TMDNTrainer"

    # What divides each channel's position, delta and delta-delta into a target.
    scales: Tensor
    # For each channel: a place in `mixtures`, and the cut-off of the low-pass baseline.
    chosen: Tensor
    cutoff_hz: Tensor

    def __init__(
        self,
        num_channels: int,
        num_features: int,
        mixtures: Sequence[int] = (1, 2, 4),
        units: int = 100,
        context: Sequence[int] = PAPER_CONTEXT,
    ) -> None:
        super().__init__()
        _check(mixtures, units, context)
        self.num_channels, self.mixtures, self.context = num_channels, sorted(mixtures), context
        networks = [(count, channel) for count in self.mixtures for channel in range(num_channels)]
        self.mixtures_of, self.channel_of = map(list, zip(*networks, strict=True))

        hidden = torch.empty(len(networks), units, len(context) * num_features + 1)
        output = torch.zeros(len(networks), max(mixtures) * OUTPUTS_A_COMPONENT, units + 1)
        seed = int(torch.randint(2**31, ()))
        for row, (count, channel) in enumerate(networks):
            # Seeded by what the network is, so that it starts the same in any stack.
            random = np.random.default_rng([seed, count, channel])
            _initialise(hidden[row], output[row, : count * OUTPUTS_A_COMPONENT], random)
        # The trainer works on copies, and puts each network here at its best.
        self.hidden = nn.Parameter(hidden, requires_grad=False)
        self.output = nn.Parameter(output, requires_grad=False)
        self.register_buffer("scales", torch.ones(num_channels, ORDERS))
        self.register_buffer("chosen", torch.zeros(num_channels, dtype=torch.int64))
        self.register_buffer("cutoff_hz", torch.full((num_channels,), 10.0))

    @classmethod
    def build(cls, spec: ModelSpec, **more: Any) -> Self:
        if spec.reads("labels") or spec.stride != 1:
            raise UserError(
                f"{spec.source}: a TMDN takes features at 200 Hz: set `inputs: [speech]`, and "
                "neither an encoder nor a stride."
            )
        if not any(features.has_context for features in spec.feature_inputs):
            return super().build(spec)
        if spec.network.model_conf.get("context", [0]) not in ([0], list(PAPER_CONTEXT)):
            raise UserError(f"{spec.source}: the corpus's LSFs come with their own context.")
        return super().build(spec, context=[0])

    @property
    def stack(self) -> Stack:
        return Stack(self.hidden, self.output, self.mixtures_of)

    def fit_scales(self, frames: Frames, positions: Tensor) -> None:
        """Give the training set's deltas the spread that its positions [frames, channels] have."""
        squares, count = positions.new_zeros(2, self.num_channels, 2, dtype=torch.float64)
        for numbers in frames.chunks():
            deltas = frames.with_deltas(positions, numbers)[:, 1:].double()
            squares += deltas.square().nansum(2)
            count += deltas.isfinite().sum(2)
        scales = (squares / count).sqrt() / _TARGET_STD
        self.scales[:, 1:] = scales.nan_to_num(1.0).clamp(min=_SMALLEST_SCALE)

    def predict(
        self, inputs: Tensor, lengths: Sequence[int], variants: bool = False
    ) -> Prediction[Tensor]:
        frames = Frames(inputs, lengths, self.context)
        if variants:
            return self._with_variants(self.densities(frames), lengths)
        # In the stack's order, so that networks of one size are neighbours.
        chosen = self.chosen.cpu() * self.num_channels + torch.arange(self.num_channels)
        rows, order = chosen.sort()
        densities, back = self.densities(frames, rows.tolist()), order.argsort()
        positions = torch.cat([trajectory(density, lengths) for density in densities])
        stds = torch.cat([density.position_moments()[1] for density in densities])
        return Prediction(positions[back].T, stds[back].T)

    def _with_variants(
        self, densities: list[Density], lengths: Sequence[int]
    ) -> Prediction[Tensor]:
        trajectories = torch.stack([trajectory(density, lengths) for density in densities])
        means, stds = zip(*(density.position_moments() for density in densities), strict=True)
        picked = self.chosen.cpu(), torch.arange(self.num_channels)
        smoothed = [
            np.concatenate([low_pass(part.numpy(), hz) for part in mean.split(list(lengths))])
            for mean, hz in zip(means[0], self.cutoff_hz.tolist(), strict=True)
        ]
        variants = {"low_pass": torch.from_numpy(np.column_stack(smoothed))}
        for count, positions in zip(self.mixtures, trajectories, strict=True):
            variants[f"mix{count}"] = positions.T
        return Prediction(trajectories[picked].T, torch.stack(stds)[picked].T, variants)

    def densities(self, frames: Frames, rows: Sequence[int] = ()) -> list[Density]:
        """Return an unscaled float64 CPU density for each number of mixtures in `rows`."""
        rows = rows or range(len(self.channel_of))
        stack = self.stack.select(rows)
        chunks = [stack.outputs(frames.inputs(numbers)) for numbers in frames.chunks()]
        joined = [torch.cat(parts, 2).cpu().double() for parts in zip(*chunks, strict=True)]
        by_row = self.scales.cpu().double()[[self.channel_of[row] for row in rows], None, :, None]
        groups = by_row.split(list(map(len, joined)))
        return [
            Density(density.log_weights, density.means * scales, density.log_stds + scales.log())
            for density, scales in zip(map(Density.from_outputs, joined), groups, strict=True)
        ]

    def choices(self) -> dict[str, list[float]]:
        mixtures: list[float] = [self.mixtures[place] for place in self.chosen.tolist()]
        return {"mixtures": mixtures, "cutoff_hz": self.cutoff_hz.tolist()}


def trajectory(density: Density, lengths: Sequence[int]) -> Tensor:
    """Return the most likely positions [channels, frames]."""
    parts = density.log_weights.exp(), density.means, (2 * density.log_stds).exp()
    weights, means, variances = (part.numpy() for part in parts)
    return torch.from_numpy(generate(weights, means, variances, lengths))


def _check(mixtures: object, units: object, context: object) -> None:
    def whole_numbers(key: str, values: object) -> list[int]:
        is_list = isinstance(values, list | tuple) and set(map(type, values)) <= {int}
        if not (is_list and isinstance(values, Sequence) and 0 < len(values) == len(set(values))):
            raise ValueError(f"{key} must be a list of different whole numbers, not {values!r}")
        return list(values)

    whole_numbers("context", context)
    for count in whole_numbers("mixtures", mixtures):
        check_count("each of mixtures", count, 64)
    check_count("units", units, 2048)


def _initialise(hidden: Tensor, output: Tensor, random: np.random.Generator) -> None:
    """Initialise as torch does a linear layer, with every component as wide as the targets."""
    for matrix in hidden, output:
        bound = matrix.shape[1] ** -0.5
        matrix.copy_(torch.from_numpy(random.uniform(-bound, bound, matrix.shape)))
    output[:, -1].view(-1, OUTPUTS_A_COMPONENT)[:, -ORDERS:] = math.log(_TARGET_STD)
