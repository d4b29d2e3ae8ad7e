from fractions import Fraction
from itertools import pairwise, product

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import logsumexp
from scipy.stats import norm

from p2a_plugin.models.tmdn.generation import generate


def windows(frames):
    """Rows of the dense window matrix, each with its (order, frame)."""
    rows = {(0, t): np.eye(frames)[t] for t in range(frames)}
    for t, (order, window) in product(
        range(1, frames - 1), {1: [-0.5, 0, 0.5], 2: [1, -2, 1]}.items()
    ):
        rows[order, t] = np.pad(window, (t - 1, frames - t - 2))
    return tuple(np.array(list(rows)).T), np.array(list(rows.values()))


def dense(mean, variance):
    places, matrix = windows(mean.shape[1])
    weighted = matrix.T / variance[places]
    return np.linalg.solve(weighted @ matrix, weighted @ mean[places])


def exact(mean, variance):
    """The dense solve in rational numbers, where no range of variances loses anything."""
    places, matrix = windows(mean.shape[1])
    rational = np.vectorize(lambda value: Fraction(float(value)))
    weighted = rational(matrix).T / rational(variance[places])
    system = weighted @ rational(np.column_stack([matrix, mean[places]]))
    for row in range(len(system)):
        pivot = system[row] / system[row, row]
        system -= np.outer(system[:, row], pivot)
        system[row] = pivot
    return system[:, -1].astype(float)


def one_gaussian(mean, variance):
    frames = mean.shape[1]
    return generate(np.ones((1, 1, frames)), mean[None, None], variance[None, None], [frames])[0]


def mixture(seed, mixtures, frames):
    rng = np.random.default_rng(seed)
    shape = mixtures, 3, frames
    return (
        rng.dirichlet([1] * mixtures, frames).T,
        rng.normal(size=shape),
        rng.lognormal(size=shape),
    )


def log_likelihood(x, weights, means, variances):
    places, matrix = windows(len(x))
    terms = np.zeros(means.shape)
    terms[:, *places] = norm.logpdf(matrix @ x, means[:, *places], variances[:, *places] ** 0.5)
    return logsumexp(terms.sum(1), 0, weights).sum()


def test_each_channel_of_each_utterance_is_its_dense_solve():
    rng, lengths = np.random.default_rng(0), [1, 2, 3, 4, 57, 1, 200]
    shape = 7, 1, 3, sum(lengths)
    means, variances = rng.normal(size=shape), rng.lognormal(0, 2, shape)
    result = generate(np.ones((7, 1, sum(lengths))), means, variances, lengths)
    for channel, span in product(range(7), pairwise(np.cumsum([0, *lengths]))):
        frames = slice(*span)
        expected = dense(means[channel, 0, :, frames], variances[channel, 0, :, frames])
        np.testing.assert_allclose(result[channel, frames], expected, atol=1e-8)


@pytest.mark.parametrize("frames", [1, 2, 3, 4, 1000])
@pytest.mark.parametrize("mixtures", [1, 4])
def test_a_constant_stays_constant_to_its_ends_whatever_the_variances(frames, mixtures):
    weights = mixture(0, mixtures, frames)[0][None]
    means = np.zeros((1, mixtures, 3, frames)) + [[10], [0], [0]]
    for by_window in product([1e-20, 1, 1e20], repeat=3):
        variances = np.ones(means.shape) * np.array(by_window)[:, None]
        np.testing.assert_allclose(generate(weights, means, variances, [frames]), 10, rtol=1e-9)


@pytest.mark.parametrize("by_window", list(product([1e-20, 1, 1e20], repeat=3)), ids=str)
def test_extreme_windows_match_exact_arithmetic(by_window):
    _, (mean,), (variance,) = mixture(1, 1, 9)
    variance *= np.array(by_window)[:, None]
    np.testing.assert_allclose(one_gaussian(mean, variance), exact(mean, variance), atol=1e-8)


@pytest.mark.parametrize("seed", range(20))
def test_variances_that_jump_over_forty_decades_match_exact_arithmetic(seed):
    rng = np.random.default_rng(seed)
    mean, variance = rng.normal(size=(3, 12)), 10 ** rng.uniform(-20, 20, (3, 12))
    np.testing.assert_allclose(one_gaussian(mean, variance), exact(mean, variance), atol=1e-6)


@pytest.mark.parametrize(
    ("seed", "mixtures", "frames"), [(0, 2, 30), (1, 4, 30), (2, 4, 3), (3, 2, 1)]
)
def test_em_starts_at_the_heaviest_components_and_climbs_to_a_peak(seed, mixtures, frames):
    weights, means, variances = density = mixture(seed, mixtures, frames)
    steps = [generate(*(each[None] for each in density), [frames], n)[0] for n in range(60)]
    heaviest = weights.argmax(0), slice(None), np.arange(frames)
    np.testing.assert_allclose(steps[0], dense(means[heaviest].T, variances[heaviest].T))
    likelihoods = [log_likelihood(x, *density) for x in steps]
    assert np.diff(likelihoods).min() > -1e-12 and likelihoods[-1] > likelihoods[0]
    peak = -minimize(lambda x: -log_likelihood(x, *density), steps[-1]).fun
    assert likelihoods[-1] == pytest.approx(peak, abs=1e-3 * frames)


def test_each_channels_em_is_its_own():
    densities = [mixture(seed, 2, 50) for seed in range(6)]
    together = generate(*map(np.array, zip(*densities, strict=True)), [50])
    alone = [generate(*(each[None] for each in density), [50])[0] for density in densities]
    np.testing.assert_allclose(together, alone, atol=1e-12)


def test_em_survives_extreme_variances_and_weights_of_zero():
    weights, means, _ = mixture(4, 4, 500)
    weights[0] = 0
    variances = 10 ** np.random.default_rng(4).uniform(-20, 20, means.shape)
    result = generate(weights[None], means[None], variances[None], [500])
    assert np.abs(result).max() < 100


def test_shapes_that_do_not_fit_are_refused():
    with pytest.raises(ValueError, match="do not fit"):
        generate(np.ones((1, 1, 5)), np.ones((1, 1, 3, 5)), np.ones((1, 1, 3, 5)), [6])
