"""ESPS label files, and the checks that every label reader ends with."""

import math
import unicodedata
from pathlib import Path

from p2a_plugin.errors import UserError
from p2a_plugin.formats.files import read_text
from p2a_plugin.formats.records import Seconds, Segment

# Boundaries that were rounded separately may differ by this much, and are still one.
_ROUNDING: Seconds = 0.0011


def read_esps(path: Path) -> list[Segment]:
    """Lines of `end colour phone`, below a header that ends at a line of one `#`."""
    lines = [line.strip() for line in read_text(path).splitlines()]
    if "#" not in lines:
        raise UserError(f"{path}: not an ESPS label file: no line of one `#` ends the header.")
    header_length = lines.index("#") + 1
    segments: list[Segment] = []
    for number, line in enumerate(lines[header_length:], header_length + 1):
        if not line:
            continue
        try:
            end, _colour, phone = line.split()[:3]
            segments.append(Segment(segments[-1].end if segments else 0.0, float(end), phone))
        except ValueError:
            raise UserError(f"{path}, line {number}: expected `end 26 phone`: {line!r}") from None
    return checked_segments(segments, path)


def checked_segments(segments: list[Segment], path: Path) -> list[Segment]:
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
