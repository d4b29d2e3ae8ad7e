import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from p2a_plugin.core import onednn


@pytest.mark.skipif(not torch.backends.mkldnn.is_available(), reason="torch has no oneDNN")
@given(frames=st.integers(1, 70), inputs=st.integers(1, 40), outputs=st.integers(1, 40))
def test_the_private_operator_gives_a_plain_product(frames, inputs, outputs):
    torch.manual_seed(frames)
    layer, x = torch.nn.Linear(inputs, outputs), torch.randn(frames, inputs)
    with pytest.MonkeyPatch.context() as patch, torch.no_grad():
        patch.setattr(onednn, "_USE_ONEDNN", True)
        onednn.speed_up_linears(layer)
        plain, right = x @ layer.weight.T, layer.weight.T
        ours = layer(x), onednn.product(x, right), onednn.tanh_of_product(x, right)
        torch.testing.assert_close(ours, (plain + layer.bias, plain, plain.tanh()))
