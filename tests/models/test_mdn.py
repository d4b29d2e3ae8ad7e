import pytest
import torch
from torch.distributions import Categorical, Independent, MixtureSameFamily, Normal

from p2a_plugin.models.tmdn.frames import Examples, Frames
from p2a_plugin.models.tmdn.mdn import Density, Stack


def torchs_own(outputs, orders=slice(3)):
    """One network's mixture, from [mixtures * 7, frames]."""
    parts = outputs.T.unflatten(1, (-1, 7))
    gaussians = Normal(parts[..., 1:4][..., orders], parts[..., 4:][..., orders].exp())
    return MixtureSameFamily(Categorical(logits=parts[..., 0]), Independent(gaussians, 1))


def test_the_likelihood_and_the_moments_are_torchs_own():
    torch.manual_seed(0)
    outputs, targets = torch.randn(1, 28, 9).double(), torch.randn(1, 3, 9).double()
    density = Density.from_outputs(outputs)
    expected = torchs_own(outputs[0]).log_prob(targets[0].T)
    torch.testing.assert_close(density.log_likelihood(targets)[0], expected)

    position = torchs_own(outputs[0], slice(1))
    torch.testing.assert_close(density.position_moments(), (position.mean.T, position.stddev.T))
    targets[:, 1:] = torch.nan
    torch.testing.assert_close(
        density.log_likelihood(targets)[0], position.log_prob(targets[0, :1].T)
    )
    targets[:] = torch.nan
    assert density.log_likelihood(targets).abs().max() < 1e-12


@pytest.mark.parametrize("wide", [[0], [1], [0, 1]])
def test_a_log_deviation_of_100_and_a_logit_of_minus_200_lose_nothing(wide):
    outputs, targets = torch.zeros(1, 2, 7, 1), torch.full((1, 3, 1), 7.0)
    outputs[0, 0, 0], outputs[0, wide, 4:] = -200, 100
    outputs = outputs.flatten(1, 2).requires_grad_()
    ours = Density.from_outputs(outputs).log_likelihood(targets)[0]
    exact = torchs_own(outputs[0].double()).log_prob(targets[0].T.double())
    torch.testing.assert_close(ours, exact.float())
    torch.testing.assert_close(*(torch.autograd.grad(each, outputs) for each in (ours, exact)))


def test_windows_repeat_each_utterances_own_ends():
    features, context = torch.arange(26.0).view(13, 2), [-3, 0, 2]
    expected = [
        torch.cat([*(part[min(max(t + n, 0), len(part) - 1)] for n in context), torch.ones(1)])
        for part in features.split([1, 8, 4])
        for t in range(len(part))
    ]
    inputs = Frames(features, [1, 8, 4], context).inputs(torch.arange(13))
    assert torch.equal(inputs, torch.stack(expected))


def test_deltas_never_cross_an_end_or_a_drop_out():
    nan = torch.nan
    positions = torch.tensor([0, 1, 4, 9, 5, 7, 7, 8, nan, 2, 3.0])[:, None]
    expected = [
        [nan, 2, 4, nan, nan, nan, 0.5, nan, -3, nan, nan],
        [nan, 2, 2, nan, nan, nan, 1, nan, nan, nan, nan],
    ]
    deltas = Frames(positions, [4, 1, 6], [0]).with_deltas(positions, torch.arange(11))[0, 1:]
    torch.testing.assert_close(deltas, torch.tensor(expected), equal_nan=True)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_the_stacked_gradient_is_autograds_for_each_network_alone(dtype):
    torch.manual_seed(0)
    mixtures, channels, count = [1, 1, 2, 4, 4], [0, 1, 1, 0, 1], 2100  # more than one chunk
    stack = Stack(
        0.3 * torch.randn(5, 6, 9).to(dtype), 0.1 * torch.randn(5, 28, 7).to(dtype), mixtures
    )
    frames = Frames(torch.randn(count, 4).to(dtype), [count], [-1, 1])
    positions, scales = torch.randn(count, 2).to(dtype), torch.tensor([[1, 2, 3], [1, 4, 5]])
    examples, gradient = Examples(frames, positions, scales), stack.blank()
    numbers = torch.arange(1, count - 1)
    losses = examples.losses(stack, channels, numbers, gradient)
    torch.testing.assert_close(examples.losses(stack, channels, numbers), losses)

    inputs = frames.inputs(numbers).double()
    targets = frames.with_deltas(positions, numbers) / scales[..., None]
    for row, (size, channel) in enumerate(zip(mixtures, channels, strict=True)):
        hidden, output = (each[row].double().clone().requires_grad_() for each in stack.tensors)
        outputs = output[:, :-1] @ (hidden @ inputs.T).tanh() + output[:, -1:]
        loss = -torchs_own(outputs[: 7 * size]).log_prob(targets[channel].T.double()).mean()
        ours = losses[row], *(each[row].double() for each in gradient.tensors)
        expected = loss, *torch.autograd.grad(loss, (hidden, output))
        torch.testing.assert_close(ours, expected, atol=1e-5, rtol=1e-5)
