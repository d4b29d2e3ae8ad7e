"""Any track onto the frame grid, with no shift in time and no ringing at its ends."""

from functools import lru_cache

import numpy as np

from p2a_plugin.core.errors import UserError
from p2a_plugin.core.records import FRAME_RATE, LONGEST_UTTERANCE, Seconds, Track

LOWEST_RATE, HIGHEST_RATE = 10, 20_000
_ANTI_ALIAS_HZ = 0.4 * FRAME_RATE
_FILTER_MEMORY: Seconds = 0.25
# A time column printed in whole milliseconds is off by up to half of one.
_TIME_ROUNDING: Seconds = 0.0006
# A step this many times the usual one means that rows are missing.
_GAP = 1.75
# In samples: a frame this close to a sample is that sample.
_SAME_INSTANT = 0.01


def resample(track: Track) -> np.ndarray:
    """Float32 [frames, channels], frame k at k / FRAME_RATE seconds on the track's own clock.

    A frame is NaN if the sample on either side of it is missing, or if it lies before the track.
    """
    times, values, step = _with_every_row(track)
    missing = ~np.isfinite(values)
    for channel in np.flatnonzero(missing.any(0)):
        known = ~missing[:, channel]
        # Bridged only to keep the filter and the spline finite; masked again below.
        values[:, channel] = (
            np.interp(times, times[known], values[known, channel]) if known.any() else 0
        )
    if (rate := round(1 / step)) > FRAME_RATE:
        from scipy.signal import sosfiltfilt  # takes a second, and a track at 200 Hz needs none

        # Forward and backward, so no delay; point-mirrored ends, so no step to ring on.
        padding = min(len(values) - 1, round(_FILTER_MEMORY * rate))
        values = sosfiltfilt(_low_pass(rate), values, axis=0, padtype="odd", padlen=padding)

    slack = _SAME_INSTANT * step
    grid = np.arange(int((times[-1] + slack) * FRAME_RATE) + 1) / FRAME_RATE
    before = (np.searchsorted(times, grid + slack) - 1).clip(0)
    after = np.searchsorted(times, grid - slack).clip(max=len(times) - 1)
    if (before == after).all():
        frames = values[after].astype(np.float32)
    else:
        from scipy.interpolate import CubicSpline

        frames = CubicSpline(times, values)(grid.clip(times[0], times[-1])).astype(np.float32)
    frames[missing[before] | missing[after]] = np.nan
    # Many systems stamp their first sample one step after 0: that much is held, not missing.
    frames[grid < times[0] - step - slack] = np.nan
    return frames


@lru_cache
def _low_pass(rate: int) -> np.ndarray:
    from scipy.signal import butter

    return butter(8, _ANTI_ALIAS_HZ, fs=rate, output="sos")


def _with_every_row(track: Track) -> tuple[np.ndarray, np.ndarray, Seconds]:
    """Times, values and the usual step, with NaN rows put in where the file skips some."""
    _check_times(track)
    steps = np.diff(track.times)
    usual = steps < _GAP * np.median(steps)
    step = float(steps[usual].mean())
    if not LOWEST_RATE <= round(1 / step) <= HIGHEST_RATE:
        raise UserError(
            f"{track.source}: samples are {step:g} apart, but times must be in seconds, "
            f"at {LOWEST_RATE} to {HIGHEST_RATE} samples a second."
        )
    rows = np.r_[0, np.where(usual, 1, np.round(steps / step)).cumsum()].astype(int)
    every_row = np.arange(rows[-1] + 1)
    values = np.full((len(every_row), len(track.channels)), np.nan)
    values[rows] = track.values

    steady_clock = np.polyfit(rows, track.times, 1)
    if np.abs(np.polyval(steady_clock, rows) - track.times).max() < _TIME_ROUNDING:
        return np.polyval(steady_clock, every_row), values, steady_clock[0]
    return np.interp(every_row, rows, track.times), values, step


def _check_times(track: Track) -> None:
    times = track.times
    if len(times) < 2:
        raise UserError(f"{track.source}: fewer than two samples.")
    if not np.isfinite(times).all():
        raise UserError(f"{track.source}: sample {np.isfinite(times).argmin() + 1} has no time.")
    if (stalled := np.flatnonzero(np.diff(times) <= 0)).size:
        earlier, later = times[stalled[0] : stalled[0] + 2]
        raise UserError(f"{track.source}: time must increase, but {later:g} follows {earlier:g}.")
    if times[0] < -LONGEST_UTTERANCE or not 0 < times[-1] <= LONGEST_UTTERANCE:
        raise UserError(
            f"{track.source}: time runs from {times[0]:g} to {times[-1]:g}, but must be in "
            f"seconds and end between 0 and {LONGEST_UTTERANCE:g}."
        )
