from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from p2a_plugin.core.errors import UserError
from p2a_plugin.core.records import Track
from p2a_plugin.corpora.resample import resample


def resampled(times, values):
    return resample(Track(Path("a.csv"), np.asarray(times), np.c_[values], ("a_x",)))[:, 0]


def movement(times):
    """Far from 0 and moving at both ends, where a filter would ring."""
    return 100 + 10 * np.sin(2 * np.pi * 4 * times + 1) + 20 * times


@given(rate=st.floats(90, 2000), decimals=st.sampled_from([4, 9]), start=st.floats(0, 1))
def test_any_rate_gives_the_same_movement_up_to_both_ends(rate, decimals, start):
    times = (start + np.arange(int(rate))) / rate
    frames = resampled(times.round(decimals), movement(times))
    assert len(frames) == pytest.approx(times[-1] * 200 + 0.5, abs=0.55)
    # At its fastest this movement covers 0.03 mm in a ninth of a millisecond.
    expected = movement((np.arange(len(frames)) / 200).clip(times[0]))
    np.testing.assert_allclose(frames, expected, atol=0.03)


def test_200_hz_passes_unchanged():
    values = np.random.default_rng(0).normal(50, 5, 2000)
    times = (np.arange(2000) / 200).astype(np.float32).astype(float)
    np.testing.assert_allclose(resampled(times, values), values, atol=1e-3)


def test_hum_above_the_new_nyquist_does_not_fold_down():
    times = np.arange(1000) / 500
    assert np.abs(resampled(times, np.sin(2 * np.pi * 190 * times))[20:-20]).max() < 0.01


def test_times_rounded_to_milliseconds_add_no_jitter():
    times = np.arange(400) / 400
    frames = resampled(times.round(3), movement(times))
    np.testing.assert_allclose(frames, movement(np.arange(200) / 200), atol=0.03)


def test_uneven_times_are_believed():
    times = np.r_[0, np.random.default_rng(0).uniform(0.007, 0.013, 100).cumsum()]
    frames = resampled(times, movement(times))
    np.testing.assert_allclose(frames, movement(np.arange(len(frames)) / 200), atol=0.03)


@pytest.mark.parametrize("rows_are_absent", [False, True])
def test_a_drop_out_stays_missing_and_spreads_no_further(rows_are_absent):
    times = np.arange(250) / 250
    lost = (times > 0.401) & (times < 0.439)
    values, kept = np.where(lost, np.nan, movement(times)), ~(lost & rows_are_absent)
    frames = resampled(times[kept], values[kept])
    assert np.flatnonzero(np.isnan(frames)).tolist() == list(range(81, 88))
    assert np.nanmax(np.abs(frames - movement(np.arange(200) / 200))) < 0.1


def test_a_late_start_keeps_the_labels_clock():
    times = 0.5 + np.arange(100) / 100
    frames = resampled(times, movement(times))
    assert np.isnan(frames[:98]).all()
    assert frames[150] == pytest.approx(movement(0.75), abs=0.01)


@pytest.mark.parametrize(
    ("times", "cause"),
    [
        ([0, 4, 8.0], "must be in seconds"),
        ([0, 0.01, 0.01], "must increase"),
        ([1.7e9, 1.7e9 + 0.01], "end between 0 and 7200"),
        ([0, np.nan], "sample 2 has no time"),
        ([0.0], "fewer than two"),
    ],
)
def test_impossible_times(times, cause):
    with pytest.raises(UserError, match=f"a.csv: .*{cause}"):
        resampled(times, np.zeros(len(times)))
