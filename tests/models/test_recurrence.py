import numpy as np
import onnxruntime
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from onnx import TensorProto, helper, numpy_helper

from p2a_plugin.models.brnn.kernels import recurrence
from p2a_plugin.models.brnn.kernels.cells import CELLS
from p2a_plugin.models.brnn.kernels.compiled import recur_compiled
from p2a_plugin.models.brnn.kernels.plain import recur_plain
from p2a_plugin.models.brnn.kernels.torch_lstm import recur_torch_lstm

forms = pytest.mark.parametrize("form", [recur_compiled, recur_plain])
cells = pytest.mark.parametrize("cell", CELLS.values(), ids=CELLS)


def random_layer(cell, units, lengths, scale=1.0):
    torch.manual_seed(units)
    projected = scale * torch.randn(sum(lengths), 2, sum(cell.gates_per_matrix) * units)
    weights = [torch.randn(2, units, n * units) / units**0.5 for n in cell.gates_per_matrix]
    return projected, weights


def equations(cell, projected, weights, lengths):
    """Equations 3 and 4 of the paper, one gate of one frame of one utterance at a time."""
    units, rows = weights[0].shape[1], []
    for utterance in projected.split(lengths):
        directions = []
        for d in 0, 1:
            w = torch.cat([matrix[d] for matrix in weights], 1).split(units, 1)
            h = c = projected.new_zeros(units)
            states = []
            for frame in utterance[:, d].flip(0) if d else utterance[:, d]:
                x = frame.split(units)
                if cell.name == "gru":
                    z, r = (x[0] + h @ w[0]).sigmoid(), (x[1] + h @ w[1]).sigmoid()
                    h = z * h + (1 - z) * (x[2] + (h * r) @ w[2]).tanh()
                else:
                    i, f, o = ((x[n] + h @ w[n]).sigmoid() for n in range(3))
                    c = f * c + i * (x[3] + h @ w[3]).tanh()
                    h = o * c.tanh()
                states.append(h)
            directions.append(torch.stack(states[::-1] if d else states))
        rows.append(torch.stack(directions, 1))
    return torch.cat(rows)


def output_and_gradients(form, cell, projected, weights, lengths, dtype=torch.float32):
    leaves = [tensor.to(dtype, copy=True).requires_grad_() for tensor in (projected, *weights)]
    out = form(cell, leaves[0].clone(), leaves[1:], lengths)
    probe = torch.arange(out.numel(), dtype=dtype).view_as(out).cos()
    return [each.float() for each in (out, *torch.autograd.grad((out * probe).sum(), leaves))]


@forms
@cells
@given(
    units=st.sampled_from([1, 3, 8, 13, 32, 70, 100]),
    lengths=st.lists(st.integers(1, 9), min_size=1, max_size=8),
    scale=st.sampled_from([1.0, 30.0]),
)
def test_outputs_and_gradients_follow_the_equations(form, cell, units, lengths, scale):
    layer = random_layer(cell, units, lengths, scale)
    expected = output_and_gradients(equations, cell, *layer, lengths, torch.float64)
    actual = output_and_gradients(form, cell, *layer, lengths)
    torch.testing.assert_close(actual, expected, atol=3e-5, rtol=1e-4)


@cells
def test_error_does_not_grow_over_a_long_utterance(cell):
    layer = random_layer(cell, 128, [1500])
    expected = output_and_gradients(recur_plain, cell, *layer, [1500], torch.float64)
    actual = output_and_gradients(recur_compiled, cell, *layer, [1500])
    for ours, exact in zip(actual, expected, strict=True):
        assert (ours - exact).abs().max() < 1e-5 * exact.abs().max()


@given(
    units=st.sampled_from([1, 5, 70]),
    lengths=st.lists(st.integers(0, 9), min_size=1, max_size=8).filter(any),
)
def test_the_form_for_cudnn_has_the_values_and_gradients_of_our_loops(units, lengths):
    cell, layer = CELLS["lstm"], random_layer(CELLS["lstm"], units, lengths)
    expected = output_and_gradients(recur_compiled, cell, *layer, lengths)
    actual = output_and_gradients(recur_torch_lstm, cell, *layer, lengths)
    torch.testing.assert_close(actual, expected, atol=3e-5, rtol=1e-4)


@pytest.mark.parametrize("device", ["cpu", *["cuda"] * torch.cuda.is_available()])
def test_the_form_for_cudnn_predicts_each_utterance_as_if_alone(device):
    cell, lengths, settings = CELLS["lstm"], [30, 7, 50], torch.backends.cudnn.rnn
    projected, (recurrent,) = random_layer(cell, 128, lengths)
    precision = settings.fp32_precision
    with torch.inference_mode():
        states = recur_torch_lstm(cell, projected.to(device), [recurrent.to(device)], lengths)
    torch.testing.assert_close(states.cpu(), equations(cell, projected, [recurrent], lengths))
    assert settings.fp32_precision == precision


def test_on_a_gpu_an_lstm_takes_cudnn_where_that_is_faster(monkeypatch):
    def forms_of(name):
        return [recurrence.fastest_form(CELLS[name], size, "cuda") for size in (32, 128, 224, 257)]

    monkeypatch.setattr(recurrence, "_HAS_TRITON", True)
    assert forms_of("lstm") == [recur_compiled, recur_torch_lstm] * 2
    assert forms_of("gru") == [recur_compiled] * 3 + [recur_plain]
    monkeypatch.setattr(recurrence, "_HAS_TRITON", False)
    assert forms_of("lstm") == [recur_torch_lstm] * 4


@forms
def test_lstm_is_torchs(form):
    lengths, units = [11, 4], 10
    stock = torch.nn.LSTM(5, units, bidirectional=True)
    inputs = torch.randn(sum(lengths), 5)

    def both_directions(name):
        pair = torch.stack([getattr(stock, name + "_l0" + end) for end in ("", "_reverse")])
        i, f, n, o = pair.split(units, 1)
        return torch.cat([i, f, o, n], 1)

    bias = both_directions("bias_ih") + both_directions("bias_hh")
    projected = torch.einsum("tk,dgk->tdg", inputs, both_directions("weight_ih")) + bias
    ours = form(CELLS["lstm"], projected, [both_directions("weight_hh").mT], lengths).flatten(1)
    theirs = torch.cat([stock(part)[0] for part in inputs.split(lengths)])
    torch.testing.assert_close(ours, theirs)
    gradients = [torch.autograd.grad(y.square().sum(), stock.parameters()) for y in (ours, theirs)]
    torch.testing.assert_close(*gradients, atol=1e-5, rtol=1e-4)


@forms
@pytest.mark.parametrize("linear_before_reset", [0, 1])
def test_gru_is_onnxs_with_the_reset_before_the_product(form, linear_before_reset):
    frames, units = 25, 10
    _, weights = random_layer(CELLS["gru"], units, [frames])
    inputs, w = torch.randn(frames, 1, 5), torch.randn(2, 3 * units, 5)
    node = helper.make_node(
        "GRU",
        ["x", "w", "r"],
        ["y"],
        hidden_size=units,
        direction="bidirectional",
        linear_before_reset=linear_before_reset,
    )
    x, y = (helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in "xy")
    constants = {"w": w, "r": torch.cat(weights, 2).mT}
    constants = [numpy_helper.from_array(value.numpy(), name) for name, value in constants.items()]
    graph = helper.make_graph([node], "gru", [x], [y], constants)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    session = onnxruntime.InferenceSession(model.SerializeToString())
    theirs = session.run(None, {"x": inputs.numpy()})[0][:, :, 0]

    ours = form(CELLS["gru"], torch.einsum("tk,dgk->tdg", inputs[:, 0], w), weights, [frames])
    assert np.allclose(ours, theirs, atol=1e-5) == (linear_before_reset == 0)


@cells
def test_neither_the_batch_nor_the_threads_change_a_bit(cell):
    projected, weights = random_layer(cell, 24, [30, 7, 50])
    together = recur_compiled(cell, projected.clone(), weights, [30, 7, 50])
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        alone = recur_compiled(cell, projected[30:37].clone(), weights, [7])
        assert torch.get_num_threads() == 1
    finally:
        torch.set_num_threads(threads)
    assert torch.equal(together[30:37], alone)


def test_tanh_is_accurate_and_keeps_nan():
    """With its update gate shut, a GRU's first state is its input's tanh, less the gate's error."""
    x = torch.cat([torch.linspace(-12, 12, 2001), torch.tensor([-1e30, np.inf, np.nan])])
    gates = torch.stack([torch.full_like(x, -100), x, x], 1)[:, None].repeat(1, 2, 1)
    weights = torch.zeros(2, 1, 2), torch.zeros(2, 1, 1)
    out = recur_compiled(CELLS["gru"], gates, weights, [1] * len(x))[:, 0, 0]
    torch.testing.assert_close(out, x.tanh(), atol=1.5e-6, rtol=0, equal_nan=True)


@pytest.mark.parametrize(
    ("dtype", "unused"), [(torch.float32, "recur_plain"), (torch.float64, "recur_compiled")]
)
def test_the_compiled_form_is_the_default_where_it_applies(monkeypatch, dtype, unused):
    monkeypatch.delattr(recurrence, unused)
    projected, weights = random_layer(CELLS["gru"], 4, [5])
    out = recurrence.recur(CELLS["gru"], projected.to(dtype), [w.to(dtype) for w in weights], [5])
    assert out.dtype == dtype


def test_lengths_that_would_index_out_of_bounds_are_refused():
    with pytest.raises(ValueError, match="expected shapes"):
        recurrence.recur(CELLS["gru"], *random_layer(CELLS["gru"], 4, [5]), [6])
