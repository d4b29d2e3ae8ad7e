"""Splitting several speakers' utterances, with some speakers held out of training."""

import hashlib
from collections import Counter
from collections.abc import Collection, Mapping, Sequence

from p2a_plugin.core.errors import UserError, first_few
from p2a_plugin.core.records import Utterance
from p2a_plugin.corpora.corpus import CALIBRATION, SETS, TEST_SEEN
from p2a_plugin.corpora.overlap import reading
from p2a_plugin.corpora.split import HELD_OUT_SHARE, complete_split, sentence_groups


def split_utterances(
    utterances: Sequence[Utterance],
    test_speakers: Collection[str] = (),
    sentences: Mapping[str, str | None] | None = None,
    lists: Mapping[str, list[str]] | None = None,
    copies: Sequence[Collection[str]] = (),
) -> dict[str, list[Utterance]]:
    """Return the utterances of each set, sorted by id.

    `sentences` names each id's sentence, where its phones are not to tell. `lists` and `copies`
    are as in `complete_split`. With `test_speakers`, `test` holds their readings of sentences that
    `train` and `valid` lack, `calibration` their other utterances, and `test_seen`, which is
    absent if it would be empty, the other speakers' test utterances.
    """
    by_name = {utterance.name: utterance for utterance in utterances}
    speakers = {name: utterance.speaker for name, utterance in by_name.items()}
    said = {name: (sentences or {}).get(name) or reading(by_name[name]) or name for name in by_name}
    listed = {key: [name for name in ids if name in by_name] for key, ids in (lists or {}).items()}
    everyone, unseen = set(speakers.values()), set(test_speakers)
    if absent := sorted(unseen - everyone):
        held = first_few(sorted(everyone), 50)
        raise UserError(f"--test_speakers: no speaker {first_few(absent)}. There are: {held}.")
    if unseen == everyone:
        raise UserError("--test_speakers names every speaker, and leaves none to train on.")

    split = complete_split(listed, said, copies)
    set_of = {name: set_name for set_name, ids in split.items() for name in ids}
    if len(everyone) > 1:
        by_key = sentence_groups(list(set_of), [said[name] for name in set_of], copies)
        order = sorted(by_key, key=lambda key: hashlib.sha256(key.encode()).digest())
        groups = [by_key[key] for key in order]
        _give_each_a_share(set_of, groups, speakers, unseen, listed.keys() - {"train"})
        if unseen:
            _hold_out(set_of, groups, speakers, unseen)
    sets: dict[str, list[Utterance]] = {name: [] for name in (*SETS, CALIBRATION, TEST_SEEN)}
    for name in sorted(set_of):
        sets[set_of[name]].append(by_name[name])
    if empty := [name for name in SETS if not sets[name]]:
        raise UserError(f"Without the test speakers, nothing is left for the {empty[0]} set.")
    return {name: members for name, members in sets.items() if members}


def _give_each_a_share(
    set_of: dict[str, str],
    groups: list[list[str]],
    speakers: Mapping[str, str],
    unseen: set[str],
    fixed: Collection[str],
) -> None:
    """Move whole sentences between the sets that are not `fixed`, for speakers whom the draw
    missed: test speakers need `test`, and the others `train`, then `valid` and `test`."""
    counts = Counter((set_name, speakers[name]) for name, set_name in set_of.items())
    trained = sorted({speakers[name] for name in set_of} - unseen)
    needs = [("train", speaker) for speaker in trained]
    needs += [("test", speaker) for speaker in sorted(unseen)]
    needs += [("valid", speaker) for speaker in trained]
    needs += [("test", speaker) for speaker in trained if not unseen]
    for rank, (target, speaker) in enumerate(needs):
        if counts[target, speaker] or target in fixed:
            continue
        own = [group for group in groups if any(speakers[name] == speaker for name in group)]
        wanted = max(1, round(HELD_OUT_SHARE * len(own)))
        for group in own:
            taken = Counter((set_of[name], speakers[name]) for name in group)
            sources = {source for source, _ in taken}
            is_free = sources.isdisjoint(fixed) if target == "train" else sources == {"train"}
            starves = any(0 < counts[need] == taken[need] for need in needs[:rank])
            if wanted and is_free and not starves:
                counts.subtract(taken)
                counts.update((target, speakers[name]) for name in group)
                set_of.update(dict.fromkeys(group, target))
                wanted -= 1


def _hold_out(
    set_of: dict[str, str], groups: list[list[str]], speakers: Mapping[str, str], unseen: set[str]
) -> None:
    """Move the `unseen` speakers to `test` and `calibration`, and the others out of `test`."""
    for group in groups:
        is_learnt = any(set_of[name] != "test" for name in group if speakers[name] not in unseen)
        is_test = not is_learnt and any(set_of[name] == "test" for name in group)
        for name in group:
            if speakers[name] in unseen:
                set_of[name] = "test" if is_test else CALIBRATION
            elif set_of[name] == "test":
                set_of[name] = TEST_SEEN
    filled = {(set_name, speakers[name]) for name, set_name in set_of.items()}
    for speaker in sorted(unseen):
        if ("test", speaker) not in filled:
            raise UserError(
                f"The test speaker {speaker} reads no test sentence that training and validation "
                "lack. Put all readings of some of their sentences in test.txt, or give no lists."
            )
        if (CALIBRATION, speaker) not in filled:
            raise UserError(
                f"The test speaker {speaker} reads only test sentences, so nothing is left to "
                "take their mean and standard deviation from."
            )
