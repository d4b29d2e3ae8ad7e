from random import Random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from p2a_plugin.core.errors import UserError
from p2a_plugin.corpora.split import complete_split


@given(st.lists(st.integers(1, 4), min_size=3, max_size=40))
def test_a_drawn_split_uses_every_id_once_and_keeps_sentences_whole(repetitions):
    sentences = {f"{n}_{k}": f"s{n}" for n, count in enumerate(repetitions) for k in range(count)}
    split = complete_split({}, sentences)
    assert all(split.values())
    assert sorted(sum(split.values(), [])) == sorted(sentences)
    assert sum(len({sentences[name] for name in ids}) for ids in split.values()) == len(repetitions)
    assert split == complete_split({}, dict(reversed(sentences.items())))


def test_a_listed_set_is_kept_and_the_others_are_drawn():
    split = complete_split({"test": ["0", "1"]}, {str(n): str(n) for n in range(22)})
    assert split["test"] == ["0", "1"]
    assert (len(split["train"]), len(split["valid"])) == (18, 2)


def test_two_utterances_are_too_few():
    with pytest.raises(UserError, match="Too few utterances"):
        complete_split({}, {"a": "a", "b": "b"})


def sentences_by_set(split):
    return [{name.split("_")[0] for name in ids} for ids in split.values()]


def test_an_aligners_variants_of_a_sentence_never_reach_another_set():
    random, readings = Random(0), {}
    for sentence in range(20):
        phones = random.choices("abcdefghijklmnopqrst", k=25)
        for n in range(4):
            readings[f"{sentence}_{n}"] = " ".join([*phones[: 5 * n], "ə", *phones[5 * n + 1 :]])
    assert [len(each) for each in sentences_by_set(complete_split({}, readings))] == [16, 2, 2]


def test_words_in_one_carrier_phrase_are_different_sentences():
    words = "abcdefghijklmnopqrst"
    readings = {f"{w}_{n}": f"s eɪ ð ə w ɜ d {w} ə ɡ ɛ n" for w in words for n in range(3)}
    assert [len(each) for each in sentences_by_set(complete_split({}, readings))] == [16, 2, 2]
