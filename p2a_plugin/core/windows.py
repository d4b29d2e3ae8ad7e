"""Long stretches of frames as overlapping windows, and the windows' results as one whole."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np


def windows(span: slice, size: int, overlap: int) -> list[slice]:
    """Cover `span` with the fewest equal windows of at most `size` frames that share `overlap`."""
    reach = span.stop - span.start - overlap
    count = max(1, -(-reach // (size - overlap)))
    edges = [span.start + reach * number // count for number in range(count + 1)]
    return [slice(start, end + overlap) for start, end in pairwise(edges)]


def join(places: Sequence[slice], parts: Sequence[np.ndarray], frame_count: int) -> np.ndarray:
    """Join parts, in order of time, into float32 [frame_count, width].

    Overlaps are cross-faded, gaps are bridged by straight lines, and both ends are held.
    """
    whole, end = np.empty((frame_count, parts[0].shape[1]), np.float32), places[0].start
    whole[:end] = parts[0][0]
    for place, part in zip(places, parts, strict=True):
        shared = max(end - place.start, 0)
        if shared:
            # Flat at both ends, where a window has seen the least context.
            fade = np.sin(np.linspace(0, np.pi / 2, shared))[:, None] ** 2
            whole[place.start : end] += fade * (part[:shared] - whole[place.start : end])
        elif end < place.start:
            line = np.linspace(whole[end - 1], part[0], place.start - end + 2)
            whole[end : place.start] = line[1:-1]
        whole[place.start + shared : place.stop], end = part[shared:], place.stop
    whole[end:] = parts[-1][-1]
    return whole
