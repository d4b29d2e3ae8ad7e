import ctypes
import mmap

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from p2a_plugin.models.brnn.kernels.cells import CELLS
from p2a_plugin.models.brnn.kernels.compiled import recur_compiled
from p2a_plugin.models.brnn.kernels.linear import FrameLinear, multiply

sizes = st.sampled_from([1, 2, 5, 6, 7, 16, 17, 63, 64, 65, 129, 400])
LAYOUTS = {
    "rows": lambda m: m,
    "columns": lambda m: m.mT.contiguous().mT,
    "gaps": lambda m: m.repeat_interleave(2, -1)[..., ::2],
    "repeated": lambda m: m[..., :1].expand(m.shape),
}
layouts = st.sampled_from(list(LAYOUTS))


@given(st.sampled_from([(), (1,), (3,)]), sizes, sizes, sizes, layouts, layouts, st.booleans())
def test_a_product_of_any_layout_is_the_float64_one(batch, rows, inputs, columns, a, b, biased):
    torch.manual_seed(rows)
    left = LAYOUTS[a](torch.randn(*batch, rows, inputs))
    right = LAYOUTS[b](torch.randn(*batch, inputs, columns) / inputs)
    bias = torch.randn(columns) if biased else None
    exact = left.double() @ right.double() + (bias if biased else 0)
    torch.testing.assert_close(multiply(left, right, bias), exact.float(), atol=2e-5, rtol=2e-5)


@given(frames=sizes, inputs=sizes, outputs=sizes)
def test_a_layer_has_the_gradients_of_a_plain_one(frames, inputs, outputs):
    torch.manual_seed(frames)
    layer, x = FrameLinear(inputs, outputs), torch.randn(frames, inputs, requires_grad=True)
    ours, plain = (
        [y, *torch.autograd.grad(y.sin().sum(), [x, layer.weight, layer.bias])]
        for y in (layer(x), x @ layer.weight.T + layer.bias)
    )
    torch.testing.assert_close(ours, plain, atol=3e-4, rtol=1e-5)


def test_other_rows_change_no_bit_of_a_row():
    left, right = torch.randn(1000, 300), torch.randn(300, 70)
    assert torch.equal(multiply(left, right)[501:503], multiply(left[501:503], right))


def test_shapes_that_would_index_out_of_bounds_are_refused():
    for right, bias in (torch.ones(4, 5), None), (torch.ones(3, 5), torch.ones(4)):
        with pytest.raises(ValueError, match="cannot multiply"):
            multiply(torch.ones(2, 3), right, bias)


def before_a_locked_page(values):
    """A copy, to read or write past whose end is a crash."""
    size = -(-4 * values.numel() // mmap.PAGESIZE) * mmap.PAGESIZE
    whole = torch.frombuffer(mmap.mmap(-1, size + mmap.PAGESIZE), dtype=torch.float32)
    assert not ctypes.CDLL(None).mprotect(ctypes.c_void_p(whole.data_ptr() + size), 1, 0)
    return whole[size // 4 - values.numel() : size // 4].view(values.shape).copy_(values)


@pytest.mark.parametrize("size", [1, 13, 37])
def test_no_vector_reaches_past_an_array(size):
    left, right, bias = (torch.randn(shape) for shape in ((7, size), (size, size), (size,)))
    a, b, c = map(before_a_locked_page, (left, right, bias))
    assert torch.equal(multiply(a, b, c), multiply(left, right, bias))
    assert torch.equal(multiply(a, b.T), multiply(left, right.T))
    for cell in CELLS.values():
        gates, d_out = torch.randn(5, 2, sum(cell.gates_per_matrix) * size), torch.randn(5, 2, size)
        weights, results = [torch.randn(2, size, n * size) for n in cell.gates_per_matrix], []
        for place in torch.clone, before_a_locked_page:
            own = [place(each).requires_grad_() for each in weights]
            out = recur_compiled(cell, place(gates), own, [5])
            results.append(torch.autograd.grad(out, own, place(d_out)))
        torch.testing.assert_close(*results, atol=0, rtol=0)
