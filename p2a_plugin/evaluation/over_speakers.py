"""Scores over several speakers: each is taken for each speaker, and then averaged over them."""

from collections.abc import Sequence
from itertools import chain
from statistics import fmean
from typing import Any

_COUNTS = "utterances", "frames", "stops"
# An entry of these tables is averaged over the speakers who have it. Any other needs them all.
_BY_NAME = "channels", "phones", "measures", "closures"


def mean_scores(speakers: Sequence[Any], key: str = "") -> Any:
    """Combine the speakers' parts of scores.json, which all stand under `key`."""
    if not (known := [value for value in speakers if value is not None]) or len(speakers) == 1:
        return speakers[0]
    if isinstance(known[0], dict):
        means = {}
        for name in dict.fromkeys(chain(*known)):
            values = [scores[name] for scores in known if name in scores]
            if key in _BY_NAME:
                means[name] = mean_scores(values)  # a phone named "frames" is no count
            elif len(values) == len(known):
                means[name] = mean_scores(values, name)
        return means
    if isinstance(known[0], bool | str):
        return max(known)
    return sum(known) if key in _COUNTS else fmean(known)
