"""The timing of a phone sequence, from a speaker's duration model."""

from collections.abc import Sequence

from p2a_plugin.core.errors import UserError
from p2a_plugin.core.records import FRAME_RATE, SILENCE, Seconds, Segment
from p2a_plugin.phonetics.durations import Durations

_PAUSE: Seconds = 0.2
_SLOWEST, _FASTEST = 0.25, 4.0


def time_phones(phones: Sequence[str], durations: Durations, rate: float) -> list[Segment]:
    """Time the phones in seconds, with a pause at both ends. `rate` 2 is twice as fast."""
    if not _SLOWEST <= rate <= _FASTEST:
        raise UserError(f"The rate must lie between {_SLOWEST:g} and {_FASTEST:g}, not {rate:g}.")
    lengths = iter(durations.frames(phones))
    segments = [Segment(0, _PAUSE / rate, SILENCE)]
    for phone in *phones, SILENCE:
        if not phone == segments[-1].phone == SILENCE:
            start = segments[-1].end
            length = _PAUSE if phone == SILENCE else next(lengths) / FRAME_RATE
            segments.append(Segment(start, start + max(length / rate, 1 / FRAME_RATE), phone))
    return segments
