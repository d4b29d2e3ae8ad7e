"""Praat TextGrids, long and short.

Both forms are one stream of numbers and quoted strings, and everything else in them is comment.
They are read here because praatio drops minus signs and accepts a truncated tier in silence.
"""

import re
from collections.abc import Iterator
from pathlib import Path

from p2a_plugin.core.errors import UserError
from p2a_plugin.core.files import read_text
from p2a_plugin.core.records import Segment
from p2a_plugin.formats.labels import checked_segments

_TOKEN = re.compile(r'("(?:[^"]|"")*+")|![^\r\n]*|([-+.\d][^\s"]*)|[^\s"=]+')
_PHONE_TIER = re.compile(r"(.* - )?(phones?|phonemes?|mau)", re.IGNORECASE)


def read_textgrid(path: Path, tier: str | None = None) -> list[Segment]:
    """Read the intervals of `tier`: by default, the tier called `phones`, or the only one."""
    with path.open("rb") as stream:
        text = None if stream.read(12) == b"ooBinaryFile" else read_text(path)
    if text is None or text.startswith('"Praat chronological'):
        raise UserError(
            f"{path}: a {'chronological' if text else 'binary'} TextGrid. Open it in Praat, and "
            'save it with "Save as text file...".'
        )
    try:
        tiers = list(_interval_tiers(text))
    except ValueError as error:
        raise UserError(f"{path}: not a complete TextGrid in text form: {error}.") from None
    if tier is not None:
        chosen = [segments for name, segments in tiers if name == tier]
    else:
        chosen = [segments for name, segments in tiers if _PHONE_TIER.fullmatch(name.strip())]
        if len(tiers) == 1 and "word" not in tiers[0][0].lower():
            chosen = [tiers[0][1]]
    if len(chosen) != 1:
        raise UserError(
            f"{path}: expected one interval tier named {tier or 'phones'!r}, among "
            f"{[name for name, _ in tiers]}. Name another with --tier NAME, or in corpus.yaml."
        )
    return checked_segments(chosen[0], path)


def _interval_tiers(text: str) -> Iterator[tuple[str, list[Segment]]]:
    tokens = (string or number for string, number in _TOKEN.findall(text) if string or number)

    def take(quoted: bool) -> str:
        token = next(tokens, None)
        if token is None:
            raise ValueError("it ends too early")
        if token.startswith('"') != quoted:
            raise ValueError(f"expected {'quoted text' if quoted else 'a number'}, not {token}")
        return token

    def string() -> str:
        return take(quoted=True)[1:-1].replace('""', '"')

    def number() -> float:
        return float(take(quoted=False))

    def count_after_time_range() -> int:
        number(), number()
        return int(take(quoted=False))

    if not string().startswith("ooTextFile") or string() != "TextGrid":
        raise ValueError("its first two lines are not a TextGrid's")
    for _ in range(count_after_time_range()):
        kind, name, size = string(), string(), count_after_time_range()
        if kind == "IntervalTier":
            yield name, [Segment(number(), number(), string()) for _ in range(size)]
        else:
            for _ in range(size):
                number(), string()
    if next(tokens, None) is not None:
        raise ValueError("it holds more intervals than its `size` lines say")
