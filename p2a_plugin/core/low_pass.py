"""Low-pass filtering of frames, with no shift in time."""

from functools import cache

import numpy as np

from p2a_plugin.core.records import FRAME_RATE


def low_pass(frames: np.ndarray, cutoff_hz: float) -> np.ndarray:
    """Apply a second-order Butterworth filter along the first axis, forward and backward."""
    from scipy.signal import filtfilt  # a second to import, which prediction must not pay

    padding = min(len(frames) - 1, FRAME_RATE)
    # Mirrored in time only: a point-mirrored end would keep that frame's noise.
    return filtfilt(*_coefficients(cutoff_hz), frames, axis=0, padtype="even", padlen=padding)


@cache
def _coefficients(cutoff_hz: float) -> tuple[np.ndarray, np.ndarray]:
    from scipy.signal import butter

    return butter(2, cutoff_hz, fs=FRAME_RATE)
