import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.linalg import solve_toeplitz
from scipy.signal import lfilter

from p2a_plugin.formats.audio import read_audio
from p2a_plugin.inputs.frontends import lsf

TIMES = np.arange(8000) / 16000
NOISE = np.random.default_rng(0).normal(size=8000)


def warp(angle, coefficient=0.42):
    """The phase lag of the all-pass filter itself."""
    delay = np.exp(-1j * angle)
    return np.abs(np.angle((delay - coefficient) / (1 - coefficient * delay)))


def by_the_textbook(power):
    """Resample along the warped axis, solve the normal equations, and find the roots."""
    cepstrum = np.fft.irfft(np.log(power))[: len(power)]
    cepstrum[1:-1] *= 2
    unwarped = warp(np.linspace(0, np.pi, 4097), -0.42)
    correlation = np.fft.irfft(np.exp(np.cos(np.outer(unwarped, range(len(power)))) @ cepstrum))
    correlation[0] += 1e-9 * correlation[0] + 1e-12
    a = np.r_[1, solve_toeplitz(correlation[:40], -correlation[1:41]), 0]
    angles = np.angle(np.r_[np.roots(a + a[::-1]), np.roots(a - a[::-1])])
    lines = np.sort(angles[(angles > 1e-6) & (angles < np.pi - 1e-6)])
    return np.r_[lines, np.log(a[:41] @ correlation[:41]) / 2]


@given(st.integers(0, 10**6))
def test_any_smooth_envelope_gives_the_textbooks_lines(seed):
    cepstrum = np.random.default_rng(seed).normal(size=30) * 2 / np.arange(1, 31)
    power = np.exp(np.cos(np.outer(np.linspace(0, np.pi, 513), range(30))) @ cepstrum)
    np.testing.assert_allclose(
        lsf.envelope_to_lsf(power[None])[0], by_the_textbook(power), atol=1e-6
    )


def test_a_real_recording_gives_the_textbooks_lines(shared_data):
    (power,) = lsf.envelope(read_audio(shared_data / "mocha/fsew0_001.wav"))
    features = lsf.envelope_to_lsf(power)
    assert features.shape == (444, 41)  # 2.22 s
    expected = [by_the_textbook(frame) for frame in power[::20]]
    np.testing.assert_allclose(features[::20], expected, atol=2e-3)


def test_the_closest_lines_lie_at_a_resonance_on_the_warped_axis():
    angle = 2 * np.pi * 1500 / 16000
    pulses = np.arange(8000) % 160 == 0
    voice = lfilter([0.05], [1, -2 * 0.99 * np.cos(angle), 0.99**2], pulses)
    lines = lsf.lsf(voice)[50, :40]
    assert lines[np.diff(lines).argmin()] == pytest.approx(warp(angle), abs=0.04)


@pytest.mark.parametrize(
    "samples",
    [
        np.zeros(8000),
        np.ones(8000),
        np.sign(np.sin(2 * np.pi * 125 * TIMES)),
        (50 * NOISE).clip(-1, 1),
        np.sin(2 * np.pi * 1000 * TIMES),
        np.cos(np.pi * np.arange(8000)),
        1e-9 * NOISE,
        32768 * NOISE * (TIMES > 0.25),
        np.array([0.5]),
    ],
    ids="silence offset square clipped tone nyquist quiet unscaled one-sample".split(),
)
def test_lines_are_finite_and_in_order(samples):
    features = lsf.lsf(samples).astype(np.float32)
    assert np.isfinite(features).all()
    assert (np.diff(features[:, :40], prepend=0, append=np.pi) > 0).all()


def test_blocks_leave_no_seam(monkeypatch):
    whole = lsf.lsf(NOISE / 10)
    monkeypatch.setattr(lsf, "_BLOCK_FRAMES", 7)
    np.testing.assert_allclose(lsf.lsf(NOISE / 10), whole, atol=1e-7)


def test_loudness_moves_only_the_gain():
    voice = lfilter([0.05], [1, -1.2, 0.8], (np.arange(8000) % 160 == 0) + 0.01 * NOISE)
    change = (lsf.lsf(voice / 10) - lsf.lsf(voice))[10:-10]
    np.testing.assert_allclose(change[:, :40], 0, atol=2e-3)
    np.testing.assert_allclose(change[:, 40], -np.log(10), atol=2e-3)


def test_without_pyworld_only_the_analysis_fails_and_says_what_to_install():
    program = """if True:
        import sys
        sys.modules["pyworld"] = None
        from p2a_plugin.inputs.frontends import lsf
        lsf.lsf([0.0])
    """
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert "UserError: `frontend: lsf` needs pyworld" in done.stderr
    assert done.stderr.endswith(f"{sys.executable} -m pip install pyworld\n")
