import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from p2a_plugin.kernels import linear


@pytest.mark.skipif(not torch.backends.mkldnn.is_available(), reason="torch has no oneDNN")
@given(frames=st.integers(1, 70), inputs=st.integers(1, 40), outputs=st.integers(1, 40))
def test_onednn_gives_the_outputs_and_gradients_of_a_plain_product(frames, inputs, outputs):
    torch.manual_seed(frames)
    layer, x = linear.FrameLinear(inputs, outputs), torch.randn(frames, inputs, requires_grad=True)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(linear, "_USE_ONEDNN", True)
        ours = layer(x)
    ours, plain = (
        [y, *torch.autograd.grad(y.sin().sum(), [x, layer.weight, layer.bias])]
        for y in (ours, x @ layer.weight.T + layer.bias)
    )
    torch.testing.assert_close(ours, plain, atol=2e-5, rtol=1e-5)
