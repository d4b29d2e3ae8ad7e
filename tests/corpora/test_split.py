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


def variants(sentence, count):
    """Readings that each have another phone changed, as an aligner's do."""
    phones = Random(sentence).choices("abcdefghijklmnopqrst", k=25)
    changed = ([*phones[: take % 25], "ə", *phones[take % 25 + 1 :]] for take in range(count))
    return {f"{sentence}_{take}": " ".join(reading) for take, reading in enumerate(changed)}


@pytest.mark.parametrize("others", [2, 10, 30])
def test_a_sentence_that_is_most_of_the_corpus_stays_in_training(others):
    readings = variants(0, 40)
    for sentence in range(1, others + 1):
        readings |= variants(sentence, 1)
    train, valid, test = sentences_by_set(complete_split({}, readings))
    assert "0" in train - valid - test


def test_a_word_stays_together_where_its_carrier_phrase_varies():
    takes = "s eɪ ð ə w ɜ d {} ə ɡ ɛ n", "s eɪ ð i w ɜ d {} ə ɡ ɛ n", "s eɪ ð ə w ɜ d {} ə ɡ eɪ n"
    words = [f"h {vowel} {end}" for vowel in "aeiou" for end in "tkps"]
    readings = {f"{w}_{take}": text.format(w) for w in words for take, text in enumerate(takes)}
    assert [len(own) for own in sentences_by_set(complete_split({}, readings))] == [16, 2, 2]


def test_a_split_that_would_leak_is_not_drawn():
    with pytest.raises(UserError, match="only 2 sentence.*valid.txt and test.txt"):
        complete_split({}, variants(0, 20) | variants(1, 20))


@given(st.lists(st.sets(st.integers(0, 29), min_size=2, max_size=3), max_size=8))
def test_copies_never_straddle_a_drawn_split(groups):
    copies, ids = [set(map(str, group)) for group in groups], [str(number) for number in range(30)]
    for lists in {}, {"test": ["0"]}:
        split = complete_split(lists, dict(zip(ids, ids, strict=True)), copies)
        assert all(sum(bool(same & set(own)) for own in split.values()) <= 1 for same in copies)
