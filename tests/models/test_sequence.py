import numpy as np
import pytest
import torch
from scipy.interpolate import CubicHermiteSpline

from p2a_plugin.models.brnn.network import BRNN
from p2a_plugin.models.linear_map import LinearMap
from p2a_plugin.models.losses import rmse


def test_steps_become_frames_on_a_cubic_through_their_middles():
    model, steps = BRNN(1, 2, units=3), torch.randn(11, 2)
    model.stride = 4
    knots = model.at_steps(steps, [3, 8])[3:, 0].detach().numpy()
    middles = 4 * np.arange(8) + 1.5
    curve = CubicHermiteSpline(middles, knots, np.gradient(knots, middles))
    frames = model(steps, [10, 30])[10:, 0].detach()
    np.testing.assert_allclose(frames[6:26], curve(np.arange(6, 26)), atol=1e-6)


def test_the_linear_map_keeps_slow_movement_and_drops_fast():
    model, times = LinearMap(1, 1), torch.arange(400)[:, None] / 200
    torch.nn.init.ones_(model.output.weight), torch.nn.init.zeros_(model.output.bias)
    slow, fast = (torch.sin(2 * torch.pi * hertz * times) for hertz in (2, 40))
    with torch.no_grad():
        assert (model.predict(slow + fast, [400]).ema - slow)[20:-20].abs().max() < 0.01


def test_the_rmse_loss_is_the_score_in_mm():
    target = torch.tensor([[3.0, np.nan], [-3, np.nan], [1, 2]])
    losses = rmse(torch.zeros(3, 2), target, [2, 1], torch.tensor([2.0, 10]))
    assert losses.tolist() == pytest.approx([6, 11])
