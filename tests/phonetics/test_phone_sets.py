import subprocess
import sys

import panphon
import pytest

from p2a_plugin.core.errors import UserError
from p2a_plugin.phonetics.features import phonological_features
from p2a_plugin.phonetics.phone_sets import PhoneSet
from tests.phone_sets import AMERICAN_XSAMPA, SETS

OTHERS = [
    ("sampa_us", AMERICAN_XSAMPA),
    ("xsampa", "a e E i o O u p b t d k g ts dz tS dZ f v s z S m n J l L r j w".split()),
    ("xsampa", r"a i u p p_h t t_h ts\ ts\_h s` z` s\ x 7 y N n m".split()),
    ("ipa", "a ai e ə ɨ i u p pʰ t tʰ k ts tsʰ tɕ ʈʂʰ ʂ ʐ ɕ x ŋ m n".split()),
    ("ipa", "p t k a i u".split()),
]


@pytest.fixture(scope="module")
def table():
    return panphon.FeatureTable()


@pytest.mark.parametrize(("name", "phones"), [*SETS.items(), *OTHERS])
def test_each_set_is_recognised_and_every_phone_has_features(name, phones):
    soundless = ["<unk>", "sil", "h#", "pau", "epi", "spn", "<p:>", "<usb>"]
    found = PhoneSet.of([*phones, *soundless])
    assert found.name == {"demo": "arpabet"}.get(name, name)
    assert [phone for phone in phones if not any(phonological_features(phone, found))] == []
    assert not any(any(phonological_features(label, found)) for label in soundless)


@pytest.mark.parametrize(
    ("name", "phones", "segments"),
    [
        ("arpabet", "CH JH", "t͡ʃ d͡ʒ"),
        ("timit", "bcl kcl hv ux", "b k ɦ ʉ"),
        ("sampa_de", "pf ts C 2: 9 Y 6 ? Q", "p͡f t͡s ç øː œ ʏ ɐ ʔ ʔ"),
        ("sampa_gb", "Q e { r dZ", "ɒ ɛ æ ɹ d͡ʒ"),
        ("sampa_us", "R r\\ 4 3` n=", "ɹ ɹ ɾ ɜ˞ n̩"),
        ("xsampa", 't_S "a: t_h r', "t͡ʃ aː tʰ r"),
        ("ipa", "t͡ʃ tʃ ʧ t͜s ʈʂʰ ˈa a˥˩ g", "t͡ʃ t͡ʃ t͡ʃ t͡s ʈ͡ʂʰ a a ɡ"),
    ],
)
def test_a_phone_has_the_features_of_panphons_one_segment(table, name, phones, segments):
    for phone, segment in zip(phones.split(), segments.split(), strict=True):
        (expected,) = table.word_to_vector_list(segment, numeric=True)
        assert phonological_features(phone, PhoneSet(name)) == expected, phone


def test_every_set_spells_a_sound_alike_for_fine_tuning():
    spellings = {"arpabet": "CH", "mocha": "ch", "sampa_de": "tS", "ipa": "t͡ʃ"}
    assert {PhoneSet(name).ipa(phone) for name, phone in spellings.items()} == {"tʃ"}
    assert PhoneSet("timit").stop_place("kcl") == "tongue back"


def test_a_name_overrules_recognition():
    assert PhoneSet.of(SETS["combilex"], "XSAMPA") == PhoneSet("xsampa")
    with pytest.raises(UserError, match="one of arpabet, .* not 'pinyin'"):
        PhoneSet.of([], "pinyin")


def test_spelling_in_ipa_does_not_import_panphon():
    code = (
        "import sys; from p2a_plugin.phonetics.features import PhoneSet; "
        "assert PhoneSet.of(['J', 'L']).ipa('J') and 'panphon' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
