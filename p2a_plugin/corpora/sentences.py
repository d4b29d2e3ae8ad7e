"""Which utterances are readings of one sentence, though a speaker or an aligner varied a phone."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

# Readings of one sentence share this much of their phone triples.
_SAME_SENTENCE = 0.5
# More utterances than this are alike because of a carrier phrase, and only equal ones count.
_LARGEST_SHARE = 1 / 3
_ROWS_AT_ONCE = 500


def sentence_keys(readings: Sequence[str]) -> list[str]:
    """For each reading, the alphabetically first one of its sentence.

    A reading is phones between spaces, or any other one word that only its equals share.
    """
    different = sorted(set(readings))
    first: dict[int, str] = {}
    keys = {n: first.setdefault(g, n) for n, g in zip(different, _groups(different), strict=True)}
    sizes = Counter(keys[each] for each in readings)
    return [n if sizes[keys[n]] > _LARGEST_SHARE * len(readings) else keys[n] for n in readings]


def _groups(readings: Sequence[str]) -> list[int]:
    from scipy.sparse import csr_array  # slow to import, and a corpus with lists needs none
    from scipy.sparse.csgraph import connected_components

    numbers: dict[object, int] = {}
    triples = [
        {numbers.setdefault(n, len(numbers)) for n in zip(["", *p], p, [*p[1:], ""], strict=False)}
        for p in map(str.split, readings)
    ]
    sizes = np.array([len(each) for each in triples])
    columns = [number for each in triples for number in each]
    holds = csr_array((np.ones(len(columns)), columns, np.r_[0, sizes.cumsum()]))
    pairs = []
    for start in range(0, len(sizes), _ROWS_AT_ONCE):
        shared = (holds[start : start + _ROWS_AT_ONCE] @ holds.T).tocoo()
        rows, others = shared.row + start, shared.col
        alike = 2 * shared.data >= _SAME_SENTENCE * (sizes[rows] + sizes[others])
        pairs.append([rows[alike], others[alike]])
    linked = np.hstack(pairs)
    return connected_components(csr_array((np.ones(linked.shape[1]), tuple(linked))))[1].tolist()
