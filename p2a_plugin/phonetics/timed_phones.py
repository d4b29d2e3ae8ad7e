"""Timed phones on the frame grid, their outer silence, and their token numbers."""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from p2a_plugin.core.records import FRAME_RATE, SILENCE, Seconds, Segment, TimedPhones, Utterance

UNKNOWN = "<unk>"
_SILENCES = {"", SILENCE, "sp", "pau", "#", "h#", "<sil>", "<p:>", "<eps>"}


def is_silence(phone: str) -> bool:
    return phone.lower() in _SILENCES


def to_frames(segments: Sequence[Segment], frame_count: int) -> TimedPhones:
    """Give each frame the phone under way at its instant, and silence where there is none.

    Each boundary is placed from its own time, so rounding never adds up along an utterance.
    """
    phones: list[str] = []
    ends = [0]

    def extend(phone: str, until: Seconds) -> None:
        # The allowance keeps 0.035 * 200 = 7.000000000000001 on frame 7.
        end = math.ceil(min(max(until * FRAME_RATE - 1e-3, 0), frame_count))
        if end <= ends[-1]:
            return
        if phone == SILENCE and phones[-1:] == [SILENCE]:
            ends[-1] = end
        else:
            phones.append(phone)
            ends.append(end)

    for segment in segments:
        extend(SILENCE, segment.start)
        extend(SILENCE if is_silence(segment.phone) else segment.phone, segment.end)
    extend(SILENCE, math.inf)
    return TimedPhones(tuple(phones), tuple(np.diff(ends).tolist()))


def speech_span(labels: TimedPhones) -> tuple[TimedPhones, slice]:
    """Return the phones between the outer silences, and the frames that they cover."""
    spoken = [
        number
        for number, phone in enumerate(labels.phones)
        if labels.durations[number] and not is_silence(phone)
    ]
    kept = slice(spoken[0], spoken[-1] + 1) if spoken else slice(0, 0)
    speech = TimedPhones(labels.phones[kept], labels.durations[kept])
    start = sum(labels.durations[: kept.start])
    return speech, slice(start, start + speech.frame_count)


def stretches(labels: TimedPhones, longest_pause: int) -> list[slice]:
    """Return the frames of speech, split at each pause of more frames than `longest_pause`."""
    found: list[slice] = []
    for phone, (start, end) in zip(labels.phones, pairwise(labels.edges), strict=True):
        if start < end and not is_silence(phone):
            goes_on = found and start - found[-1].stop <= longest_pause
            found.append(slice(found.pop().start if goes_on else start, end))
    return found


def phones_within(labels: TimedPhones, frames: slice) -> TimedPhones:
    edges = labels.edges
    first, end = bisect_right(edges, frames.start) - 1, bisect_left(edges, frames.stop)
    kept = [frames.start, *edges[first + 1 : end], frames.stop]
    return TimedPhones(labels.phones[first:end], tuple(b - a for a, b in pairwise(kept)))


def trim_silence(utterance: Utterance) -> Utterance:
    labels, frames = speech_span(utterance.labels)
    return replace(utterance, ema=utterance.ema[frames], labels=labels)


def phone_set(labels: Iterable[TimedPhones]) -> set[str]:
    """Return the phones that have a frame between the outer silences."""
    return {
        phone
        for speech, _ in map(speech_span, labels)
        for phone, duration in zip(speech.phones, speech.durations, strict=True)
        if duration
    }


class Vocabulary:
    """Token numbers. UNKNOWN is number 0, and stands for every phone that training never saw."""

    def __init__(self, tokens: Sequence[str]) -> None:
        self.tokens = tuple(tokens)
        self._numbers = {token: number for number, token in enumerate(tokens)}

    @classmethod
    def of(cls, labels: Iterable[TimedPhones]) -> "Vocabulary":
        return cls([UNKNOWN, *sorted(phone_set(labels) - {UNKNOWN})])

    def numbers(self, phones: Iterable[str]) -> np.ndarray:
        return np.array([self._numbers.get(phone, 0) for phone in phones], np.int64)

    def frames(self, labels: TimedPhones) -> np.ndarray:
        """Return the token number of each frame, as int64 [frames]."""
        return self.numbers(labels.phones).repeat(labels.durations)


def unseen_phones_note(set_name: str, phones: list[str], has_features: bool) -> str:
    how = "from its phonological features" if has_features else "as an average phone"
    return (
        f"{set_name} has phones that were never seen in training, "
        f"each predicted {how}: {' '.join(phones)}"
    )
