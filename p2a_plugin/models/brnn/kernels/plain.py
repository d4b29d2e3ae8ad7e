"""The recurrence as a loop of torch operations, for any device and any precision."""

from collections.abc import Sequence

import torch
from torch import Tensor

from p2a_plugin.models.brnn.kernels.cells import Cell


def recur_plain(
    cell: Cell, projected: Tensor, weights: Sequence[Tensor], lengths: Sequence[int]
) -> Tensor:
    """Compute `recurrence.recur` one step at a time."""
    sizes = torch.tensor(lengths, device=projected.device)
    utterance = torch.repeat_interleave(sizes)
    elapsed = (
        torch.arange(len(projected), device=sizes.device) - (sizes.cumsum(0) - sizes)[utterance]
    )
    # Each direction counts steps from its own first frame, so padding only ever comes last.
    step_of_frame = torch.stack([elapsed, sizes[utterance] - 1 - elapsed], 1)
    place = step_of_frame, torch.arange(2, device=sizes.device), utterance[:, None]
    padded = projected.new_zeros(max(lengths), 2, len(lengths), projected.shape[2])

    rest = projected.new_zeros(2, len(lengths), weights[0].shape[1])
    state, outputs = (rest, rest), []
    for frame in padded.index_put(place, projected).unbind():
        state = cell.step(frame, state, weights)
        outputs.append(state[0])
    return torch.stack(outputs)[place]
