"""The phone sets that corpora use, how each is recognised, and its phones in IPA."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from p2a_plugin.core.errors import UserError
from p2a_plugin.phonetics.timed_phones import is_silence
from p2a_plugin.phonetics.xsampa import is_xsampa_phone, xsampa_to_ipa

TIE, UNRELEASED = "\N{COMBINING DOUBLE INVERTED BREVE}", "\N{COMBINING LEFT ANGLE ABOVE}"


def _pairs(text: str) -> dict[str, str]:
    return dict(zip(text.split()[::2], text.split()[1::2], strict=True))


_SHARED = "b b d d f f g ɡ k k l l m m n n p p r ɹ s s t t v v w w z z "
# The demo's set is ARPAbet without stress, with AX for schwa.
_ARPABET = _SHARED + (
    "aa ɑ ae æ ah ʌ ah0 ə ao ɔ aw aʊ ax ə axr ɚ ay aɪ ch tʃ dh ð dx ɾ eh ɛ el l̩ em m̩ en n̩ er ɚ "
    "ey eɪ hh h ih ɪ ix ɨ iy i jh dʒ ng ŋ ow oʊ oy ɔɪ q ʔ sh ʃ th θ uh ʊ uw u y j zh ʒ "
)
# Each set's phones in IPA. A SAMPA set has only those that differ from X-SAMPA.
_TABLES = {
    "arpabet": _pairs(_ARPABET),
    "timit": _pairs(
        _ARPABET + "er ɝ ax-h ə̥ ux ʉ hv ɦ nx ɾ̃ eng ŋ̩ bcl b̚ dcl d̚ gcl ɡ̚ pcl p̚ tcl t̚ kcl k̚"
    ),
    "combilex": _pairs(
        _SHARED + "h h j j l! l̩ m! m̩ n! n̩ lw ɫ aI aɪ aU aʊ dZ dʒ tS tʃ i i u u a æ D ð N ŋ A ɑ "
        "Q ɒ OI ɔɪ O ɔ o^ ɔ̃ @ ə @U oʊ E ɛ E@ ɛə eI eɪ @@ ɜ I ɪ I@ ɪə S ʃ U ʊ U@ ʊə V ʌ Z ʒ T θ"
    ),
    "mocha": _pairs(
        _SHARED + "h h y j @ ə @@ ɜ a æ aa ɑ ai aɪ ch tʃ dh ð e ɛ ei eɪ eir ɛə i ɪ i@ ɪə ii iː "
        "iy i jh dʒ ng ŋ o ɒ oi ɔɪ oo ɔ ou oʊ ow aʊ sh ʃ th θ u ʊ uh ʌ uu u zh ʒ"
    ),
    "sampa_gb": _pairs("r ɹ R ɹ e ɛ e@ ɛə @U oʊ"),
    "sampa_us": _pairs("r ɹ R ɹ r= ɹ̩ @U oʊ"),
    "sampa_de": _pairs("Q ʔ"),
    "xsampa": {},
    "ipa": {},
}
PHONE_SETS = tuple(_TABLES)

_SAMPA = "p b t d k g ? f v s z S Z tS dZ h m n N l r R j w l= m= n= N= @ I E O U aI aU i u i: u: "
_ENGLISH_SAMPA = _SAMPA + r"T D r\ h\ 4 5 { V A Q A: O: 3: e eI OI @U "
_GERMAN_VOWELS = "a a: e e: E: i i: I E o o: O u u: U y y: Y 2 2: 9".split()
# The phones by which each SAMPA set is recognised. In German, any vowel may glide into `6`.
_SAMPA_PHONES = {
    "sampa_gb": {*(_ENGLISH_SAMPA + "I@ e@ E@ U@").split()},
    "sampa_us": {*(_ENGLISH_SAMPA + "3` @` r= o oU").split()},
    "sampa_de": {*(_SAMPA + "Q C x pf ts OY 6 a~ E~ o~").split()}
    | {vowel + glide for vowel in _GERMAN_VOWELS for glide in ("", "6")},
}
# Languages share most of their SAMPA, so a set also needs one of its own marks.
_SAMPA_MARKS = {"sampa_gb": ("{", "V"), "sampa_us": ("{", "V"), "sampa_de": ("C", "6", "OY", "pf")}
# A corpus adds a few labels of its own.
_LEAST_SHARE = 0.85
# Aligners mark noise and unknown words so. TIMIT's `epi` is a silent gap within a word.
_NO_SOUND = re.compile(r"<.*>|\[.*\]|spn|epi", re.IGNORECASE)
_STOPS = {"lips": "pbm", "tongue tip": "tdn", "tongue back": "kɡgŋ"}


@dataclass(frozen=True)
class PhoneSet:
    name: str

    @classmethod
    def of(cls, phones: Iterable[str], named: str | None = None) -> "PhoneSet":
        """Return the set that is `named`, or else the one that has most of these phones."""
        if named is not None:
            if named.lower() not in PHONE_SETS:
                raise UserError(f"phone_set is one of {', '.join(PHONE_SETS)}, not {named!r}.")
            return cls(named.lower())
        spoken = set(filter(_is_sound, phones))
        counts = {name: sum(map(cls(name)._has, spoken)) for name in ("ipa", *PHONE_SETS)}
        counts |= {name: 0 for name, marks in _SAMPA_MARKS.items() if spoken.isdisjoint(marks)}
        # X-SAMPA spells nearly anything, so it is only the last resort before IPA.
        in_xsampa, enough = counts.pop("xsampa"), _LEAST_SHARE * len(spoken)
        best = max(counts, key=counts.__getitem__)
        if counts[best] >= enough and (best != "ipa" or counts[best] >= in_xsampa):
            return cls(best)
        return cls("xsampa" if in_xsampa >= enough else "ipa")

    @property
    def is_british(self) -> bool:
        return self.name in ("combilex", "mocha", "sampa_gb")

    def ipa(self, phone: str) -> str:
        """Return the phone in IPA without tie bars, so that every set spells a sound alike.

        The result is empty for silence, for noise, and for a label that the set lacks.
        """
        if not _is_sound(phone):
            return ""
        table = _TABLES[self.name]
        if self.name in ("arpabet", "timit"):
            return table.get(phone.lower()) or table.get(phone.lower().rstrip("012"), "")
        if self.name in ("combilex", "mocha"):
            return table.get(phone, "")
        if self.name != "ipa":
            phone = table.get(phone) or xsampa_to_ipa(phone)
        return re.sub(f"[{TIE}\N{COMBINING DOUBLE BREVE BELOW}]", "", phone).replace("g", "ɡ")

    def stop_place(self, phone: str) -> str | None:
        """Return what closes the mouth in an oral or a nasal stop, and None for other phones."""
        plain = self.ipa(phone).rstrip("ʰʲʷː̩0123456789" + UNRELEASED)
        places = (place for place, stops in _STOPS.items() if len(plain) == 1 and plain in stops)
        return next(places, None)

    def _has(self, phone: str) -> bool:
        """Return whether the phone is evidence for this set."""
        if self.name == "ipa":
            return not phone.isascii() or (len(phone) == 1 and phone.islower())
        if self.name == "xsampa":
            return is_xsampa_phone(phone)
        if self.name in _SAMPA_PHONES:
            return phone in _SAMPA_PHONES[self.name]
        return bool(self.ipa(phone))


def _is_sound(phone: str) -> bool:
    return not (is_silence(phone) or _NO_SOUND.fullmatch(phone))
