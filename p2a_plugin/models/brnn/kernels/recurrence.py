"""One bidirectional recurrent layer, in the fastest form that suits its tensors."""

from collections.abc import Sequence
from importlib.util import find_spec
from itertools import batched

import torch
from torch import Tensor

from p2a_plugin.models.brnn.kernels.cells import Cell
from p2a_plugin.models.brnn.kernels.compiled import recur_compiled
from p2a_plugin.models.brnn.kernels.plain import recur_plain

_HAS_TRITON = find_spec("triton") is not None
# A program holds a whole gate's weights at a time.
_WIDEST_IN_TRITON = 256


def recur(
    cell: Cell, projected: Tensor, weights: Sequence[Tensor], lengths: Sequence[int]
) -> Tensor:
    """The states [frames, 2, units] of the forward and the backward direction.

    Args:
        projected: [frames, 2, gates * units], the input's share of every gate, bias included.
            Utterances lie end to end. It may be overwritten, to save a copy.
        weights: one [2, units, n * units] matrix for each n in `cell.gates_per_matrix`. Several
            networks run side by side as [2 * networks, ...]. Each then takes an equal share of
            the utterances, which must hold an equal share of the frames.
        lengths: the frames of each utterance.
    """
    # The compiled loops check no index.
    networks, units = len(weights[0]) // 2, weights[0].shape[1]
    expected = [(sum(lengths), 2, sum(cell.gates_per_matrix) * units)]
    expected += [(2 * networks, units, gates * units) for gates in cell.gates_per_matrix]
    shapes = [tuple(tensor.shape) for tensor in (projected, *weights)]
    shares = {sum(share) for share in batched(lengths, len(lengths) // networks)}
    if shapes != expected or min(lengths) < 0 or len(lengths) % networks or len(shares) > 1:
        raise ValueError(f"expected shapes {expected} for lengths {lengths}, not {shapes}")
    suits_triton = projected.is_cuda and _HAS_TRITON and units <= _WIDEST_IN_TRITON
    kinds = {(tensor.device, tensor.dtype) for tensor in (projected, *weights)}
    if (projected.is_cpu or suits_triton) and kinds == {(projected.device, torch.float32)}:
        return recur_compiled(cell, projected, weights, lengths)
    return recur_plain(cell, projected, weights, lengths)
