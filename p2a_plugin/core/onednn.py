"""Matrix products through oneDNN, where that is faster than torch's own product.

torch multiplies with MKL, which leaves AVX-512 unused on AMD processors and so runs at half speed.
"""

from functools import partial

import torch
from torch import Tensor

_USE_ONEDNN = (
    torch.backends.cpu.get_cpu_capability() == "AVX512" and torch.backends.mkldnn.is_available()
)


def speed_up_linears(model: torch.nn.Module) -> None:
    """Give another library's model the faster product, for inference."""

    def forward(layer: torch.nn.Linear, inputs: Tensor) -> Tensor:
        return _linear(inputs, layer.weight, layer.bias)

    for layer in model.modules():
        if type(layer) is torch.nn.Linear and _suits_onednn(layer.weight):
            layer.forward = partial(forward, layer)  # type: ignore[method-assign]


def product(left: Tensor, right: Tensor) -> Tensor:
    """Return left @ right for two matrices, with no gradient. Each new shape is compiled anew."""
    return _linear(left, right.T) if _suits_onednn(left) else left @ right


def tanh_of_product(left: Tensor, right: Tensor) -> Tensor:
    """Return tanh(left @ right). oneDNN applies the tanh while a block is still in registers."""
    return _linear(left, right.T, then="tanh") if _suits_onednn(left) else (left @ right).tanh_()


def _suits_onednn(matrix: Tensor) -> bool:
    return _USE_ONEDNN and matrix.is_cpu and matrix.dtype == torch.float32


def _linear(
    inputs: Tensor, weight: Tensor, bias: Tensor | None = None, then: str = "none"
) -> Tensor:
    """Return inputs @ weight.T + bias, through the activation that `then` names."""
    return torch.ops.mkldnn._linear_pointwise(inputs, weight, bias, then, [], "")
