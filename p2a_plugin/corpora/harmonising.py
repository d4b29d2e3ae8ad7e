"""One phone set and one naming of sentences, for recordings that come from several corpora."""

import logging
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import combinations

from p2a_plugin.core.errors import UserError, first_few
from p2a_plugin.corpora.corpus import Corpus
from p2a_plugin.corpora.loading import Loaded
from p2a_plugin.corpora.sentences import sentence_keys
from p2a_plugin.corpora.split import sentence_groups
from p2a_plugin.phonetics.phone_sets import PhoneSet

log = logging.getLogger(__name__)

# Accents and dictionaries differ in these, and in little else.
_VOWELS_AND_R = "aeiouyæɐɑɒɔəɘɚɛɜɝɞɤɨɪɯɵøœɶʉʊʌʏɹr"
_ALLOPHONES = {"ɫ": "l", "ɾ": "t"}
# Fewer consonants than this do not tell one sentence from another.
_FEWEST_CONSONANTS = 8

# By part, each label in IPA.
type _Spellings = Mapping[str, Mapping[str, str]]


def harmonised(corpus: Corpus, loaded: Sequence[Loaded]) -> tuple[Corpus, list[Loaded]]:
    """Give all readings of a sentence one name, and put the labels in IPA if their sets differ."""
    labels = defaultdict(set)
    for take in (take for take in loaded if take.phones):
        labels[_part(take)].update((take.phones or "").split())
    named = corpus.part_phone_sets or {"": corpus.phone_set}
    sets = {part: PhoneSet.of(own, named[part]) for part, own in labels.items()}
    spellings = {part: {label: sets[part].ipa(label) for label in labels[part]} for part in sets}
    for part, own in spellings.items():
        strange = sorted(label for label in own if not own[label])
        if named[part] and 2 * len(strange) > len(own):
            raise UserError(
                f"{part or 'The corpus'}: its labels should be {named[part]}, but most are not: "
                f"{first_few(strange, 10)}."
            )
        if strange:
            log.info("Labels outside %s, kept as they are: %s.", sets[part].name, " ".join(strange))
    sentences = _sentences(loaded, spellings)
    loaded = [
        replace(
            take, recording=replace(take.recording, sentence=sentences.get(take.recording.name))
        )
        for take in loaded
    ]
    alphabets = {alphabet.name for alphabet in sets.values()}
    if len(alphabets) > 1 or _spelt_differently(spellings):
        log.info("The corpora spell their phones differently, so all are put in IPA.")
        alphabets = {"ipa"}
        loaded = [_in_ipa(take, spellings.get(_part(take), {})) for take in loaded]
    sets_of = defaultdict(set)
    for set_name, ids in corpus.lists.items():
        for name in sentences.keys() & ids:
            sets_of[sentences[name]].add(set_name)
    if any(len(own) > 1 for own in sets_of.values()):
        log.info("The corpora's lists put one sentence in two sets, so the split is drawn anew.")
        corpus = replace(corpus, lists={})
    is_known = alphabets == {"ipa"} or any(named.values())
    return replace(corpus, phone_set=next(iter(alphabets), None) if is_known else None), loaded


def _part(take: Loaded) -> str:
    return take.recording.within[0] if take.recording.within else ""


def _spelt_differently(spellings: _Spellings) -> bool:
    """Return whether two parts have no label in common for a sound, as with `AA1` and `aa`."""
    for ours, theirs in combinations(spellings.values(), 2):
        agreed = {ours[label] for label in ours.keys() & theirs.keys()}
        if (set(ours.values()) & set(theirs.values())) - agreed - {""}:
            return True
    return False


def _in_ipa(take: Loaded, spelling: Mapping[str, str]) -> Loaded:
    labels = take.utterance.labels
    labels = replace(labels, phones=tuple(spelling.get(phone) or phone for phone in labels.phones))
    return replace(take, utterance=replace(take.utterance, labels=labels))


def _sentences(loaded: Sequence[Loaded], spellings: _Spellings) -> dict[str, str]:
    """Name each id's sentence, where it is known, after the first id that reads it.

    Readings are linked by their corpus's name for the sentence, by their phones, and, since
    accents and dictionaries differ, by their consonants alone.
    """
    sounds, consonants, given = {}, {}, defaultdict(list)
    for take in loaded:
        name = take.recording.name
        if take.recording.sentence:
            given[take.recording.sentence].append(name)
        if take.phones:
            phones = [spellings[_part(take)][label] or label for label in take.phones.split()]
            sounds[name] = " ".join(phones)
            kept = [_ALLOPHONES.get(p[0], p[0]) for p in phones if p[0] not in _VOWELS_AND_R]
            if len(kept) >= _FEWEST_CONSONANTS and len(spellings) > 1:
                consonants[name] = " ".join(kept)
    alike = defaultdict(list)
    keys = sentence_keys(list(consonants.values())) if consonants else []
    for name, key in zip(consonants, keys, strict=True):
        alike[key].append(name)
    ids = sorted(sounds.keys() | {name for names in given.values() for name in names})
    if not ids:
        return {}
    links = [*given.values(), *alike.values()]
    groups = sentence_groups(ids, [sounds.get(name, name) for name in ids], links).values()
    if blind := [min(group) for group in groups if sounds.keys().isdisjoint(group)]:
        log.warning(
            "No reading of these has labels, so another corpus may hold their text: %s.",
            first_few(sorted(blind)),
        )
    return {name: first for group in groups for first in [min(group)] for name in group}
