"""Kaldi's CTM: lines of `id channel start duration phone`, for one utterance or for many."""

import re
from collections import defaultdict
from pathlib import Path

from p2a_plugin.core.errors import UserError
from p2a_plugin.core.files import cached_by_file
from p2a_plugin.core.records import Segment
from p2a_plugin.formats.labels import label_rows, seconds

# Kaldi marks a phone's place in its word: beginning, inside, end or single.
_PLACE = re.compile(r"(.+)_[BIES]")
# Start and duration are rounded separately, often to hundredths.
_ROUNDING = 0.0101


@cached_by_file
def read_ctm(path: Path) -> dict[str, list[Segment]]:
    """Return each id's phones in the file's order. They have yet to pass `checked_segments`."""
    utterances: dict[str, list[Segment]] = defaultdict(list)
    for where, words in label_rows(path):
        if len(words) not in (5, 6):
            raise UserError(f"{where}: expected `id channel start duration phone`.")
        name, _, start_text, duration, phone = words[:5]
        start, segments = seconds(start_text, where), utterances[name]
        if segments and abs(segments[-1].end - start) < _ROUNDING and start >= segments[-1].start:
            segments[-1] = Segment(segments[-1].start, start, segments[-1].phone)
        placed = _PLACE.fullmatch(phone)
        end = start + seconds(duration, where)
        segments.append(Segment(start, end, placed[1] if placed else phone))
    if not utterances:
        raise UserError(f"{path}: no phones.")
    return dict(utterances)
