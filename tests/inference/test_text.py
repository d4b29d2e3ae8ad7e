from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from p2a_plugin.core.errors import UserError
from p2a_plugin.core.records import TimedPhones
from p2a_plugin.formats.labels import read_lab
from p2a_plugin.inference.pronounce import pronounce
from p2a_plugin.inference.text_timing import time_phones
from p2a_plugin.phonetics.durations import Durations
from tests.phone_sets import AMERICAN_XSAMPA, SETS


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("arpabet", "DH AH0 HH AA1 T B ER1 D sil T UW1 K AA1 R Z HH IH1 R sil"),
        ("demo", "DH AX HH AA T B ER D sil T UW K AA R Z HH IH R sil"),
        ("combilex", "D @ h Q t b @@ d sil t u k A z h I@ sil"),
        ("mocha", "dh @ h o t b @@ d sil t uu k aa z h i@ sil"),
        ("timit", "dh ax hh aa tcl t bcl b er dcl d sil tcl t uw kcl k aa r z hh ih r sil"),
        ("sampa_gb", "D @ h Q t b 3: d sil t u: k A: z h I@ sil"),
        ("sampa_us", "D @ h A: t b 3` d sil t u: k A: R z h I R sil"),
    ],
)
def test_each_phone_set(name, expected):
    assert pronounce("The hot bird, 2 cars here.", SETS[name]) == expected.split()
    every = "A pleasant tour: Joy should measure which young thing my cow owes, very fair zorblax."
    assert set(pronounce(every, SETS[name])) <= {"sil", *SETS[name]}


def test_mochas_own_transcription(shared_data):
    real = [each.phone for each in read_lab(shared_data / "mocha/fsew0_001.lab")][3:-1]
    ours = pronounce("This was easy for us", SETS["mocha"])
    assert len(ours) == len(real)
    assert sum(a != b for a, b in zip(ours, real, strict=True)) <= 1


def test_text_as_people_type_it():
    typed, plain = "The café isn’t “R&D”", "The cafe isn't R and D"
    assert pronounce(typed, SETS["demo"]) == pronounce(plain, SETS["demo"])


@pytest.mark.parametrize(
    ("text", "tokens", "message"),
    [
        ("...", SETS["demo"], "no word"),
        ("a 你好", SETS["demo"], "你好"),
        ("...", SETS["mocha"], "no word"),
        ("code 1e999", SETS["demo"], "'1e999'"),
        ("only 1e-999999999 left", SETS["demo"], "'1e-999999999'"),
        (f"pay ${'9' * 40} now", SETS["demo"], r"'\$999"),
        ("a \udcff", SETS["demo"], "udcff"),
        ("she", ["i", "a"], "/ʃ/"),
    ],
)
def test_what_cannot_be_said_is_refused(text, tokens, message):
    with pytest.raises(UserError, match=message):
        pronounce(text, tokens)


def utterances(seed, count):
    """A vowel is half as long again before /d/, and so is the last phone."""
    random = np.random.default_rng(seed)
    for _ in range(count):
        phones = random.choice(["a", "t", "d"], 12).tolist()
        following = [*phones[1:], "sil"]
        longer = [
            (n, m) == ("a", "d") or m == "sil" for n, m in zip(phones, following, strict=True)
        ]
        frames = [
            (20 if n == "a" else 10) * (3 if long else 2) // 2
            for n, long in zip(phones, longer, strict=True)
        ]
        yield TimedPhones(("sil", *phones), (40, *frames))


def test_context_beats_each_phones_mean_and_the_rate_scales_time():
    train, valid, test = (list(utterances(seed, 100)) for seed in range(3))
    model = Durations.fit(train, valid)
    pairs = [
        pair for each in test for pair in zip(each.phones[1:], each.durations[1:], strict=True)
    ]
    by_hand = 5 * np.sqrt(np.mean([(model.mean_frames[n] - frames) ** 2 for n, frames in pairs]))
    assert model.without_context().rmse_ms(test) == pytest.approx(by_hand)
    assert model.rmse_ms(test) < 0.7 * by_hand
    usual, fast = (time_phones(["a", "sil", "sil", "t", "sil"], model, rate) for rate in (1, 2))
    assert [each.phone for each in usual] == ["sil", "a", "sil", "t", "sil"]
    assert [2 * each.end for each in fast] == pytest.approx([each.end for each in usual])


def test_american_xsampa_keeps_its_r_and_a_named_set_is_obeyed():
    assert pronounce("her car, better", AMERICAN_XSAMPA) == "h 3` k A r\\ sil b E t @`".split()
    assert pronounce("cat", ["k", "a", "{", "t"], "combilex") == ["k", "a", "t"]
    assert pronounce("cat", ["k", "a", "{", "t"], "xsampa") == ["k", "{", "t"]


@given(st.lists(st.sampled_from([*"019e.,-:/$£% <é\0", "9" * 20, "th", "pm", "May", "nan"])))
def test_any_text_is_said_or_refused(pieces):
    with suppress(UserError):
        assert set(pronounce("".join(pieces), SETS["mocha"])) <= {"sil", *SETS["mocha"]}


@pytest.mark.parametrize("phone", ["a", "rare"])
def test_a_phone_of_a_minute_does_not_move_the_duration_model(phone):
    train, valid = list(utterances(0, 30)), list(utterances(1, 10))
    stretched, sentence = TimedPhones((phone,), (12000,)), ["t", "a", "d", "rare"]
    expected = Durations.fit(train, valid).frames(sentence)
    assert Durations.fit([*train, stretched], valid).frames(sentence) == expected
    assert Durations.fit(train, [*valid, stretched]).frames(sentence) == expected


def test_a_phone_that_is_always_long_is_learnt():
    train = [*utterances(0, 30), *[TimedPhones(("a:",), (400,))] * 3]
    assert Durations.fit(train, train).mean_frames["a:"] == 400
