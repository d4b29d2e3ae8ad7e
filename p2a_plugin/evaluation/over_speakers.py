"""Scores over several speakers: each is taken for each speaker, and then averaged over them."""

from collections.abc import Sequence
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
        keys = dict.fromkeys(name for own in known for name in own)
        parts = {name: [own[name] for own in known if name in own] for name in keys}
        whole = {n: own for n, own in parts.items() if key in _BY_NAME or len(own) == len(known)}
        return {
            name: mean_scores(own, "" if key in _BY_NAME else name) for name, own in whole.items()
        }
    if isinstance(known[0], bool | str):
        return max(known)
    return sum(known) if key in _COUNTS else fmean(known)
