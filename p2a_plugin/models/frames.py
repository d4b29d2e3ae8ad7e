"""Utterances as one table of frames, from which context windows are cut only when needed."""

from collections.abc import Iterator, Sequence

import torch
from torch import Tensor

from p2a_plugin.models.mdn import Stack

# On a CPU, few enough that the hidden layers stay in the cache.
_CHUNK_FRAMES = {True: 2048, False: 65536}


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
        """[numbers, context * width + 1], ending in ones. An utterance's end frames repeat."""
        centres = numbers[:, None]
        places = (centres + self._offsets).clamp(self._first[centres], self._last[centres])
        windows = self.features.index_select(0, places.flatten()).view(len(numbers), -1)
        return torch.nn.functional.pad(windows, (0, 1), value=1.0)

    def chunks(self, numbers: Tensor | None = None) -> Iterator[Tensor]:
        """The given frame numbers, or all, in pieces of a size that suits the device."""
        numbers = torch.arange(len(self)) if numbers is None else numbers
        yield from numbers.to(self.features.device).split(_CHUNK_FRAMES[self.features.is_cpu])


def with_deltas(positions: Tensor, lengths: Sequence[int]) -> Tensor:
    """[channels, 3, frames] from [frames, channels]. NaN where a window meets an end or a NaN."""
    x = positions.T
    before, after = x.roll(1, 1), x.roll(-1, 1)
    ends = torch.tensor(lengths, device=x.device).cumsum(0)
    before[:, ends % len(positions)] = after[:, ends - 1] = torch.nan
    return torch.stack([x, (after - before) / 2, after - 2 * x + before], 1)


def mean_losses(
    stack: Stack,
    frames: Frames,
    targets: Tensor,
    channels: Sequence[int],
    numbers: Tensor | None = None,
    gradient: Stack | None = None,
) -> Tensor:
    """Float64 [networks]: each one's negative log likelihood a frame, over `numbers` or all.

    Args:
        targets: [all channels, 3, frames].
        channels: the one that each network models.
        gradient: is overwritten with the losses' gradients, if it is given.
    """
    total = targets.new_zeros(len(channels), dtype=torch.float64)
    count = len(frames) if numbers is None else len(numbers)
    rows = torch.tensor(channels, device=targets.device)
    for each in gradient.tensors if gradient else ():
        each.zero_()
    for chunk in frames.chunks(numbers):
        wanted = targets.index_select(2, chunk)[rows]
        total += stack.losses(frames.inputs(chunk), wanted, gradient, 1 / count)
    return total
