"""Utterances as one table of frames, from which windows and deltas are made only when needed."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from p2a_plugin.models.tmdn.mdn import Stack

# On a CPU, few enough that the hidden layers stay in the cache.
_CPU_CHUNK, _GPU_CHUNK = 2048, 65536


class Frames:
    def __init__(self, features: Tensor, lengths: Sequence[int], context: Sequence[int]) -> None:
        """`features` is [frames, width], with utterances end to end."""
        self.features, self.lengths = features, list(lengths)
        sizes = torch.tensor(self.lengths, device=features.device)
        self._offsets = torch.tensor(context, device=features.device)
        self._last = (sizes.cumsum(0) - 1).repeat_interleave(sizes)
        self._first = (sizes.cumsum(0) - sizes).repeat_interleave(sizes)

    def __len__(self) -> int:
        return len(self.features)

    def inputs(self, numbers: Tensor) -> Tensor:
        """Return windows [numbers, context * width + 1] that end in a 1. Edge frames repeat."""
        centres = numbers[:, None]
        places = (centres + self._offsets).clamp(self._first[centres], self._last[centres])
        windows = self.features.index_select(0, places.flatten()).view(len(numbers), -1)
        return torch.nn.functional.pad(windows, (0, 1), value=1.0)

    def with_deltas(self, positions: Tensor, numbers: Tensor) -> Tensor:
        """Return [channels, 3, numbers] from [frames, channels]. Edge frames have NaN deltas."""
        inside = (self._first[numbers] < numbers) & (numbers < self._last[numbers])
        steps = inside.long()
        before, x, after = (positions[numbers + side * steps].T for side in (-1, 0, 1))
        after = after.where(inside, torch.nan)
        return torch.stack([x, (after - before) / 2, after - 2 * x + before], 1)

    def chunks(self, numbers: Tensor | None = None) -> Iterator[Tensor]:
        """Yield the given frame numbers, or all, in pieces of a size that suits the device."""
        device = self.features.device
        numbers = torch.arange(len(self), device=device) if numbers is None else numbers.to(device)
        yield from numbers.split(_CPU_CHUNK if self.features.is_cpu else _GPU_CHUNK)


@dataclass(frozen=True)
class Examples:
    frames: Frames
    positions: Tensor  # [frames, channels], normalised
    scales: Tensor  # [channels, 3]: what divides a position and its deltas into targets

    def losses(
        self,
        stack: Stack,
        channels: Sequence[int],
        numbers: Tensor | None = None,
        gradient: Stack | None = None,
    ) -> Tensor:
        """Return each network's mean negative log likelihood over `numbers` or all frames.

        `channels` has the one that each network models. `gradient`, if given, is overwritten.
        """
        total = self.positions.new_zeros(len(channels), dtype=torch.float64)
        count = len(self.frames) if numbers is None else len(numbers)
        rows = torch.tensor(channels, device=total.device)
        for tensor in gradient.tensors if gradient else ():
            tensor.zero_()
        for chunk in self.frames.chunks(numbers):
            targets = self.frames.with_deltas(self.positions, chunk) / self.scales[..., None]
            total += stack.losses(self.frames.inputs(chunk), targets[rows], gradient, 1 / count)
        return total
