"""ESPS label files, and the checks that every label reader ends with."""

import math
import unicodedata
from pathlib import Path

from p2a_plugin.errors import UserError
from p2a_plugin.formats.files import read_text
from p2a_plugin.formats.records import Seconds, Segment

# Boundaries that were rounded separately may cross by this much.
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
    previous_end = -math.inf
    for segment in segments:
        where = f"{path}: {segment.phone!r} from {segment.start} s to {segment.end} s"
        if not (math.isfinite(segment.start) and math.isfinite(segment.end)):
            raise UserError(f"{where} has a time that is not a number.")
        if segment.end < segment.start:
            raise UserError(f"{where} runs backward.")
        if segment.start < previous_end - _ROUNDING:
            raise UserError(f"{where} overlaps the phone before, which ends at {previous_end} s.")
        previous_end = segment.end
    return [
        Segment(each.start, each.end, "_".join(unicodedata.normalize("NFC", each.phone).split()))
        for each in segments
    ]
