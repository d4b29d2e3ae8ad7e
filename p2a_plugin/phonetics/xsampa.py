"""X-SAMPA in IPA, by PanPhon's table."""

import csv
import re
import unicodedata
from functools import cache
from importlib.util import find_spec
from pathlib import Path

from p2a_plugin.core.files import read_lines

# PanPhon's table lacks these. A bare `_` is the tie bar.
_MORE = {"_": "", "`": "˞", "_j": "ʲ", "_=": "̩", "_~": "̃", "v\\": "ʋ", "I\\": "ɨ", "U\\": "ʉ"}
_VOWELS = "iyɨʉɯuɪʏʊeøɘɵɤoəɛœɜɞʌɔæɐaɶɑɒɚɝ"
# One letter, a long consonant, a diphthong or an affricate, once diacritics are gone.
_ONE_PHONE = re.compile(rf"(.)\1?|[{_VOWELS}jw]{{2,3}}|[ptdʈɖk][fsʃzʒɕʑʂʐɬx]")


def xsampa_to_ipa(phone: str) -> str:
    """Return the phone in IPA without its stress mark, or nothing if it is not X-SAMPA."""
    table, symbol = _table()
    phone = phone.lstrip("\"%'")
    symbols = symbol.findall(phone)
    ipa = "".join(table[found] for found in symbols) if "".join(symbols) == phone else ""
    return unicodedata.normalize("NFC", ipa)


def is_xsampa_phone(label: str) -> bool:
    """Return whether the label spells one phone in X-SAMPA, and not a string of them."""
    letters = (sign for sign in xsampa_to_ipa(label) if unicodedata.category(sign) in ("Ll", "Lo"))
    return bool(_ONE_PHONE.fullmatch("".join(letters)))


@cache
def _table() -> tuple[dict[str, str], re.Pattern[str]]:
    """Return each symbol's IPA, and a pattern that matches the longest symbol."""
    # Importing PanPhon takes seconds, and finding its folder does not.
    package = find_spec("panphon")
    assert package and package.origin
    _, *rows = csv.reader(read_lines(Path(package.origin).parent / "data" / "ipa-xsampa.csv"))
    table = _MORE | {symbol: ipa for ipa, symbol, *_ in rows}
    return table, re.compile("|".join(map(re.escape, sorted(table, key=len, reverse=True))))
