"""The most likely trajectory under each frame's density of position, delta and delta-delta.

Tokuda, Yoshimura, Masuko, Kobayashi and Kitamura, "Speech parameter generation algorithms for
HMM-based speech synthesis", ICASSP 2000. The windows are (-0.5, 0, 0.5) and (1, -2, 1). They do
not fit on an utterance's first and last frame, so there only the position counts.
"""

from collections.abc import Sequence

import numpy as np
from numba import njit, prange

from p2a_plugin.models.brnn.kernels.launch import kernel, launch

Array = np.ndarray

# EM stops once an iteration gains less log likelihood than this, for each frame.
_TOLERANCE = 1e-5
# Products of three precisions must fit in float64.
_LARGEST_PRECISION = 1e100
# Channels are solved side by side, in the lanes of vector instructions. A frame is one row: every
# lane's mean position, then their deltas and delta-deltas, then from _VARIANCE on the variances.
_LANES = 4
_VARIANCE = 3 * _LANES


def generate(
    weights: Array, means: Array, variances: Array, lengths: Sequence[int], iterations: int = 100
) -> Array:
    """Return the most likely positions, float64 [channels, frames], in the unit of the means.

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
        np.ascontiguousarray(array, np.float64) for array in (weights, means, variances)
    )
    starts = np.cumsum([0, *lengths], dtype=np.int64)
    positions = np.empty((len(weights), sum(lengths)))
    launch(_generate_all, starts, weights, means, variances, iterations, positions)
    return positions


@kernel
def _generate_all(
    threaded: bool, starts: Array, weights: Array, means: Array, variances: Array,
    iterations: int, out: Array,
) -> None:  # fmt: skip
    tasks = -(-len(weights) // _LANES) * (starts.size - 1)
    if threaded:
        for task in prange(tasks):
            _generate_task(np.int64(task), starts, weights, means, variances, iterations, out)
    else:
        for index in range(tasks):
            _generate_task(np.int64(index), starts, weights, means, variances, iterations, out)


@njit(error_model="numpy")
def _generate_task(
    task: np.int64, starts: Array, weights: Array, means: Array, variances: Array,
    iterations: int, positions: Array,
) -> None:  # fmt: skip
    """Generate one utterance of up to _LANES channels. Each channel stops as it would alone."""
    utterance, group = divmod(int(task), -(-len(weights) // _LANES))
    first, channels = starts[utterance], slice(group * _LANES, (group + 1) * _LANES)
    weights, means, variances = weights[channels], means[channels], variances[channels]
    out = positions[channels, first : starts[utterance + 1]]
    lanes, frames = out.shape
    rows = np.ones((frames, 2 * _VARIANCE))
    for lane in range(lanes):
        _start(weights[lane], means[lane], variances[lane], first, rows, lane)
    _solve(rows)
    for lane in range(lanes):
        _copy_column(rows, lane, out[lane])
    if weights.shape[1] == 1:
        return

    tables = [
        _tabulate(weights[lane], means[lane], variances[lane], first, frames)
        for lane in range(lanes)
    ]
    before, climbing = np.full(lanes, -np.inf), np.ones(lanes, np.bool_)
    for _ in range(iterations):
        for lane in range(lanes):
            if not climbing[lane]:
                continue
            likelihood = _expect(tables[lane], out[lane], rows, lane)
            climbing[lane] = likelihood - before[lane] >= _TOLERANCE * frames
            before[lane] = likelihood
        if not climbing.any():
            return
        _solve(rows)
        for lane in range(lanes):
            if climbing[lane]:
                _copy_column(rows, lane, out[lane])


@njit(inline="always")
def _copy_column(rows: Array, lane: int, x: Array) -> None:
    for t in range(x.size):
        x[t] = rows[t, lane]


@njit(inline="always", error_model="numpy")
def _precision(variance: float) -> float:
    return 1 / min(max(variance, 1 / _LARGEST_PRECISION), _LARGEST_PRECISION)


@njit
def _start(
    weights: Array, means: Array, variances: Array, first: int, rows: Array, lane: int
) -> None:
    """Fill a lane with each frame's heaviest component."""
    for t in range(len(rows)):
        heaviest = 0
        for k in range(1, len(weights)):
            if weights[k, first + t] > weights[heaviest, first + t]:
                heaviest = k
        for d in range(3):
            rows[t, d * _LANES + lane] = means[heaviest, d, first + t]
            rows[t, _VARIANCE + d * _LANES + lane] = variances[heaviest, d, first + t]


@njit(error_model="numpy")
def _tabulate(weights: Array, means: Array, variances: Array, first: int, frames: int) -> Array:
    """Return [frames, mixtures, 7]: three means, three precisions, and the peak's log height."""
    table = np.empty((frames, len(weights), 7))
    for t in range(frames):
        for k in range(len(weights)):
            volume = 1.0
            for d in range(3):
                fits = d == 0 or 0 < t < frames - 1
                table[t, k, d] = means[k, d, first + t]
                table[t, k, 3 + d] = _precision(variances[k, d, first + t]) if fits else 0.0
                volume *= table[t, k, 3 + d] if fits else 1.0
            table[t, k, 6] = np.log(weights[k, first + t] * np.sqrt(volume))
    return table


@njit(error_model="numpy")
def _expect(table: Array, x: Array, rows: Array, lane: int) -> float:
    """Fill a lane with each frame's components, merged by how well they explain `x`.

    Returns the log likelihood of `x`, less a constant.
    """
    frames, mixtures, _ = table.shape
    shares, likelihood = np.empty(mixtures), 0.0
    for t in range(frames):
        left, right = x[max(t - 1, 0)], x[min(t + 1, frames - 1)]
        observed = x[t], (right - left) / 2, right - 2 * x[t] + left
        top = -np.inf
        for k in range(mixtures):
            shares[k] = table[t, k, 6]
            for d in range(3):
                shares[k] -= table[t, k, 3 + d] * (observed[d] - table[t, k, d]) ** 2 / 2
            top = max(top, shares[k])
        total = 0.0
        for k in range(mixtures):
            shares[k] = np.exp(shares[k] - top)
            total += shares[k]
        likelihood += top + np.log(total)
        for d in range(3):
            pull, pulled = 0.0, 0.0
            for k in range(mixtures):
                pull += shares[k] * table[t, k, 3 + d]
                pulled += shares[k] * table[t, k, 3 + d] * table[t, k, d]
            # Not finite where a window does not fit, which `_solve` never reads.
            rows[t, d * _LANES + lane] = pulled / pull
            rows[t, _VARIANCE + d * _LANES + lane] = total / pull
    return likelihood


@njit(error_model="numpy", fastmath={"contract"})
def _solve(rows: Array) -> None:
    """Replace each lane's mean positions by the weighted least-squares fit. The rest is spoilt.

    This is banded elimination, arranged so that precisions are only ever added and multiplied. A
    Cholesky factorisation subtracts them, and so loses the weak ones next to much stronger ones.
    """
    frames = len(rows)
    if frames < 3:
        return
    # With v = x[t] - x[t-1], all that lies before t costs a (x[t] - m)^2 + b (v - g - h x[t])^2.
    # The state holds a, a m, b, g, h, and k = 1 - h, because that difference would cancel.
    state = np.zeros(6 * _LANES)
    for lane in range(_LANES):
        state[2 * _LANES + lane] = _precision(rows[0, _VARIANCE + lane])
        state[3 * _LANES + lane] = -rows[0, lane]
        state[4 * _LANES + lane] = 1
    for t in range(1, frames - 1):
        _eliminate(rows[t], state)
    for lane in range(_LANES):
        last = _precision(rows[-1, _VARIANCE + lane])
        x = (state[_LANES + lane] + last * rows[-1, lane]) / (state[lane] + last)
        rows[-1, lane], state[lane] = x, state[3 * _LANES + lane] + state[4 * _LANES + lane] * x
    for t in range(frames - 2, -1, -1):
        for lane in range(_LANES):
            x, u = rows[t + 1, lane] - state[lane], state[lane]
            state[lane] = (
                rows[t, lane] + rows[t, _LANES + lane] * x + rows[t, 2 * _LANES + lane] * u
            )
            rows[t, lane] = x


@njit(inline="always", error_model="numpy")
def _eliminate(row: Array, state: Array) -> None:
    """Move the state past one frame, and leave in `row` how to find that frame's v again."""
    # The count is _LANES. Given that constant, the compiler unrolls the loop and drops the vectors.
    for lane in range(row.size // 6):
        precision = _precision(row[_VARIANCE + lane])
        a, am = state[lane] + precision, state[_LANES + lane] + precision * row[lane]
        b, g = state[2 * _LANES + lane], state[3 * _LANES + lane]
        h, k = state[4 * _LANES + lane], state[5 * _LANES + lane]
        # Three terms pull on v: the past, and the two windows, through the next step u.
        q, two_steps = _precision(row[_VARIANCE + _LANES + lane]) / 4, 2 * row[_LANES + lane]
        r, bend = _precision(row[_VARIANCE + 2 * _LANES + lane]), row[2 * _LANES + lane]
        share = 1 / (b + q + r)
        # v as a constant, plus multiples of x[t] and of u.
        row[lane] = (b * g + q * two_steps - r * bend) * share
        row[_LANES + lane], row[2 * _LANES + lane] = b * h * share, (r - q) * share
        # Without v, each pair of the three leaves a term. With y = x[t+1], the cost is
        # w1 (k u + h y - e1)^2 + w2 (j u - h y - e2)^2 + w3 (2 u - e3)^2 + a (y - u - m)^2.
        w1, w2, w3, j = b * q * share, b * r * share, q * r * share, 1 + h
        e1, e2, e3 = two_steps - g, bend + g, two_steps + bend
        b = w1 * k * k + w2 * j * j + 4 * w3 + a
        share = 1 / b
        # Without u, each pair of the four leaves a term in y (the Cauchy-Binet formula).
        pull = 4 * h * h * (w1 * w2 + (w1 + w2) * w3) + a * (w1 + w2 + 4 * w3)
        pulled = 2 * h * (w1 * w2 * (j * e1 - k * e2) + w1 * w3 * (2 * e1 - k * e3))
        pulled += 2 * h * w2 * w3 * (j * e3 - 2 * e2)
        pulled += am * (w1 * k + w2 * j + 4 * w3) + a * (w1 * e1 + w2 * e2 + 2 * w3 * e3)
        state[lane], state[_LANES + lane] = pull * share, pulled * share
        state[2 * _LANES + lane] = b
        state[3 * _LANES + lane] = (w1 * k * e1 + w2 * j * e2 + 2 * w3 * e3 - am) * share
        state[4 * _LANES + lane] = (a + h * (w2 * j - w1 * k)) * share
        state[5 * _LANES + lane] = (w1 * k + w2 * j + 4 * w3) * share
