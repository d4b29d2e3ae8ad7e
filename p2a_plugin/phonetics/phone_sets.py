"""The phone sets of English corpora in IPA. Any other set is taken to be IPA already."""

from collections.abc import Iterable
from dataclasses import dataclass

from p2a_plugin.phonetics.timed_phones import UNKNOWN, is_silence

_SHARED = "b b d d f f g ɡ k k l l m m n n p p r ɹ s s t t v v w w z z "
_PAIRS = {
    # The demo's set is ARPAbet without stress, with AX for schwa.
    "arpabet": _SHARED + "aa ɑ ae æ ah ʌ ah0 ə ao ɔ aw aʊ ax ə axr ɚ ay aɪ ch tʃ dh ð dx ɾ eh ɛ "
    "el l̩ em m̩ en n̩ er ɚ ey eɪ hh h ih ɪ ix ɨ iy i jh dʒ ng ŋ ow oʊ oy ɔɪ q ʔ sh ʃ th θ uh ʊ "
    "uw u y j zh ʒ",
    "combilex": _SHARED + "h h j j l! l̩ m! m̩ n! n̩ lw ɫ aI aɪ aU aʊ dZ dʒ tS tʃ i i u u a æ D ð "
    "N ŋ A ɑ Q ɒ OI ɔɪ O ɔ o^ ɔ̃ @ ə @U oʊ E ɛ E@ ɛə eI eɪ @@ ɜ I ɪ I@ ɪə S ʃ U ʊ U@ ʊə V ʌ "
    "Z ʒ T θ",
    "mocha": _SHARED + "h h y j @ ə @@ ɜ a æ aa ɑ ai aɪ ch tʃ dh ð e ɛ ei eɪ eir ɛə i ɪ i@ ɪə "
    "ii iː iy i jh dʒ ng ŋ o ɒ oi ɔɪ oo ɔ ou oʊ ow aʊ sh ʃ th θ u ʊ uh ʌ uu u zh ʒ",
}  # fmt: skip
_TABLES = {
    name: dict(zip(pairs.split()[::2], pairs.split()[1::2], strict=True))
    for name, pairs in _PAIRS.items()
}
# A corpus adds a few labels of its own, such as noise.
_LEAST_SHARE = 0.85
_STOPS = {"lips": "pbm", "tongue tip": "tdn", "tongue back": "kɡgŋ"}


@dataclass(frozen=True)
class PhoneSet:
    name: str

    @classmethod
    def of(cls, phones: Iterable[str]) -> "PhoneSet":
        """The set that spells most of these phones."""
        spoken = {each for each in phones if each != UNKNOWN and not is_silence(each)}
        known = {name: sum(bool(cls(name)._look_up(n)) for n in spoken) for name in _TABLES}
        best = max(known, key=known.__getitem__)
        return cls(best if known[best] >= _LEAST_SHARE * len(spoken) else "ipa")

    @property
    def is_british(self) -> bool:
        return self.name in ("combilex", "mocha")

    def ipa(self, phone: str) -> str:
        """Empty for silence, and for a label that the set lacks."""
        if is_silence(phone) or phone == UNKNOWN:
            return ""
        if self.name == "ipa":
            return phone.replace("\N{COMBINING DOUBLE INVERTED BREVE}", "").replace("g", "ɡ")
        return self._look_up(phone)

    def stop_place(self, phone: str) -> str | None:
        """What closes the mouth in an oral or a nasal stop."""
        plain = self.ipa(phone).rstrip("ʰʲʷː̩0123456789")
        return next((n for n, stops in _STOPS.items() if len(plain) == 1 and plain in stops), None)

    def _look_up(self, phone: str) -> str:
        table = _TABLES[self.name]
        if self.name != "arpabet":
            return table.get(phone, "")
        return table.get(phone.lower()) or table.get(phone.lower().rstrip("012"), "")
