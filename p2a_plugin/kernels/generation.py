"""The most likely trajectory under each frame's density of position, delta and delta-delta.

Tokuda, Yoshimura, Masuko, Kobayashi and Kitamura, "Speech parameter generation algorithms for
HMM-based speech synthesis", ICASSP 2000. The windows are (-0.5, 0, 0.5) and (1, -2, 1). They do
not fit on an utterance's first and last frame, so there only the position counts.
"""

from collections.abc import Sequence

import numpy as np
from numba import njit, prange

from p2a_plugin.kernels.threads import torch_threads

Array = np.ndarray

# EM stops once an iteration gains less log likelihood than this, for each frame.
_TOLERANCE = 1e-5
# Products of three precisions must fit in float64.
_LARGEST_PRECISION = 1e100


def generate(
    weights: Array, means: Array, variances: Array, lengths: Sequence[int], iterations: int = 100
) -> Array:
    """Float64 positions [channels, frames].

    Args:
        weights: [channels, mixtures, frames]. Utterances lie end to end.
        means, variances: [channels, mixtures, 3, frames].
        lengths: the frames of each utterance.
        iterations: the most steps of EM, which starts from each frame's heaviest component.
    """
    # The compiled loops check no index.
    expected = (*weights.shape[:2], 3, sum(lengths))
    if not means.shape == variances.shape == expected or weights.shape[2:] != expected[3:]:
        shapes = weights.shape, means.shape, variances.shape
        raise ValueError(f"shapes {shapes} do not fit each other and {sum(lengths)} frames")
    if min(lengths) < 1:
        raise ValueError(f"every utterance needs a frame, but the lengths are {lengths}")
    weights, means, variances = (
        np.ascontiguousarray(each, np.float64) for each in (weights, means, variances)
    )
    starts = np.cumsum([0, *lengths], dtype=np.int64)
    positions = np.empty((len(weights), sum(lengths)))
    with torch_threads():
        _generate_all(starts, weights, means, variances, iterations, positions)
    return positions


@njit(parallel=True, cache=True)
def _generate_all(
    starts: Array, weights: Array, means: Array, variances: Array, iterations: int, out: Array
) -> None:
    channels = len(weights)
    for task in prange(channels * (starts.size - 1)):
        utterance, c = divmod(np.int64(task), channels)
        x = out[c, starts[utterance] : starts[utterance + 1]]
        _generate_one(weights[c], means[c], variances[c], starts[utterance], iterations, x)


@njit(error_model="numpy")
def _generate_one(
    weights: Array, means: Array, variances: Array, first: int, iterations: int, x: Array
) -> None:
    mixtures, frames = len(weights), x.size
    mean, precision, work = np.empty((frames, 3)), np.empty((frames, 3)), np.empty((frames, 3))
    for t in range(frames):
        heaviest = 0
        for k in range(1, mixtures):
            if weights[k, first + t] > weights[heaviest, first + t]:
                heaviest = k
        for d in range(3):
            mean[t, d] = means[heaviest, d, first + t]
            precision[t, d] = _precision(variances[heaviest, d, first + t])
    _solve(mean, precision, work, x)
    if mixtures == 1:
        return

    # What every step of EM reads, laid out frame by frame.
    centres, precisions = np.empty((frames, mixtures, 3)), np.empty((frames, mixtures, 3))
    log_peaks = np.empty((frames, mixtures))
    for t in range(frames):
        for k in range(mixtures):
            volume = 1.0
            for d in range(3):
                fits = d == 0 or 0 < t < frames - 1
                centres[t, k, d] = means[k, d, first + t]
                precisions[t, k, d] = _precision(variances[k, d, first + t]) if fits else 0.0
                volume *= precisions[t, k, d] if fits else 1.0
            log_peaks[t, k] = np.log(weights[k, first + t] * np.sqrt(volume))
    before = -np.inf
    for _ in range(iterations):
        likelihood = _expect(log_peaks, centres, precisions, x, mean, precision)
        if likelihood - before < _TOLERANCE * frames:
            break
        before = likelihood
        _solve(mean, precision, work, x)


@njit(inline="always", error_model="numpy")
def _precision(variance: float) -> float:
    return min(max(1 / variance, 1 / _LARGEST_PRECISION), _LARGEST_PRECISION)


@njit(error_model="numpy")
def _expect(
    log_peaks: Array, centres: Array, precisions: Array, x: Array, mean: Array, precision: Array
) -> float:
    """Merge each frame's components into `mean` and `precision`, by how well they explain `x`.

    Returns the log likelihood of `x`, less a constant.
    """
    frames, mixtures = log_peaks.shape
    shares, likelihood = np.empty(mixtures), 0.0
    for t in range(frames):
        left, right = x[max(t - 1, 0)], x[min(t + 1, frames - 1)]
        observed = x[t], (right - left) / 2, right - 2 * x[t] + left
        top = -np.inf
        for k in range(mixtures):
            shares[k] = log_peaks[t, k]
            for d in range(3):
                shares[k] -= precisions[t, k, d] * (observed[d] - centres[t, k, d]) ** 2 / 2
            top = max(top, shares[k])
        total = 0.0
        for k in range(mixtures):
            shares[k] = np.exp(shares[k] - top)
            total += shares[k]
        likelihood += top + np.log(total)
        for d in range(3):
            pull, pulled = 0.0, 0.0
            for k in range(mixtures):
                pull += shares[k] * precisions[t, k, d]
                pulled += shares[k] * precisions[t, k, d] * centres[t, k, d]
            # NaN where a window does not fit, which `_solve` never reads.
            mean[t, d], precision[t, d] = pulled / pull, pull / total
    return likelihood


@njit(error_model="numpy", fastmath={"contract"})
def _solve(mean: Array, precision: Array, work: Array, x: Array) -> None:
    """Fill `x` with the weighted least-squares fit to `mean`. The others are [frames, 3].

    This is banded elimination, arranged so that precisions are only ever added and multiplied. A
    Cholesky factorisation subtracts them, and so loses the weak ones next to much stronger ones.
    With v = x[t] - x[t-1], the cost of all before t is a (x[t] - m)^2 + b (v - g - h x[t])^2.
    """
    frames = x.size
    if frames < 3:
        x[:] = mean[:, 0]
        return
    a, m = precision[1, 0], mean[1, 0]
    # k is 1 - h, carried along because that difference would cancel.
    b, g, h, k = precision[0, 0], -mean[0, 0], 1.0, 0.0
    for t in range(1, frames - 1):
        # Three terms pull on v: the past, and the two windows, through the next step u.
        q, r, two_steps, bend = precision[t, 1] / 4, precision[t, 2], 2 * mean[t, 1], mean[t, 2]
        share = 1 / (b + q + r)
        # v as a constant, plus multiples of x[t] and of u.
        work[t, 0] = (b * g + q * two_steps - r * bend) * share
        work[t, 1], work[t, 2] = b * h * share, (r - q) * share
        # Without v, each pair of the three leaves a term. With y = x[t+1], the cost is
        # w1 (k u + h y - e1)^2 + w2 (j u - h y - e2)^2 + w3 (2 u - e3)^2 + a (y - u - m)^2.
        w1, w2, w3, j = b * q * share, b * r * share, q * r * share, 1 + h
        e1, e2, e3 = two_steps - g, bend + g, two_steps + bend
        b = w1 * k * k + w2 * j * j + 4 * w3 + a
        share = 1 / b
        g = (w1 * k * e1 + w2 * j * e2 + 2 * w3 * e3 - a * m) * share
        # Without u, each pair of the four leaves a term in y (the Cauchy-Binet formula).
        pull = 4 * h * h * (w1 * w2 + (w1 + w2) * w3) + a * (w1 + w2 + 4 * w3)
        pulled = 2 * h * (w1 * w2 * (j * e1 - k * e2) + w1 * w3 * (2 * e1 - k * e3))
        pulled += 2 * h * w2 * w3 * (j * e3 - 2 * e2)
        pulled += a * (w1 * (k * m + e1) + w2 * (j * m + e2) + 2 * w3 * (2 * m + e3))
        h, k = (a + h * (w2 * j - w1 * k)) * share, (w1 * k + w2 * j + 4 * w3) * share
        a = pull * share + precision[t + 1, 0]
        m = (pulled * share + precision[t + 1, 0] * mean[t + 1, 0]) / a
    x[-1], u = m, g + h * m
    for t in range(frames - 2, 0, -1):
        x[t] = x[t + 1] - u
        u = work[t, 0] + work[t, 1] * x[t] + work[t, 2] * u
    x[0] = x[1] - u
