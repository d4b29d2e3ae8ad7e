"""Frequency-warped line spectral frequencies of WORLD's spectral envelope.

Richmond (2009) took the envelope from STRAIGHT. CheapTrick (Morise, 2015) is its open successor.
"""

import sys
import warnings
from collections.abc import Iterator
from functools import cache
from types import ModuleType

import numpy as np

from p2a_plugin.core.errors import UserError
from p2a_plugin.core.records import FRAME_RATE
from p2a_plugin.formats.audio import SAMPLE_RATE

ORDER = 40
# The all-pass coefficient that comes closest to the mel scale at 16 kHz.
_WARP = 0.42
# Noise this far under a frame's power keeps its prediction filter stable, and its lines apart.
_RELATIVE_FLOOR = 1e-9
# Under the noise of 16-bit audio, yet near enough that digital silence is no wild outlier.
_ABSOLUTE_FLOOR = 1e-12
# An envelope is 25 times the size of its features, so a long recording's is never held whole.
_BLOCK_FRAMES = 2000


def lsf(samples: np.ndarray) -> np.ndarray:
    """Return [frames, 41]: 40 rising frequencies in warped radians, and then the log gain."""
    return np.concatenate([envelope_to_lsf(block) for block in envelope(samples)])


def envelope(samples: np.ndarray) -> Iterator[np.ndarray]:
    """Yield blocks of power [frames, bins] up to the Nyquist frequency, from float64 samples."""
    pyworld = _import_pyworld()
    pitch, times = pyworld.dio(samples, SAMPLE_RATE, frame_period=1000 / FRAME_RATE)
    pitch = pyworld.stonemask(samples, pitch, times, SAMPLE_RATE)
    for start in range(0, len(times), _BLOCK_FRAMES):
        block = slice(start, start + _BLOCK_FRAMES)
        yield pyworld.cheaptrick(samples, pitch[block], times[block], SAMPLE_RATE)


def envelope_to_lsf(power: np.ndarray) -> np.ndarray:
    """Fit an all-pole filter to power [frames, bins] on the warped axis, and return as `lsf`."""
    correlation = _warped_cosines(power.shape[1]) @ power.T
    correlation[0] += _RELATIVE_FLOOR * correlation[0] + _ABSOLUTE_FLOOR
    reflection, residual = _levinson(correlation)
    # Mirroring the spectrum swaps the symmetric polynomial for the antisymmetric one.
    mirrored = reflection * (-1) ** np.arange(1, ORDER + 1)
    lines = np.hstack([_symmetric_roots(reflection), np.pi - _symmetric_roots(mirrored)])
    return np.column_stack([np.sort(lines), np.log(residual) / 2])


@cache
def _import_pyworld() -> ModuleType:
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "pkg_resources is deprecated")
            import pyworld
    except ImportError as error:
        raise UserError(
            f"`frontend: lsf` needs pyworld, which cannot be imported ({error}). Install a C++ "
            "compiler (on Debian and Ubuntu, g++ and python3-dev), and then run: "
            f"{sys.executable} -m pip install pyworld"
        ) from None
    return pyworld


@cache
def _warped_cosines(bins: int) -> np.ndarray:
    """Return the trapezium rule [lags, bins] for an autocorrelation along the warped axis."""
    angle = np.linspace(0, np.pi, bins)
    warped = angle + 2 * np.arctan2(_WARP * np.sin(angle), 1 - _WARP * np.cos(angle))
    widths = (1 - _WARP**2) / (1 - 2 * _WARP * np.cos(angle) + _WARP**2) / (bins - 1)
    widths[[0, -1]] /= 2
    return widths * np.cos(np.outer(np.arange(ORDER + 1), warped))


def _levinson(correlation: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Turn [lags, frames] into reflection coefficients [frames, order] and residuals [frames]."""
    predictor, residual = np.zeros_like(correlation), correlation[0].copy()
    predictor[0] = 1
    reflection = []
    for order in range(1, len(correlation)):
        k = -np.einsum("lf,lf->f", predictor[:order], correlation[order:0:-1]) / residual
        predictor[1 : order + 1] += k * predictor[order - 1 :: -1]
        residual *= 1 - k * k
        reflection.append(k)
    return np.column_stack(reflection), residual


def _symmetric_roots(reflection: np.ndarray) -> np.ndarray:
    """Return the angles [frames, order / 2] in (0, pi) where A(z) + A(1/z) / z^(order + 1) is 0.

    The split Levinson recursion makes 2 + 2 cos(angle) the eigenvalues of a symmetric tridiagonal
    matrix. A search along the circle, as SPTK's, misses roots that lie close together.
    """
    previous = np.column_stack([np.ones(len(reflection)), reflection[:, :-1]])
    terms = (1 + previous) * (1 - reflection)
    even, odd = terms[:, ::2], terms[:, 1::2]
    place = np.arange(even.shape[1])
    matrix = np.zeros((len(terms), len(place), len(place)))
    matrix[:, place, place] = even + odd
    matrix[:, place[1:], place[:-1]] = np.sqrt(odd[:, :-1] * even[:, 1:])
    return np.arccos(np.linalg.eigvalsh(matrix) / 2 - 1)
