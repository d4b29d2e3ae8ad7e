"""`.lab` files (ESPS, HTK and seconds), and the checks that every label reader ends with."""

import math
import unicodedata
from collections.abc import Iterator
from pathlib import Path

from p2a_plugin.core.errors import UserError
from p2a_plugin.core.files import read_text
from p2a_plugin.core.records import LONGEST_UTTERANCE, Seconds, Segment

# Boundaries that were rounded separately may differ by this much, and are still one.
_ROUNDING: Seconds = 0.0011
_HTK_UNITS_A_SECOND = 10**7
# Labels in whole numbers that end between these could be milliseconds, frames or samples.
_LONGEST_IN_WHOLE_SECONDS, _SHORTEST_IN_HTK_UNITS = 20, _HTK_UNITS_A_SECOND // 5


def read_lab(path: Path) -> list[Segment]:
    """ESPS if a line of one `#` ends a header. Else `start end phone`, in seconds or HTK's unit."""
    lines = [line.strip() for line in read_text(path).splitlines()]
    segments = _esps(lines, path) if "#" in lines else _start_end_phone(path)
    return checked_segments(segments, path)


def label_rows(path: Path) -> Iterator[tuple[str, list[str]]]:
    """Each line that is no comment, as its place for a message and its words."""
    for number, line in enumerate(read_text(path).splitlines(), 1):
        if line.strip() and not line.lstrip().startswith(("#", ";;")):
            yield f"{path}, line {number}", line.split()


def seconds(word: str, where: str) -> Seconds:
    try:
        # Praat and Audacity write a decimal comma where the system's language has one.
        return float(word.replace(",", "."))
    except ValueError:
        raise UserError(f"{where}: expected a time, not {word!r}.") from None


def _esps(lines: list[str], path: Path) -> list[Segment]:
    header_length = lines.index("#") + 1
    segments: list[Segment] = []
    for number, line in enumerate(lines[header_length:], header_length + 1):
        if not (words := line.split()):
            continue
        where = f"{path}, line {number}"
        if len(words) < 3 or not words[1].removeprefix("-").isdecimal():
            raise UserError(f"{where}: expected `end 26 phone`: {line!r}")
        start = segments[-1].end if segments else 0.0
        segments.append(Segment(start, seconds(words[0], where), words[2]))
    return segments


def _start_end_phone(path: Path) -> list[Segment]:
    segments = []
    for where, words in label_rows(path):
        if len(words) < 3:
            raise UserError(f"{where}: expected `start end phone`.")
        # HTK may add a score and a word.
        start, end = (seconds(word, where) for word in words[:2])
        segments.append(Segment(start, end, words[2]))
    times = [time for each in segments for time in (each.start, each.end)]
    last = max(times, default=0)
    if last >= _SHORTEST_IN_HTK_UNITS:
        unit = _HTK_UNITS_A_SECOND
        return [Segment(each.start / unit, each.end / unit, each.phone) for each in segments]
    whole = all(time.is_integer() for time in times)
    too_slow = last > _LONGEST_IN_WHOLE_SECONDS * len(segments)
    if too_slow or last > (_LONGEST_IN_WHOLE_SECONDS if whole else LONGEST_UTTERANCE):
        raise UserError(
            f"{path}: its times run to {last:g}, which fits neither seconds nor HTK's 100 ns. "
            "Write them in seconds, with a decimal point."
        )
    return segments


def checked_segments(segments: list[Segment], path: object) -> list[Segment]:
    """Refuse disordered times. Give each phone one spelling, without spaces."""
    if not segments:
        raise UserError(f"{path}: no phones.")
    checked: list[Segment] = []
    for segment in segments:
        start, end = segment.start, segment.end
        previous_end = checked[-1].end if checked else -math.inf
        where = f"{path}: {segment.phone!r} from {start} s to {end} s"
        if not (math.isfinite(start) and math.isfinite(end)):
            raise UserError(f"{where} has a time that is not a number.")
        if end < start:
            raise UserError(f"{where} runs backward.")
        if abs(start - previous_end) < _ROUNDING:
            start = previous_end
        elif start < previous_end:
            raise UserError(f"{where} overlaps the phone before, which ends at {previous_end} s.")
        phone = "_".join(unicodedata.normalize("NFC", segment.phone).split())
        checked.append(Segment(start, end, phone))
    return checked
