"""`.lab` files (ESPS, HTK, HTS and seconds), and the checks that every label reader ends with."""

import math
import re
import unicodedata
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from statistics import median

from p2a_plugin.core.errors import UserError
from p2a_plugin.core.files import read_lines, read_text
from p2a_plugin.core.records import LONGEST_UTTERANCE, Seconds, Segment

# Boundaries that were rounded separately may differ by this much, and are still one.
_ROUNDING: Seconds = 0.0011
_HTK_UNITS_A_SECOND = 10**7
# Labels in whole numbers that end between these could be milliseconds, frames or samples.
_LONGEST_IN_WHOLE_SECONDS, _SHORTEST_IN_HTK_UNITS = 20, _HTK_UNITS_A_SECOND // 5
_NUMBER = r"[-+]?[.,]?\d"
_TWO_NUMBERS = re.compile(rf"{_NUMBER}\S*\s+{_NUMBER}")
_STATE = re.compile(r"(.+)\[(\d+)\]")
# HTS's `a^b-PHONE+d=e...` and HTK's `b-PHONE+d`. TIMIT's ax-h has a hyphen of its own.
_IN_CONTEXT = re.compile(r"(?:ax-h|[^-])+-([^+]+)\+.+")


class Transcript(UserError):
    """A `.lab` file holds words without times, as the Montreal Forced Aligner takes them."""


def read_lab(path: Path) -> list[Segment]:
    """Read ESPS if a line of one `#` ends a header, and otherwise lines of `start end phone`."""
    text = read_text(path)
    lines = [line.strip() for line in text.splitlines()]
    if _is_prose(lines):
        raise Transcript(
            f"{path}: a transcript without times, not timed phones. Align it with its audio "
            "first, for example with the Montreal Forced Aligner or WebMAUS."
        )
    segments = _esps(lines, path) if "#" in lines else _start_end_phone(path)
    if segments and not segments[-1].phone and text[-1].isdigit():
        raise UserError(f"{path}, line {len(lines)}: the file ends before this line's phone.")
    return checked_segments(_without_contexts(_joined_states(segments)), path)


def is_transcript(path: Path) -> bool:
    """Return whether this is a `.lab` file that `read_lab` refuses as a Transcript."""
    try:
        return path.suffix.lower() == ".lab" and _is_prose(read_lines(path))
    except (UserError, OSError):
        return False  # Reading it as labels reports the fault.


def _is_prose(lines: list[str]) -> bool:
    """Return whether nothing here looks like labels, not even like damaged ones."""
    rows = [line for line in lines if line and not line.startswith(("#", ";;"))]
    if not rows or "#" in lines or any(_TWO_NUMBERS.match(row) or "=" in row for row in rows):
        return False
    numbered = sum(bool(re.match(_NUMBER, row)) for row in rows)
    return len(rows) == 1 or 2 * numbered < len(rows)


def label_rows(path: Path) -> Iterator[tuple[str, list[str]]]:
    """Yield each line that is no comment, as its place for a message and its words."""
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
    """Read lines of `end colour label`. The phone is the label's first field, and may be blank."""
    header_length = lines.index("#") + 1
    declared = re.search(r"^separator[ \t]+(\S)", "\n".join(lines[:header_length]), re.MULTILINE)
    separator = declared[1] if declared else ";"
    segments: list[Segment] = []
    for number, line in enumerate(lines[header_length:], header_length + 1):
        if not (words := line.split()):
            continue
        where = f"{path}, line {number}"
        if len(words) < 2 or not words[1].removeprefix("-").isdecimal():
            raise UserError(f"{where}: expected `end 26 phone`: {line!r}")
        start = segments[-1].end if segments else 0.0
        phone = "".join(words[2:3]).partition(separator)[0]
        segments.append(Segment(start, seconds(words[0], where), phone))
    return segments


def _start_end_phone(path: Path) -> list[Segment]:
    """Read lines of `start end phone`, whose times are in seconds or in HTK's 100 ns."""
    segments = []
    for where, words in label_rows(path):
        if len(words) < 2:
            raise UserError(f"{where}: expected `start end phone`.")
        # HTK may add a score and a word.
        start, end = (seconds(word, where) for word in words[:2])
        segments.append(Segment(start, end, "".join(words[2:3])))
    times = [time for segment in segments for time in (segment.start, segment.end)]
    last, unit = max(times, default=0), 1
    if last >= _SHORTEST_IN_HTK_UNITS:
        unit = _HTK_UNITS_A_SECOND
        # A long recording that is timed in samples gets this far too, with tiny phones.
        lengths = [abs(segment.end - segment.start) / unit for segment in segments]
        fits = median([length for length in lengths if length] or [0]) >= _ROUNDING
    else:
        whole = all(time.is_integer() for time in times)
        longest = _LONGEST_IN_WHOLE_SECONDS if whole else LONGEST_UTTERANCE
        fits = not last > min(longest, _LONGEST_IN_WHOLE_SECONDS * len(segments))
    if not fits:
        raise UserError(
            f"{path}: its times run to {last:g}, which fits neither seconds nor HTK's 100 ns. "
            "Write them in seconds, with a decimal point."
        )
    return [
        Segment(segment.start / unit, segment.end / unit, segment.phone) for segment in segments
    ]


def _joined_states(segments: list[Segment]) -> list[Segment]:
    """Join the HMM states `label[2]`, `label[3]` and so on into one segment a phone."""
    joined: list[Segment] = []
    previous_state = math.inf
    for segment in segments:
        numbered = _STATE.fullmatch(segment.phone)
        label, state = (numbered[1], float(numbered[2])) if numbered else (segment.phone, math.inf)
        if (
            previous_state < state < math.inf
            and label == joined[-1].phone
            and joined[-1].end == segment.start <= segment.end
        ):
            joined[-1] = replace(joined[-1], end=segment.end)
        else:
            joined.append(replace(segment, phone=label))
        previous_state = state
    return joined


def _without_contexts(segments: list[Segment]) -> list[Segment]:
    """Keep the central phone of each label, in a file of full-context labels or triphones."""
    if not any(_IN_CONTEXT.fullmatch(segment.phone) for segment in segments):
        return segments

    def centre(label: str) -> str:
        both_sides = _IN_CONTEXT.fullmatch(label)
        # At the edges of a word, HTK writes `PHONE+d` and `b-PHONE`.
        return both_sides[1] if both_sides else label.partition("+")[0].split("-", 1)[-1]

    return [replace(segment, phone=centre(segment.phone)) for segment in segments]


def checked_segments(segments: list[Segment], path: object) -> list[Segment]:
    """Refuse disordered times, and give each phone one spelling, in NFC and without spaces."""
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
