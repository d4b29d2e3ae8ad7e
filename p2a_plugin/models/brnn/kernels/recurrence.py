"""One bidirectional recurrent layer, in the fastest form that suits its tensors."""

from collections.abc import Callable, Sequence
from importlib.util import find_spec

import torch
from torch import Tensor

from p2a_plugin.models.brnn.kernels.cells import Cell
from p2a_plugin.models.brnn.kernels.compiled import recur_compiled
from p2a_plugin.models.brnn.kernels.plain import recur_plain
from p2a_plugin.models.brnn.kernels.torch_lstm import recur_torch_lstm

_HAS_TRITON = find_spec("triton") is not None
# A program holds a whole gate's weights at a time.
_WIDEST_IN_TRITON = 256
# Triton rounds the units up to a power of two. cuDNN's LSTM measured faster than ours at 128 units,
# and slower at 32 and at 224.
_FASTER_IN_CUDNN = range(65, 129)


def recur(
    cell: Cell, projected: Tensor, weights: Sequence[Tensor], lengths: Sequence[int]
) -> Tensor:
    """Return the states [frames, 2, units] of the forward and the backward direction.

    Args:
        projected: [frames, 2, gates * units], the input's share of every gate, bias included.
            Utterances lie end to end. It may be overwritten, to save a copy.
        weights: one [2, units, n * units] matrix for each n in `cell.gates_per_matrix`.
        lengths: the frames of each utterance.
    """
    # The compiled loops check no index.
    units = weights[0].shape[1]
    expected = [(sum(lengths), 2, sum(cell.gates_per_matrix) * units)]
    expected += [(2, units, gates * units) for gates in cell.gates_per_matrix]
    shapes = [tuple(tensor.shape) for tensor in (projected, *weights)]
    if shapes != expected or min(lengths) < 0:
        raise ValueError(f"expected shapes {expected} for lengths {lengths}, not {shapes}")
    kinds = {(tensor.device, tensor.dtype) for tensor in (projected, *weights)}
    is_float32 = kinds == {(projected.device, torch.float32)}
    form = fastest_form(cell, units, projected.device.type) if is_float32 else recur_plain
    return form(cell, projected, weights, lengths)


def fastest_form(cell: Cell, units: int, device_type: str) -> Callable[..., Tensor]:
    """Choose the function that computes `recur` for float32 tensors on this type of device."""
    if device_type != "cuda":
        return recur_compiled if device_type == "cpu" else recur_plain
    suits_triton = _HAS_TRITON and units <= _WIDEST_IN_TRITON
    if cell.name == "lstm" and (units in _FASTER_IN_CUDNN or not suits_triton):
        return recur_torch_lstm
    return recur_compiled if suits_triton else recur_plain
