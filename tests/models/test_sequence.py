import numpy as np
import pytest
import torch
from scipy.interpolate import CubicHermiteSpline

from p2a_plugin.core.normaliser import Normaliser
from p2a_plugin.models import BRNN, LinearMap
from p2a_plugin.models.losses import rmse, squared
from p2a_plugin.models.stacked import Table, share, stack
from p2a_plugin.task.espnet_model import ESPnetSequenceModel


def test_steps_become_frames_on_a_cubic_through_their_middles():
    model, steps = BRNN(1, 0, 2, units=3, stride=4), torch.randn(11, 2)
    knots = model.at_steps(steps, [3, 8])[3:, 0].detach().numpy()
    middles = 4 * np.arange(8) + 1.5
    curve = CubicHermiteSpline(middles, knots, np.gradient(knots, middles))
    frames = model(steps, [10, 30])[10:, 0].detach()
    np.testing.assert_allclose(frames[6:26], curve(np.arange(6, 26)), atol=1e-6)


def test_the_linear_map_keeps_slow_movement_and_drops_fast():
    model, times = LinearMap(1, 0, 1), torch.arange(400)[:, None] / 200
    torch.nn.init.ones_(model.output.weight), torch.nn.init.zeros_(model.output.bias)
    slow, fast = (torch.sin(2 * torch.pi * hertz * times) for hertz in (2, 40))
    with torch.no_grad():
        assert (model.predict(slow + fast, [400]).ema - slow)[20:-20].abs().max() < 0.01


def test_the_rmse_loss_is_the_score_in_mm():
    target = torch.tensor([[3.0, np.nan], [-3, np.nan], [1, 2]])
    losses = rmse(torch.zeros(3, 2), target, [2, 1], torch.tensor([2.0, 10]))
    assert losses.tolist() == pytest.approx([6, 11])


@pytest.mark.parametrize(("cell", "stride"), [("gru", 1), ("lstm", 1), ("gru", 4)])
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_side_by_side_each_network_has_the_gradient_it_has_alone(cell, stride, dtype):
    torch.manual_seed(0)
    sizes, mm = (5, 0) if stride == 1 else (0, 2), torch.ones(3)
    networks = [BRNN(3, *sizes, cell, units=6, stride=stride).to(dtype) for _ in range(3)]
    examples = []
    for frames in 9, 30, 14:
        steps = -(-frames // stride)
        inputs = torch.randint(5, (steps,)) if stride == 1 else torch.randn(steps, 2, dtype=dtype)
        examples.append((inputs, torch.randn(frames, 3, dtype=dtype)))
    whole, numbers = stack(networks), [2, 0, 1]
    squared(*Table.of(examples, stride, "cpu").run(whole, numbers), mm).sum().backward()
    for place, (network, number) in enumerate(zip(networks, numbers, strict=True)):
        inputs, target = examples[number]
        squared(network(inputs, [len(target)]), target, [len(target)], mm).backward()
        for name, own in network.named_parameters():
            stacked = share(whole.get_parameter(name).grad, 3)[place]
            torch.testing.assert_close(stacked, own.grad.flatten(), atol=1e-5, rtol=1e-4)


def test_validation_sees_the_running_average():
    model = ESPnetSequenceModel(LinearMap(1, 0, 1), Normaliser(np.zeros(1), np.ones(1)), squared, 4)
    expected = 0.0
    for update in range(60):
        torch.nn.init.constant_(model.learner.output.bias, update)
        expected += (update - expected) * max(9 / (9 + update), 1 / 4)
        assert model.active() is model.learner
    assert model.eval().active().output.bias.item() == pytest.approx(expected)
