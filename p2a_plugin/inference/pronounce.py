"""English text as a model's own phones, through gruut's American IPA."""

import re
import unicodedata
from collections.abc import Iterator, Sequence

from p2a_plugin.core.errors import UserError, first_few
from p2a_plugin.core.records import SILENCE
from p2a_plugin.phonetics.phone_sets import PhoneSet

# A phone in IPA, and its stress as ARPAbet counts it.
type _Sound = tuple[str, str]

_STRESSES = {"ˈ": "1", "ˌ": "2"}
_VOWELS = "aeiouæɑɒɔəɚɛɜɪʊʌ"
# What stands in for a sound that a model lacks, best first: other spellings, then near sounds.
_STAND_INS = {
    "iː": "i", "i": "iː", "u": "uː ʉː ʉ", "ɑ": "ɑː a", "ɒ": "ɑ", "ɔ": "ɔː ɒː ɑ", "æ": "a",
    "ʌ": "ɐ ə", "ə": "ʌ ɐ", "ɚ": "ɝ ɜ ə", "ɜ": "ɜː ə", "ʊ": "u", "ɛ": "e", "ɹ": "r", "ʒ": "ʃ",
    "ɫ": "l", "eɪ": "ej ɛ+ɪ", "aɪ": "aj ɑ+ɪ", "aʊ": "aw ɑ+ʊ", "oʊ": "ow əʊ əw ɔ+ʊ",
    "ɔɪ": "ɔj ɔ+ɪ", "ɪə": "ɪ+ə", "ɛə": "ɛ+ə", "ʊə": "ɔ", "tʃ": "t+ʃ", "dʒ": "d+ʒ d+ʃ",
}  # fmt: skip


def pronounce(text: str, tokens: Sequence[str]) -> list[str]:
    """Phones among `tokens`, with a silence at each comma and between sentences."""
    phone_set = PhoneSet.of(tokens)
    words = list(_words(text))
    if phone_set.is_british:
        firsts = [sounds[0][0] for _, sounds in words[1:]] + [SILENCE]
        words = [(w, _british(w, s, n)) for (w, s), n in zip(words, firsts, strict=True)]
    sounds = [sound for _, own in words for sound in own]
    if all(ipa == SILENCE for ipa, _ in sounds):
        raise UserError(f"{text!r} holds no word to say.")
    spellings: dict[str, list[str]] = {SILENCE: [SILENCE]}
    for token in tokens:
        spellings.setdefault(phone_set.ipa(token), []).append(token)
    spelt = [_spell(sound, spellings) for sound in sounds]
    if lacking := sorted({ipa for (ipa, _), own in zip(sounds, spelt, strict=True) if not own}):
        raise UserError(
            f"The model has no phone for the English /{first_few(lacking, 12)}/. It needs to have "
            "learnt English in ARPAbet, Combilex, MOCHA's set or IPA."
        )
    return [phone for own in spelt for phone in own]


def _words(text: str) -> Iterator[tuple[str, list[_Sound]]]:
    from gruut import sentences  # slow to import

    # gruut drops an accented letter and an ampersand, and knows only the straight apostrophe.
    plain = re.sub(r"[\u0300-\u036f]", "", unicodedata.normalize("NFKD", text))
    for sentence in sentences(plain.replace("&", " and ").replace("’", "'"), lang="en-us"):
        for word in sentence:
            if word.is_break:
                yield word.text, [(SILENCE, "0")]
            elif word.is_spoken and any(letter.isalnum() for letter in word.text):
                if not word.phonemes or re.search(r"[^\W_a-zA-Z]", word.text):
                    raise UserError(f"Cannot pronounce {word.text!r}. Spell it in English words.")
                yield word.text.lower(), list(map(_sound, word.phonemes))


def _sound(phoneme: str) -> _Sound:
    return PhoneSet("ipa").ipa(phoneme.lstrip("ˈˌ")), _STRESSES.get(phoneme[0], "0")


def _british(word: str, sounds: list[_Sound], next_word: str) -> list[_Sound]:
    """The regular differences only: no /r/ but before a vowel, and the vowels of LOT and FLEECE."""
    said: list[_Sound] = []
    following = [ipa for ipa, _ in sounds[1:]] + [next_word]
    for (ipa, stress), after in zip(sounds, following, strict=True):
        before_vowel = after[0] in _VOWELS
        if ipa == "ɹ" and not before_vowel:
            if said and said[-1][0] in ("ɪ", "iː", "ɛ", "ʊ"):
                said[-1] = said[-1][0].replace("iː", "ɪ") + "ə", said[-1][1]
        elif ipa == "ɚ":
            said += [("ə" if stress == "0" else "ɜ", stress)] + [("ɹ", "0")] * before_vowel
        elif ipa == "ɑ" and after != "ɹ" and re.search("o|wh?a|qua", word):
            said.append(("ɒ", stress))
        elif ipa == "l" and not before_vowel and after != "j":
            said.append(("ɫ", stress))
        else:
            said.append(("iː" if ipa == "i" and stress != "0" else ipa, stress))
    return said


def _spell(sound: _Sound, spellings: dict[str, list[str]]) -> list[str]:
    """The model's phones for a sound, or none."""
    ipa, stress = sound
    for choice in ipa, *_STAND_INS.get(ipa, "").split():
        if all(part in spellings for part in choice.split("+")):
            options = (spellings[part] for part in choice.split("+"))
            return [max(each, key=lambda token: token.endswith(stress)) for each in options]
    return []
