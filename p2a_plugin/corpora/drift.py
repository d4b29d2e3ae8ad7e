"""Slow changes of the coils' mean positions over a recording session (Richmond, 2009)."""

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from p2a_plugin.core.means import known_mean, utterance_means
from p2a_plugin.core.records import Utterance

# The standard deviation of the smoothing window, in utterances.
DEFAULT_WIDTH = 8.0


def recording_order(name: str) -> list[str | int]:
    """Return a key that sorts ids as they were numbered: u2 before u10."""
    parts = re.split(r"([0-9]{1,18})", name)
    return [int(part) if place % 2 else part for place, part in enumerate(parts)]


def sessions(utterances: Iterable[Utterance]) -> dict[str, list[Utterance]]:
    """Return each speaker's utterances, in recording order."""
    found = defaultdict(list)
    for utterance in sorted(utterances, key=lambda utterance: recording_order(utterance.name)):
        found[utterance.speaker].append(utterance)
    return dict(found)


def trend(means: np.ndarray, width: float = DEFAULT_WIDTH) -> np.ndarray:
    """Smooth [utterances, channels] with a Gaussian window. NaN where no mean is in reach."""
    from scipy.ndimage import gaussian_filter1d  # slow to import, and prediction needs none

    sums, counts = (
        gaussian_filter1d(values, min(width, 100 * len(means)), 0, mode="constant")
        for values in (np.nan_to_num(means), np.isfinite(means).astype(float))
    )
    with np.errstate(invalid="ignore"):
        return sums / counts


class Drift:
    """How far each speaker's trend lies from their own mean, by the training set alone."""

    def __init__(self, train: Sequence[Utterance], width: float, one_mean: bool = False) -> None:
        """With `one_mean`, every trend is measured from the mean of all speakers instead."""
        self._orders, means = {}, {}
        for speaker, session in sessions(train).items():
            means[speaker] = utterance_means(utterance.ema for utterance in session)
            self._orders[speaker] = [recording_order(utterance.name) for utterance in session]
        everyone = np.concatenate(list(means.values()))
        self._offsets = {
            speaker: np.nan_to_num(trend(rows, width) - known_mean(everyone if one_mean else rows))
            for speaker, rows in means.items()
        }

    def offset(self, utterance: Utterance) -> np.ndarray:
        """Return the drift [channels] in mm. An id between two training ids gets their mean."""
        if (speaker := utterance.speaker) not in self._orders:
            return np.zeros(utterance.ema.shape[1], np.float32)
        order, offsets = self._orders[speaker], self._offsets[speaker]
        key = recording_order(utterance.name)
        after = min(place := bisect_left(order, key), len(order) - 1)
        before = after if order[after] == key else max(place - 1, 0)
        return ((offsets[before] + offsets[after]) / 2).astype(np.float32)

    def remove(self, utterance: Utterance) -> Utterance:
        return replace(utterance, ema=utterance.ema - self.offset(utterance))
