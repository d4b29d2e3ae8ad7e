"""Means that leave drop-outs out."""

from collections.abc import Iterable

import numpy as np


def known_mean(values: np.ndarray) -> np.ndarray:
    """Return the mean along the first axis without NaNs, and NaN where nothing is left."""
    with np.errstate(invalid="ignore"):
        return np.nansum(values, 0, np.float64) / (~np.isnan(values)).sum(0)


def utterance_means(positions: Iterable[np.ndarray]) -> np.ndarray:
    """Return means [utterances, channels], NaN where an utterance lacks a channel."""
    return np.array([known_mean(mm) for mm in positions])
