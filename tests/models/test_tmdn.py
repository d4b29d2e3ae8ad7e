import numpy as np
import pytest
import torch

from p2a_plugin.core.files import read_yaml
from p2a_plugin.core.low_pass import low_pass
from p2a_plugin.models.tmdn.network import TMDN
from tests.models.test_generation import dense
from tests.workspace import ROOT


@pytest.mark.parametrize("name", ["train_tmdn", "train_tmdn_paper"])
def test_both_configs_are_the_papers_36_networks_of_410_inputs(name):
    model = TMDN(12, 41, **read_yaml(ROOT / f"conf/tuning/{name}.yaml")["model_conf"])
    assert model.hidden.shape == (36, 100, 410 + 1)
    assert model.mixtures_of == [1] * 12 + [2] * 12 + [4] * 12
    assert model.context == list(range(-9, 10, 2))


def test_a_prediction_is_the_dense_solve_on_the_unscaled_outputs():
    torch.manual_seed(0)
    model, features = TMDN(2, 3, units=5, context=[0]), torch.randn(30, 3)
    model.scales[:, 1:] = torch.tensor([[0.1, 0.02], [0.3, 0.05]])
    model.chosen[0] = 2
    prediction = model.predict(features, [30], variants=True)

    activity = (model.hidden[1, :, :-1] @ features.T + model.hidden[1, :, -1:]).tanh()
    outputs = model.output[1, :, :-1] @ activity + model.output[1, :, -1:]
    means, stds = (each * model.scales[1, :, None] for each in (outputs[1:4], outputs[4:7].exp()))
    np.testing.assert_allclose(
        prediction.ema[:, 1], dense(means.numpy(), stds.numpy() ** 2), atol=1e-5
    )
    np.testing.assert_allclose(prediction.std[:, 1], stds[0], atol=1e-5)
    smoothed = low_pass(means[0].numpy(), 10)
    np.testing.assert_allclose(prediction.variants["low_pass"][:, 1], smoothed, atol=1e-5)
    assert torch.equal(prediction.ema[:, 0], prediction.variants["mix4"][:, 0])


def test_utterances_of_any_length_do_not_affect_each_other():
    torch.manual_seed(0)
    model, features, lengths = TMDN(2, 3, units=5), torch.randn(46, 3), [1, 40, 2, 3]
    together = model.predict(features, lengths, True).variants
    alone = [model.predict(part, [len(part)], True).variants for part in features.split(lengths)]
    for name, values in together.items():
        joined = torch.cat([each[name] for each in alone])
        torch.testing.assert_close(values, joined, atol=1e-5, rtol=0)


def test_the_low_pass_halves_its_cut_off_with_no_delay():
    wave = np.sin(2 * np.pi * 6 * np.arange(600) / 200)
    np.testing.assert_allclose(low_pass(wave + 10, 6)[100:-100], wave[100:-100] / 2 + 10, atol=1e-4)
    np.testing.assert_allclose(low_pass(np.full(5, 10.0), 1), 10)
