"""Where the coils lie, on average, during each phone."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from p2a_plugin.core.means import known_mean
from p2a_plugin.core.records import Utterance


def frames_by_phone(
    utterances: Sequence[Utterance], values: Sequence[np.ndarray]
) -> dict[str, np.ndarray]:
    """Gather the rows of each utterance's [frames, channels] values under their phones."""
    parts = defaultdict(list)
    for utterance, rows in zip(utterances, values, strict=True):
        start = 0
        for phone, count in zip(utterance.labels.phones, utterance.labels.durations, strict=True):
            parts[phone].append(rows[start : start + count])
            start += count
    return {phone: np.concatenate(parts[phone]) for phone in sorted(parts)}


def mean_positions(utterances: Sequence[Utterance]) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """Return the overall mean, [channels] mm, and each phone's.

    The overall mean fills a channel in which a phone has no positions.
    """
    positions = [utterance.ema for utterance in utterances]
    mean = known_mean(np.concatenate(positions))
    return mean, {
        phone: np.nan_to_num(known_mean(rows) - mean) + mean
        for phone, rows in frames_by_phone(utterances, positions).items()
    }
