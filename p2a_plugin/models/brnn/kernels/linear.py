"""The BRNN's matrix products, compiled for float32 on a CPU.

Every utterance brings a new shape, for which oneDNN would compile anew, and MKL runs at half speed
on AMD processors.
"""

from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from p2a_plugin.models.brnn.kernels import panels
from p2a_plugin.models.brnn.kernels.launch import launch


class FrameLinear(torch.nn.Linear):
    """A linear layer from [frames, in_features] to [frames, out_features]."""

    def forward(self, frames: Tensor) -> Tensor:
        if not frames.is_cpu:
            return super().forward(frames)
        if torch.is_grad_enabled():
            return _Linear.apply(frames, self.weight, self.bias)
        return multiply(frames, self.weight.T, self.bias)


def multiply(left: Tensor, right: Tensor, bias: Tensor | None = None) -> Tensor:
    """Return left @ right + bias, with no gradient, for two matrices or equal batches of them."""
    tensors = (left, right) if bias is None else (left, right, bias)
    if not all(tensor.is_cpu and tensor.dtype == torch.float32 for tensor in tensors):
        return left @ right if bias is None else left @ right + bias
    *batch, rows, inputs = left.shape
    columns = right.shape[-1]
    # The compiled loop checks no index.
    fits = len(batch) < 2 and right.shape == (*batch, inputs, columns)
    if not fits or (bias is not None and bias.shape != (columns,)):
        raise ValueError(f"cannot multiply and add {[tuple(tensor.shape) for tensor in tensors]}")
    out = torch.empty(*batch, rows, columns, dtype=torch.float32)
    if 1 not in right.stride()[-2:]:
        right = right.contiguous()
    bias = None if bias is None else bias.contiguous()
    addresses = (
        out.data_ptr(),
        left.data_ptr(),
        right.data_ptr(),
        0 if bias is None else bias.data_ptr(),
    )
    shape = batch[0] if batch else 1, rows, inputs, columns
    launch(panels.multiply, addresses, shape, (0, *left.stride())[-3:] + (0, *right.stride())[-3:])
    return out


class _Linear(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, frames: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        ctx.save_for_backward(frames, weight)
        return multiply(frames, weight.T, bias)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, d_out: Tensor) -> tuple[Tensor | None, Tensor, Tensor]:
        frames, weight = ctx.saved_tensors
        d_frames = multiply(d_out, weight) if ctx.needs_input_grad[0] else None
        return d_frames, multiply(d_out.T, frames), d_out.sum(0)
