import pytest
import torch

from p2a_plugin.core.files import read_yaml
from p2a_plugin.models.brnn.network import BRNN, OneHotLinear
from p2a_plugin.models.losses import squared
from tests.workspace import ROOT

PHONES = torch.tensor([1, 1, 2, 3, 3, 3, 4, 2, 2, 1, 4])


@pytest.mark.parametrize("cell", ["gru", "lstm"])
@pytest.mark.parametrize("merge", ["concat", "sum", "product"])
@pytest.mark.parametrize("layers", [1, 3])
def test_a_batch_in_the_fast_form_is_each_utterance_in_the_plain_one(cell, merge, layers):
    model = BRNN(3, 4, cell, layers, 9, merge, one_hot=True)
    fast = model(PHONES, [4, 7])
    plain = torch.cat([model.double()(part, [len(part)]) for part in PHONES.split([4, 7])])
    torch.testing.assert_close(fast, plain.float())


@pytest.mark.parametrize(
    ("merge", "by_hand"),
    [("concat", lambda a, b: torch.cat([a, b], 1)), ("sum", torch.add), ("product", torch.mul)],
)
def test_every_layer_is_merged(merge, by_hand):
    model, hidden = BRNN(3, 4, units=6, merge=merge, one_hot=True), PHONES
    for layer in model.layers:
        hidden = by_hand(*layer(hidden, [11]).unbind(1))
    torch.testing.assert_close(model(PHONES, [11]), model.output(hidden))


def test_the_look_up_is_a_linear_layer_and_an_unseen_phone_is_their_mix():
    layer = OneHotLinear(3, 5)
    for parameter in layer.parameters():
        torch.nn.init.normal_(parameter)
    inputs = torch.tensor([[0, 1, 0], [1 / 3, 1 / 3, 1 / 3]])
    torch.testing.assert_close(layer(torch.tensor([2, 0])), inputs @ layer.weight + layer.bias)


def test_loss_is_equation_5_without_the_drop_outs():
    model, target = BRNN(3, 4, units=6, one_hot=True), torch.randn(11, 3)
    target[1:3, 0] = target[4:, 2] = torch.nan
    outputs, expected = model(PHONES, [4, 7]).tolist(), 0.0
    for frames in range(4), range(4, 11):
        for channel in range(3):
            known = [t for t in frames if not target[t, channel].isnan()]
            expected += sum(
                (outputs[t][channel] - target[t, channel]) ** 2 / len(known) for t in known
            )
    loss = squared(model(PHONES, [4, 7]), target, [4, 7], torch.ones(3)).mean()
    assert loss.item() == pytest.approx(float(expected) / 2, rel=1e-5)
    loss.backward()
    assert all(parameter.grad.isfinite().all() for parameter in model.parameters())


@pytest.mark.parametrize(
    ("name", "gates", "units"),
    [("paper", 3, 128), ("paper_lstm", 4, 128), ("paper_gru224", 3, 224)],
)
def test_the_papers_configs_have_the_papers_sizes_and_one_method(name, gates, units):
    config = read_yaml(ROOT / f"conf/tuning/train_brnn_{name}.yaml")
    model = BRNN(12, 50, **config["model_conf"], one_hot=True)
    layers = sum(2 * gates * units * (inputs + units + 1) for inputs in (50, 2 * units))
    assert sum(each.numel() for each in model.parameters()) == layers + (2 * units + 1) * 12
    paper = read_yaml(ROOT / "conf/tuning/train_brnn_paper.yaml")
    assert config | {"model_conf": None} == paper | {"model_conf": None}
