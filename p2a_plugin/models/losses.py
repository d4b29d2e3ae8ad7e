"""How far trajectories lie from their targets. Utterances lie end to end, as in `Network`."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor

# From positions and targets [frames, channels], the lengths, and the mm in a unit of each channel,
# to [utterances]. A target is NaN where a coil dropped out.
type Loss = Callable[[Tensor, Tensor, Sequence[int], Tensor], Tensor]

# Keeps the root's slope finite where a channel has no target.
_TINY = 1e-20


def squared(predicted: Tensor, target: Tensor, lengths: Sequence[int], mm: Tensor) -> Tensor:
    """Return Biasutto-Lervat and Ouni's (2018) equation 5: a mean of frames, a sum of channels."""
    return _mean_squares(predicted, target, lengths)[0].sum(1)


def rmse(predicted: Tensor, target: Tensor, lengths: Sequence[int], mm: Tensor) -> Tensor:
    """Return the RMSE in mm, averaged over the channels that have any target."""
    squares, counts = _mean_squares(predicted, target, lengths)
    return ((squares + _TINY).sqrt() * mm).sum(1) / (counts > 0).sum(1).clamp(min=1)


LOSSES: dict[str, Loss] = {"squared": squared, "rmse": rmse}


def _mean_squares(
    predicted: Tensor, target: Tensor, lengths: Sequence[int]
) -> tuple[Tensor, Tensor]:
    """Return the mean squared error and the count of known frames, both [utterances, channels]."""
    known = ~target.isnan()
    counts, squares = _sums(known, lengths), (predicted - target.nan_to_num()).square() * known
    return _sums(squares, lengths) / counts.clamp(min=1), counts


def _sums(values: Tensor, lengths: Sequence[int]) -> Tensor:
    if len(set(lengths)) == 1:
        return values.unflatten(0, (len(lengths), lengths[0])).sum(1)
    return torch.stack([part.sum(0) for part in values.split(list(lengths))])
