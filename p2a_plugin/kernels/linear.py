"""Matrix products through oneDNN, where that is faster than torch's own product.

torch multiplies with MKL, which leaves AVX-512 unused on AMD processors and so runs at half speed.
"""

from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

# oneDNN compiles each new shape, so frame counts are rounded up to keep the shapes few.
_FRAME_BLOCK = 32
# Above this, the copy costs more than the compilation.
_MOST_PADDED = 2048
_USE_ONEDNN = (
    torch.backends.cpu.get_cpu_capability() == "AVX512" and torch.backends.mkldnn.is_available()
)


class FrameLinear(torch.nn.Linear):
    """[frames, in_features] to [frames, out_features]."""

    def forward(self, frames: Tensor) -> Tensor:
        if not _suits_onednn(frames):
            return super().forward(frames)
        return _Linear.apply(frames, self.weight, self.bias)


def speed_up_linears(model: torch.nn.Module) -> None:
    """Give another library's model the faster product, for inference."""

    def forward(layer: torch.nn.Linear, inputs: Tensor) -> Tensor:
        return _linear(inputs, layer.weight, layer.bias)

    for layer in model.modules():
        if type(layer) is torch.nn.Linear and _suits_onednn(layer.weight):
            layer.forward = partial(forward, layer)  # type: ignore[method-assign]


def product(left: Tensor, right: Tensor) -> Tensor:
    """left @ right for two matrices, with no gradient. Each new shape costs a compilation."""
    return _linear(left, right.T) if _suits_onednn(left) else left @ right


def tanh_of_product(left: Tensor, right: Tensor) -> Tensor:
    """See `product`. oneDNN applies the tanh while each block is still in registers."""
    return _linear(left, right.T, then="tanh") if _suits_onednn(left) else (left @ right).tanh_()


def _suits_onednn(matrix: Tensor) -> bool:
    return _USE_ONEDNN and matrix.is_cpu and matrix.dtype == torch.float32


def _linear(
    inputs: Tensor, weight: Tensor, bias: Tensor | None = None, then: str = "none"
) -> Tensor:
    """inputs @ weight.T + bias."""
    return torch.ops.mkldnn._linear_pointwise(inputs, weight, bias, then, [], "")


def _padded(frames: Tensor) -> Tensor:
    if len(frames) > _MOST_PADDED:
        return frames.contiguous()
    return torch.cat([frames, frames.new_zeros(-len(frames) % _FRAME_BLOCK, frames.shape[1])])


class _Linear(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, frames: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        inputs = _padded(frames)
        ctx.save_for_backward(inputs, weight)
        return _linear(inputs, weight, bias)[: len(frames)]

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, d_out: Tensor) -> tuple[Tensor | None, Tensor, Tensor]:
        (inputs, weight), d = ctx.saved_tensors, _padded(d_out)
        d_inputs = _linear(d, weight.T)[: len(d_out)] if ctx.needs_input_grad[0] else None
        return d_inputs, _linear(inputs.T, d.T).T, d.sum(0)
