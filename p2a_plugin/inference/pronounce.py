"""English text as a model's own phones, through gruut's American IPA."""

import re
import unicodedata
from collections.abc import Sequence
from typing import Any

from p2a_plugin.core.errors import UserError, first_few
from p2a_plugin.core.records import SILENCE
from p2a_plugin.phonetics.phone_sets import UNRELEASED, PhoneSet

# A phone in IPA, and its stress as ARPAbet counts it.
type _Sound = tuple[str, str]

_STRESSES = {"ˈ": "1", "ˌ": "2"}
_VOWELS = "aeiouæɑɒɔəɚɛɜɪʊʌ"
# What stands in for a sound that a model lacks, best first: other spellings, then near sounds.
_STAND_INS = {
    "iː": "i", "i": "iː", "u": "uː ʉː ʉ", "ɑ": "ɑː a ɒ", "ɒ": "ɑ", "ɔ": "ɔː ɒː ɑ ɑː", "æ": "a",
    "ʌ": "ɐ ə", "ə": "ʌ ɐ", "ɚ": "ɝ ɹ̩ ɜ ɜː ə", "ɝ": "ɚ ɹ̩ ɜ ɜː ə", "ɜ": "ɜː ə", "ʊ": "u", "ɛ": "e",
    "ɹ": "r", "ʒ": "ʃ", "ɫ": "l", "eɪ": "ej ɛɪ e ɛ+ɪ", "aɪ": "aj ɑɪ ɑ+ɪ", "aʊ": "aw ɑ+ʊ",
    "oʊ": "ow əʊ əw o ɔ+ʊ", "ɔɪ": "ɔj ɔ+ɪ", "ɪə": "ɪ+ə", "ɛə": "eə ɛ+ə", "ʊə": "ɔ ɔː",
    "tʃ": "t+ʃ", "dʒ": "d+ʒ d+ʃ",
}  # fmt: skip
# gruut is slow on endless words, and fails on large exponents or rounds them to zero.
_UNSPEAKABLE = re.compile(r"\d[._]*e[-+]?[\d_,]{2}|\S{200}", re.IGNORECASE)


def pronounce(text: str, tokens: Sequence[str], phone_set: str | None = None) -> list[str]:
    """Return phones among `tokens`, with a silence at each comma and between sentences.

    `phone_set` names the tokens' set. Without it, the set is recognised from the tokens.
    """
    token_set = PhoneSet.of(tokens, phone_set)
    words = _words(text)
    if token_set.is_british and words:
        next_sounds = [sounds[0][0] for _, sounds in words[1:]] + [SILENCE]
        pairs = zip(words, next_sounds, strict=True)
        words = [(word, _british(word, sounds, after)) for (word, sounds), after in pairs]
    sounds = [sound for _, word_sounds in words for sound in word_sounds]
    if all(ipa == SILENCE for ipa, _ in sounds):
        raise UserError(f"{text!r} holds no word to say.")
    spellings: dict[str, list[str]] = {SILENCE: [SILENCE]}
    for token in tokens:
        spellings.setdefault(token_set.ipa(token), []).append(token)
    spelt = [_spell(sound, spellings, token_set) for sound in sounds]
    outcomes = zip(sounds, spelt, strict=True)
    if lacking := sorted({ipa for (ipa, _), phones in outcomes if not phones}):
        raise UserError(
            f"The model has no phone for the English /{first_few(lacking, 12)}/. It needs to have "
            f"learnt English. Its phones were read as the set {token_set.name}."
        )
    return [phone for phones in spelt for phone in phones]


def _words(text: str) -> list[tuple[str, list[_Sound]]]:
    """Return each word with its American sounds. A break is a word whose sound is silence."""
    # gruut drops an accented letter and an ampersand, and knows only the straight apostrophe.
    plain = re.sub(r"[\u0300-\u036f]", "", unicodedata.normalize("NFKD", text))
    plain = plain.replace("&", " and ").replace("’", "'")
    if (parsed := _gruut_words(plain)) is None:
        culprits = (word for word in plain.split() if _gruut_words(word) is None)
        raise _unpronounceable(next(culprits, plain))
    words = []
    for word in parsed:
        if word.is_break:
            words.append((word.text, [(SILENCE, "0")]))
        elif word.is_spoken and any(letter.isalnum() for letter in word.text):
            if not word.phonemes or re.search(r"[^\W_a-zA-Z]", word.text):
                raise _unpronounceable(word.text)
            words.append((word.text.lower(), list(map(_sound, word.phonemes))))
    return words


def _gruut_words(text: str) -> list[Any] | None:
    """Return gruut's words, or None for text that it cannot handle."""
    from gruut import sentences  # slow to import

    if _UNSPEAKABLE.search(text):
        return None
    try:
        return [word for sentence in sentences(text, lang="en-us") for word in sentence]
    except (ArithmeticError, AssertionError, LookupError, RecursionError, TypeError, ValueError):
        # gruut passes on whatever decimal, num2words, babel and dateparser raise.
        return None


def _unpronounceable(word: str) -> UserError:
    return UserError(f"Cannot pronounce {word[:60]!r}. Spell it in English words.")


def _sound(phoneme: str) -> _Sound:
    return PhoneSet("ipa").ipa(phoneme.lstrip("ˈˌ")), _STRESSES.get(phoneme[0], "0")


def _british(word: str, sounds: list[_Sound], next_word: str) -> list[_Sound]:
    """Apply the regular British differences: /r/ only before a vowel, dark /l/, LOT and FLEECE."""
    said: list[_Sound] = []
    following = [ipa for ipa, _ in sounds[1:]] + [next_word]
    for (ipa, stress), after in zip(sounds, following, strict=True):
        before_vowel = after[0] in _VOWELS
        if ipa == "ɹ" and not before_vowel:
            if said and said[-1][0] in ("ɪ", "iː", "ɛ", "ʊ"):
                said[-1] = said[-1][0].replace("iː", "ɪ") + "ə", said[-1][1]
        elif ipa == "ɚ":
            said.append(("ə" if stress == "0" else "ɜ", stress))
            said += [("ɹ", "0")] if before_vowel else []
        elif ipa == "ɑ" and after != "ɹ" and re.search("o|wh?a|qua", word):
            said.append(("ɒ", stress))
        elif ipa == "l" and not before_vowel and after != "j":
            said.append(("ɫ", stress))
        else:
            said.append(("iː" if ipa == "i" and stress != "0" else ipa, stress))
    return said


def _spell(sound: _Sound, spellings: dict[str, list[str]], token_set: PhoneSet) -> list[str]:
    """Return the model's phones for a sound, or none if it has nothing near."""
    ipa, stress = sound
    if ipa == "ɚ" and stress != "0":
        ipa = "ɝ"
    for choice in ipa, *_STAND_INS.get(ipa, "").split():
        if all(part in spellings for part in choice.split("+")):
            parts = choice.split("+")
            # TIMIT labels the closure of a stop or an affricate as a phone of its own.
            if token_set.name == "timit" and (closure := choice[0] + UNRELEASED) in spellings:
                parts.insert(0, closure)
            return [
                max(spellings[part], key=lambda token: token.endswith(stress)) for part in parts
            ]
    return []
