"""Drawing the sets that a corpus does not list itself, so that none shares with another."""

import hashlib
import logging
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence

from p2a_plugin.core.errors import UserError, first_few
from p2a_plugin.corpora.corpus import SETS
from p2a_plugin.corpora.sentences import LARGEST_SHARE, sentence_keys

log = logging.getLogger(__name__)

HELD_OUT_SHARE = 0.1


def complete_split(
    lists: Mapping[str, list[str]],
    sentences: Mapping[str, str],
    copies: Sequence[Collection[str]] = (),
) -> dict[str, list[str]]:
    """Return the ids of all three sets, given the phones or the sentence of every id.

    An unlisted set takes a tenth of the training sentences. Readings of a sentence stay together,
    and so does each group of `copies`, since a model would score too well on what it has learnt.
    """
    held_out = {name: lists[name] for name in ("valid", "test") if name in lists}
    if empty := [name for name in held_out if not held_out[name]]:
        raise UserError(f"None of the utterances of the {empty[0]} set is there to be used.")
    to_draw = [name for name in ("valid", "test") if name not in lists]
    listed = set().union(*held_out.values())
    leaking = {name for group in copies if listed.intersection(group) for name in group} - listed
    if leaking and not lists.keys() >= set(SETS):
        log.warning("Copies of held-out recordings are left out: %s.", first_few(sorted(leaking)))
        listed |= leaking
    pool = sorted(sentences.keys() - listed)
    if len(pool) <= len(to_draw):
        raise UserError(f"Too few utterances ({len(sentences)}) for train, valid and test sets.")
    if not to_draw:
        return {"train": pool} | {name: sorted(ids) for name, ids in held_out.items()}

    groups = sentence_groups(pool, [sentences[name] for name in pool], copies)
    if len(groups) <= len(to_draw):
        raise UserError(
            f"The {len(pool)} utterances are readings or copies of only {len(groups)} sentence(s), "
            "so a drawn set would repeat what training has. Record more sentences, or choose the "
            f"sets yourself in {' and '.join(f'{name}.txt' for name in to_draw)}."
        )

    def place(key: str) -> tuple[bool, bytes]:
        # Sets are drawn from the end. Hashing shuffles in the same way on every machine.
        return len(groups[key]) <= LARGEST_SHARE * len(pool), hashlib.sha256(key.encode()).digest()

    order = sorted(groups, key=place)
    share = max(1, round(HELD_OUT_SHARE * len(order)))
    for set_name in to_draw:
        held_out[set_name] = [name for _ in range(share) for name in groups[order.pop()]]
    split = {"train": [name for key in order for name in groups[key]], **held_out}
    return {name: sorted(split[name]) for name in SETS}


def sentence_groups(
    ids: Sequence[str], readings: Sequence[str], copies: Sequence[Collection[str]]
) -> dict[str, list[str]]:
    """Return the ids of each sentence. Sentences that hold copies of one recording are joined."""
    key_of = dict(zip(ids, sentence_keys(readings), strict=True))
    groups = defaultdict(list)
    for name, key in key_of.items():
        groups[key].append(name)
    for same in copies:
        keys = sorted({key_of[name] for name in same if name in key_of})
        for key in keys[1:]:
            key_of |= dict.fromkeys(groups[key], keys[0])
            groups[keys[0]] += groups.pop(key)
    return groups
