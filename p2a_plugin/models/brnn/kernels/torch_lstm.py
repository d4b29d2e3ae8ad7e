"""The LSTM's recurrence through torch's own LSTM, which on a GPU is cuDNN's.

The GRU has no such form, since cuDNN's applies the reset gate later than the paper's.
"""

import warnings
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn.utils.rnn import pack_sequence

from p2a_plugin.models.brnn.kernels.cells import Cell


def recur_torch_lstm(
    _cell: Cell, projected: Tensor, weights: Sequence[Tensor], lengths: Sequence[int]
) -> Tensor:
    """Compute `recurrence.recur` on a packed sequence, so that no utterance sees any padding."""
    (recurrent,), device = weights, projected.device
    units, training = recurrent.shape[1], torch.is_grad_enabled()
    frames = torch.arange(len(projected)).split([length for length in lengths if length])
    packed = pack_sequence(list(frames), enforce_sorted=False)
    order = packed.data.to(device)
    # The inputs are projected already, so the input weights only pick each direction's gates.
    picks = torch.eye(8 * units, dtype=projected.dtype, device=device).chunk(2)
    matrices = []
    for matrix in picks[0], recurrent[0].T, picks[1], recurrent[1].T:
        i, f, o, n = matrix.chunk(4)
        matrices.append(torch.cat([i, f, n, o]))  # torch's order of the gates
    rest = projected.new_zeros(2, len(frames), units)
    inputs = projected.flatten(1).index_select(0, order), packed.batch_sizes, (rest, rest)

    settings: Any = torch.backends.cudnn.rnn
    precision = settings.fp32_precision
    try:
        # By default cuDNN multiplies to three digits (TF32), which only training can afford.
        settings.fp32_precision = precision if training else "ieee"
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "RNN module weights are not part of single")
            states, _, _ = torch.lstm(
                *inputs, matrices, has_biases=False, num_layers=1, dropout=0.0, train=training,
                bidirectional=True,
            )  # fmt: skip
    finally:
        settings.fp32_precision = precision
    return states.index_select(0, order.argsort()).unflatten(1, (2, units))
