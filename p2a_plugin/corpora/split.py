"""Drawing the sets that a corpus does not list itself."""

import hashlib
import logging
from collections import defaultdict
from collections.abc import Mapping

from p2a_plugin.core.errors import UserError
from p2a_plugin.corpora.corpus import SETS
from p2a_plugin.corpora.sentences import sentence_keys

log = logging.getLogger(__name__)

_HELD_OUT_SHARE = 0.1


def complete_split(
    lists: Mapping[str, list[str]], sentences: Mapping[str, str]
) -> dict[str, list[str]]:
    """The ids of all three sets, given the phones or the sentence of every id.

    An unlisted set takes a tenth of the training sentences. Repetitions of a sentence stay
    together, since a model that has learnt the sentence would score too well on them.
    """
    held_out = {name: lists[name] for name in ("valid", "test") if name in lists}
    if empty := [name for name in held_out if not held_out[name]]:
        raise UserError(f"None of the utterances of the {empty[0]} set is there to be used.")
    to_draw = [name for name in ("valid", "test") if name not in lists]
    pool = sorted(sentences.keys() - set().union(*held_out.values()))
    if len(pool) <= len(to_draw):
        raise UserError(f"Too few utterances ({len(sentences)}) for train, valid and test sets.")

    repetitions = defaultdict(list)
    readings = [sentences[name] for name in pool]
    for name, key in zip(pool, sentence_keys(readings) if to_draw else readings, strict=True):
        repetitions[key].append(name)
    if len(repetitions) <= len(to_draw):
        log.warning("Too few different sentences: held-out utterances repeat the training ones.")
        repetitions = defaultdict(list, {name: [name] for name in pool})
    # Hashing shuffles in the same way on every machine and with every numpy.
    order = sorted(repetitions, key=lambda sentence: hashlib.sha256(sentence.encode()).digest())
    share = max(1, round(_HELD_OUT_SHARE * len(order)))
    for set_name in to_draw:
        held_out[set_name] = [name for _ in range(share) for name in repetitions[order.pop()]]
    split = {"train": [name for sentence in order for name in repetitions[sentence]], **held_out}
    return {name: sorted(split[name]) for name in SETS}
