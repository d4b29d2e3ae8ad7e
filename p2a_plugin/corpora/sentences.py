"""Which utterances are readings of one sentence, though a speaker or an aligner varied a phone."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from difflib import SequenceMatcher

import numpy as np

# Readings of one sentence share this much of their phone triples.
_SAME_SENTENCE = 0.5
# More alike utterances than this may be different words in one carrier phrase.
LARGEST_SHARE = 1 / 3
# A place that is said in fewer ways than this holds pronunciations of one word.
_FEWEST_WORDS = 4
_ROWS_AT_ONCE = 500


def sentence_keys(readings: Sequence[str]) -> list[str]:
    """Return, for each reading, the alphabetically first one of its sentence.

    A reading is phones between spaces, or any other one word that only its equals share.
    """
    counts = Counter(sorted(readings))
    groups: dict[int, Counter[str]] = defaultdict(Counter)
    for reading, group in zip(counts, _groups(list(counts)), strict=True):
        groups[group][reading] = counts[reading]
    keys: dict[str, str] = {}
    for alike in groups.values():
        words = _carried_words(alike) if alike.total() > LARGEST_SHARE * len(readings) else {}
        first: dict[object, str] = {}
        keys |= {reading: first.setdefault(words.get(reading), reading) for reading in alike}
    return [keys[reading] for reading in readings]


def _carried_words(counts: Counter[str]) -> dict[str, tuple[str, ...]]:
    """What each reading says in the slots of a carrier phrase. One sentence has no slots.

    The carrier is the phones that most utterances share. A slot is a place in it that they fill
    in many ways, none of them usual. A speaker's or an aligner's variants are few, or scattered.
    """
    commonest, half = counts.most_common(1)[0][0].split(), counts.total() / 2
    shared = np.zeros(len(commonest))
    for reading, count in counts.items():
        matcher = SequenceMatcher(None, commonest, reading.split(), autojunk=False)
        for start, _, size in matcher.get_matching_blocks():
            shared[start : start + size] += count
    carrier = [phone for phone, count in zip(commonest, shared, strict=True) if count > half]
    fillers = {reading: [""] * (len(carrier) + 1) for reading in counts}
    for reading, places in fillers.items():
        matcher = SequenceMatcher(None, carrier, phones := reading.split(), autojunk=False)
        for change, start, end, first, last in matcher.get_opcodes():
            if change != "equal":
                places[start : end + 1] = [" ".join(phones[first:last])] * (end + 1 - start)
    slots = []
    for place in range(len(carrier) + 1):
        ways = Counter(fillers[reading][place] for reading in counts.elements())
        if len(ways) >= _FEWEST_WORDS and max(ways.values()) <= half:
            slots.append(place)
    return {reading: tuple(places[slot] for slot in slots) for reading, places in fillers.items()}


def _groups(readings: Sequence[str]) -> list[int]:
    """Number the groups of readings that are linked by sharing their phone triples."""
    from scipy.sparse import csr_array  # slow to import, and a corpus with lists needs none
    from scipy.sparse.csgraph import connected_components

    numbers: dict[object, int] = {}
    triples = []
    for phones in map(str.split, readings):
        own = zip(["", *phones], phones, [*phones[1:], ""], strict=False)
        triples.append({numbers.setdefault(triple, len(numbers)) for triple in own})
    sizes = np.array([len(held) for held in triples])
    columns = [number for held in triples for number in held]
    holds = csr_array((np.ones(len(columns)), columns, np.r_[0, sizes.cumsum()]))
    pairs = []
    for start in range(0, len(sizes), _ROWS_AT_ONCE):
        shared = (holds[start : start + _ROWS_AT_ONCE] @ holds.T).tocoo()
        rows, others = shared.row + start, shared.col
        alike = 2 * shared.data >= _SAME_SENTENCE * (sizes[rows] + sizes[others])
        pairs.append([rows[alike], others[alike]])
    linked = np.hstack(pairs)
    return connected_components(csr_array((np.ones(linked.shape[1]), tuple(linked))))[1].tolist()
